package trt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
	"gpudiag/analysis/internal/engine/trtfile"
)

var (
	componentWord  = regexp.MustCompile(`(?i)(?:^|[^a-z])(text_encoder|vision_encoder|image_encoder|vae_decoder|vae_encoder|controlnet|unet|vae|encoder|decoder|backbone|prefill)(?:[^a-z]|$)`)
	imageComponent = regexp.MustCompile(`^(vision|image|vae)`)
	blockNumber    = regexp.MustCompile(`(?:^|[/.])(?:layers?|blocks?|h)[._](\d{1,4})[/.]`)
	tokenInput     = regexp.MustCompile(`(?i)^(input_ids|token_ids|tokens)`)
)

// Model is what can be said of the network. A size is given only for a transformer.
type Model struct {
	Name             string   `json:"name,omitempty"`
	NameFrom         string   `json:"name_from,omitempty"`
	Component        string   `json:"component,omitempty" jsonschema_description:"Such as encoder, unet or vae, if its name says so."`
	Category         Category `json:"category" jsonschema_description:"cnn, transformer_encoder, transformer_decoder, vision_transformer, diffusion, recommender, classical, hybrid or unknown."`
	Basis            string   `json:"basis,omitempty" jsonschema_description:"What the category rests on."`
	HiddenSize       int      `json:"hidden_size,omitempty"`
	IntermediateSize int      `json:"intermediate_size,omitempty"`
	BlockCount       int      `json:"block_count,omitempty"`
	SequenceLength   int      `json:"sequence_length,omitempty"`
}

// readConfig reads the config that was named, or else a config.json beside the files, which need not exist.
func (b *build) readConfig(ctx context.Context, source Source) error {
	for _, candidate := range []string{cmp.Or(source.Config, filepath.Join(filepath.Dir(b.mainPath()), "config.json")), filepath.Join(source.Folder, "config.json")} {
		contents, err := trtfile.Read(ctx, candidate)
		switch {
		case err == nil && contents.Config != nil:
			b.config = contents.Config
			return nil
		case source.Config != "" && (err == nil || analysis.Coded(err).Code == analysis.UnsupportedFormat):
			return analysis.Errorf(analysis.UnsupportedFormat, "%s is not a Hugging Face config: it has neither model_type nor architectures. Pass the model's config.json.", candidate)
		case source.Config != "":
			return err
		case err != nil && analysis.Coded(err).Code == analysis.Malformed:
			b.warnings = append(b.warnings, "The config beside the files was passed over: "+analysis.Coded(err).Message)
			return nil
		case source.Folder == "":
			return nil
		}
	}
	return nil
}

func (b *build) model(givenName string) *Model {
	model := &Model{}
	config := cmp.Or(b.config, &trtdata.ModelConfig{})
	ownName := stemOf(cmp.Or(b.setup.Model, b.setup.Loaded))
	for _, candidate := range [][2]string{{givenName, "model_name"}, {stemOf(config.Name), "config"}, {ownName, "log"}, {b.label, "file or folder name"}} {
		model.Name = phrase.Shorten(candidate[0], maxLabel)
		model.NameFrom = candidate[1]
		if model.Name != "" {
			break
		}
	}
	if match := componentWord.FindStringSubmatch(givenName + " " + ownName + " " + b.label); match != nil {
		model.Component = strings.ToLower(match[1])
	}
	if ofConfig := categoryOfConfig(b.config, ""); imageComponent.MatchString(model.Component) && (ofConfig == TransformerDecoder || ofConfig == TransformerEncoder) {
		b.config, config = nil, &trtdata.ModelConfig{} // it describes the text half of the model
	}
	model.Category, model.Basis = b.category(model.Component)
	if !slices.Contains([]Category{TransformerEncoder, TransformerDecoder, VisionTransformer}, model.Category) {
		return model
	}
	hidden, intermediate := b.widths()
	model.HiddenSize = cmp.Or(config.HiddenSize, hidden)
	model.IntermediateSize = cmp.Or(config.IntermediateSize, intermediate)
	model.BlockCount = cmp.Or(config.Blocks, b.blockCount())
	if config.HiddenSize > 0 && hidden > 0 && hidden != config.HiddenSize {
		b.warnings = append(b.warnings, fmt.Sprintf("The config's hidden size is %d, and the engine's products suggest %d. Check that the config is this model's.", config.HiddenSize, hidden))
	}
	for _, input := range b.inputs() {
		if tokenInput.MatchString(input.Name) && len(input.Dims) == 2 && input.Dims[1] > 0 {
			model.SequenceLength = int(input.Dims[1])
		}
	}
	return model
}

// stemOf is a file's or a hub model's name, without folders or a file's extension.
func stemOf(name string) string {
	name = strings.TrimRight(strings.ReplaceAll(name, `\`, "/"), "/")
	if name == "" {
		return ""
	}
	name = path.Base(name)
	for _, extension := range []string{".onnx", ".engine", ".plan", ".trt"} {
		name = strings.TrimSuffix(name, extension)
	}
	return name
}

// widths reads the hidden size off the products with weights: most read that many values. The next wider input is the feed-forward's.
func (b *build) widths() (hidden, intermediate int) {
	counts := map[int64]int{}
	for _, layer := range b.working {
		if in, _, known := layer.Channels(); known && layer.IsProduct() && !multipliesActivations(layer) {
			counts[in]++
		}
	}
	byCount := slices.SortedFunc(maps.Keys(counts), func(a, b int64) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	if len(byCount) == 0 || counts[byCount[0]] < 2 {
		return 0, 0
	}
	if wider := slices.IndexFunc(byCount, func(width int64) bool { return width > byCount[0] }); wider >= 0 {
		intermediate = int(byCount[wider])
	}
	return int(byCount[0]), intermediate
}

// blockCount is 0 unless the open layers name every block from the first on.
func (b *build) blockCount() int {
	seen := map[int]bool{}
	for _, layer := range b.layers {
		for _, node := range layer.Nodes {
			if match := blockNumber.FindStringSubmatch(node); match != nil {
				number, _ := strconv.Atoi(match[1]) // at most four digits
				seen[number] = true
			}
		}
	}
	for number := range len(seen) {
		if !seen[number] || b.hidesMuch() {
			return 0
		}
	}
	return len(seen)
}
