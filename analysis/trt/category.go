package trt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// Category is the family of a network.
type Category string

// The categories.
const (
	CNN                Category = "cnn"
	TransformerEncoder Category = "transformer_encoder"
	TransformerDecoder Category = "transformer_decoder"
	VisionTransformer  Category = "vision_transformer"
	Diffusion          Category = "diffusion"
	Recommender        Category = "recommender"
	Classical          Category = "classical"
	Hybrid             Category = "hybrid" // convolutions and attention, both in earnest
	UnknownCategory    Category = "unknown"
)

// patchConvolutions is how many a vision transformer has, to cut the image into patches.
const patchConvolutions = 2

var (
	modelTypes = map[Category]string{
		TransformerEncoder: "bert roberta xlm-roberta distilbert albert electra deberta deberta-v2 mpnet modernbert camembert nomic_bert clip_text_model",
		TransformerDecoder: "gpt2 gptj gpt_neo gpt_neox llama mistral mixtral qwen2 qwen3 gemma gemma2 gemma3_text phi phi3 falcon opt bloom",
		VisionTransformer:  "vit deit beit swin swinv2 dinov2 vit_mae clip_vision_model siglip_vision_model",
		CNN:                "resnet convnext convnextv2 regnet efficientnet mobilenet_v1 mobilenet_v2",
		Hybrid:             "detr levit mobilevit segformer",
	}
	timestepPort     = regexp.MustCompile(`(?i)^(timesteps?|noisy_latents?|latent_model_input)$`)
	cachePort        = regexp.MustCompile(`(?i)past_key|past[._]\d|present[._]|kv_cache|cache_[kv]`)
	encoderPort      = regexp.MustCompile(`(?i)^(token_type_ids|segment_ids|pooler_output|start_logits|sentence_embedding)`)
	sparsePort       = regexp.MustCompile(`(?i)^(sparse|categorical|cat)_(features?|inputs?|indices)|^(user|item)_ids?$`)
	attentionScope   = regexp.MustCompile(`(?i)[/._](self_attn|cross_attn|attn\d?|attention)[/.]`)
	transformerScope = regexp.MustCompile(`[/._](self_attn|cross_attn|multihead_attn)[/.]`)
	encoderScope     = regexp.MustCompile(`encoder[/.]layers?[._]\d`)
	classicalNode    = regexp.MustCompile(`TreeEnsemble|LinearClassifier|LinearRegressor|SVMClassifier|SVMRegressor`)
)

// category prefers the config, then the inputs and outputs, then the open layers. It says unknown over a guess.
func (b *build) category(component string) (Category, string) {
	if category := categoryOfConfig(b.config, component); category != UnknownCategory {
		return category, "the config's " + phrase.Shorten(strings.TrimSpace(b.config.ModelType+" "+b.config.Architecture), maxLabel)
	}
	ports := b.ports()
	port := func(pattern *regexp.Regexp) string {
		if at := slices.IndexFunc(ports, func(port trtdata.Port) bool { return pattern.MatchString(port.Name) }); at >= 0 {
			return phrase.Abridge(ports[at].Name, shortName)
		}
		return ""
	}
	convolutions := len(b.where(func(layer *trtdata.Layer) bool { return layer.Op == trtdata.Convolution && !layer.IsProduct() }))
	attentions := len(b.attention.fused) + len(b.attention.chains)
	hasImage := slices.ContainsFunc(b.inputs(), func(port trtdata.Port) bool { return len(port.Dims) >= 4 })
	counted := phrase.Count(convolutions, "convolution", "convolutions") + " and " + phrase.Count(attentions, "attention", "attentions")
	switch {
	case port(timestepPort) != "" && (hasImage || convolutions > 0 || len(ports) > 2):
		return Diffusion, "the input " + port(timestepPort)
	case port(cachePort) != "" && convolutions <= patchConvolutions:
		return TransformerDecoder, "the cache " + port(cachePort)
	case port(tokenInput) != "" && port(encoderPort) != "" && !hasImage:
		return TransformerEncoder, port(tokenInput) + " with " + port(encoderPort)
	case port(tokenInput) != "" && !hasImage && b.hasNode(encoderScope):
		return TransformerEncoder, port(tokenInput) + " with encoder layers"
	case port(sparsePort) != "" && convolutions == 0:
		return Recommender, "the input " + port(sparsePort)
	case b.hasNode(classicalNode):
		return Classical, "its ONNX-ML nodes"
	case attentions > 0 && convolutions > patchConvolutions:
		return Hybrid, counted
	case attentions > 0 && convolutions > 0 && hasImage:
		return VisionTransformer, counted + ", on an image"
	case convolutions > patchConvolutions && b.hasNode(transformerScope):
		return Hybrid, fmt.Sprintf("%d convolutions and a transformer's attention modules", convolutions)
	case attentions > 0 || b.hasNode(attentionScope):
		return UnknownCategory, "it has attention, but nothing shows which kind of network it is; pass config"
	case b.hidesMuch():
		return UnknownCategory, "opaque regions hide too much of it"
	case convolutions >= 2 && convolutions >= len(b.where((*trtdata.Layer).IsProduct)):
		return CNN, fmt.Sprintf("%d convolutions and no attention", convolutions)
	}
	return UnknownCategory, ""
}

func (b *build) hasNode(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(b.layers, func(layer *trtdata.Layer) bool { return slices.ContainsFunc(layer.Nodes, pattern.MatchString) })
}

func categoryOfConfig(config *trtdata.ModelConfig, component string) Category {
	switch {
	case config == nil:
		return UnknownCategory
	case config.IsDiffusers:
		return Diffusion
	case config.IsEncoderDecoder && component == "encoder":
		return TransformerEncoder
	case config.IsEncoderDecoder && component == "decoder":
		return TransformerDecoder
	}
	for category, types := range modelTypes {
		if slices.Contains(strings.Fields(types), config.ModelType) {
			return category
		}
	}
	switch {
	case strings.HasSuffix(config.Architecture, "ForCausalLM"):
		return TransformerDecoder
	case strings.HasSuffix(config.Architecture, "ForMaskedLM"):
		return TransformerEncoder
	}
	return UnknownCategory
}
