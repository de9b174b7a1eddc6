package trt

import (
	"cmp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// meaningsBudget is the room kept for maxMeanings.
const (
	maxMeanings = 6
	// meaningsBudget is the room kept for that many.
	meaningsBudget = 1000
)

// TypeMeaning explains one of TensorRT's layer types.
type TypeMeaning struct {
	Type    string `json:"type"`
	Meaning string `json:"meaning"`
}

var (
	meaningOfType = map[string]string{
		"kgen":                "A kernel that TensorRT's compiler generated. Its name lists the operations fused in it.",
		"gemm":                "A matrix product in a compiled region, often with its bias and activation.",
		"correlation":         "A convolution in a compiled region.",
		"deconv":              "A transposed convolution in a compiled region.",
		"fusion":              "A product or convolution that the compiler fused with the nodes around it.",
		"shape_call":          "Shape arithmetic on the host, for a compiled region.",
		"signal":              "Records an event for another of the engine's streams.",
		"wait":                "Waits for an event from another of the engine's streams.",
		"noop":                "A reshape or reformat that needs no copy. It runs nothing, whatever its name.",
		"constant":            "Weights. It runs nothing.",
		"caskgemmconvolution": "A 1x1 convolution or a fully connected layer, run as a matrix product.",
		"shuffle":             "A reshape or transpose that needs a copy.",
		"scale":               "A multiply and add by constants: a batch normalisation, or in older versions a Q/DQ node.",
		"trainstation":        "A point at which the host takes over, to work out data-dependent shapes.",
		"devicetoshapehost":   "Copies a size to the host, which has to wait for it.",
	}
	meaningOfOp = map[trtdata.Op]string{
		trtdata.Convolution: "A convolution, with whatever was fused into it. The prefix names the kernel library.",
		trtdata.GEMM:        "A matrix product.",
		trtdata.Pooling:     "A pooling. The prefix names the kernel library.",
		trtdata.Softmax:     "A softmax.",
		trtdata.Pointwise:   "One or more element-wise nodes in one kernel.",
		trtdata.Reformat:    "A copy that TensorRT added, to change a tensor's type or layout.",
		trtdata.Plugin:      "Custom code, which TensorRT neither tunes nor fuses.",
		trtdata.Opaque:      "A whole region, compiled for the GPU or the DLA. The name gives only its first and last node.",
	}
)

func meaningsOf(layers []*trtdata.Layer) (meanings []TypeMeaning) {
	for _, layer := range layers {
		entry := TypeMeaning{
			Type:    phrase.Shorten(layer.Type, 40),
			Meaning: cmp.Or(meaningOfType[strings.ToLower(layer.Type)], meaningOfOp[layer.Op]),
		}
		isListed := slices.ContainsFunc(meanings, func(listed TypeMeaning) bool { return listed.Type == entry.Type })
		if entry.Type != "" && entry.Meaning != "" && !isListed {
			meanings = append(meanings, entry)
		}
	}
	return firstOf(meanings, maxMeanings)
}
