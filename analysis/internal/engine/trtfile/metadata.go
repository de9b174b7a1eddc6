package trtfile

import (
	"cmp"

	"gpudiag/analysis/internal/engine/trtdata"
)

// metadataOf reads the extracts of a trtexec log that TREx saves as *.metadata.json.
func metadataOf(root value) *Contents {
	contents := &Contents{Role: Times, Setup: &trtdata.Setup{}}
	for _, section := range []string{"model_options", "build_options", "inference_options", "device_information"} {
		for _, option := range root.get(section).items {
			setOption(contents.Setup, normalKey(option.key), option.text)
		}
	}
	summary := root.get("performance_summary")
	timing := &trtdata.Timing{ThroughputQPS: summary.get("Throughput").number()}
	for _, line := range summary.items {
		// The figures are min, max, mean and median, then percentiles that the file does not name.
		const medianAt = 3
		if figures := line.numbers(); len(figures) > medianAt && isTime(&figures[medianAt]) {
			spread := &trtdata.Spread{Min: figures[0], Max: figures[1], Mean: figures[2], Median: figures[medianAt]}
			setPart(timing, normalKey(line.key), spread)
		}
	}
	dropUnmeasuredCopies(timing)
	if timing.Compute != nil {
		contents.Timing = timing
	}
	return contents
}

func configOf(root value) *trtdata.ModelConfig {
	config := &trtdata.ModelConfig{
		Name:             root.get("_name_or_path").text,
		ModelType:        root.get("model_type").text,
		Architecture:     root.get("_class_name").text,
		IsEncoderDecoder: root.get("is_encoder_decoder").isSet(),
		IsDiffusers:      root.has("_diffusers_version"),
		HiddenSize:       int(root.get("hidden_size", "n_embd", "d_model", "dim").integer()),
		IntermediateSize: int(root.get("intermediate_size", "n_inner", "d_ff", "ffn_dim").integer()),
		Blocks:           int(root.get("num_hidden_layers", "n_layer", "n_layers", "num_layers").integer()),
	}
	if architectures := root.get("architectures").items; len(architectures) > 0 {
		config.Architecture = cmp.Or(architectures[0].text, config.Architecture)
	}
	return config
}
