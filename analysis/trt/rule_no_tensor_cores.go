package trt

import (
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	minPlainCorePct = 5
	// plainCoreWinnable is modest, since TensorRT timed the tactics and this one won.
	plainCoreWinnable = 0.4
	// fewRows is below the height of any Tensor Core tile.
	fewRows = 8
)

var noTensorCores = rule{
	id: "no_tensor_cores", effort: analysis.MediumEffort, check: checkTensorCores, layers: plainCoreLayers,
	expectedWhen: "A GPU without Tensor Cores, FP32 before Ampere, or a first layer with three input channels.",
	measured: func(b *build) bool {
		return slices.ContainsFunc(b.working, func(layer *trtdata.Layer) bool { _, known := layer.UsesTensorCores(); return known })
	},
}

// couldUseTensorCores leaves out depthwise convolutions and matrix-vector products, which memory limits either way.
func couldUseTensorCores(layer *trtdata.Layer) bool {
	work, known := layer.Work()
	isDepthwise := layer.Conv != nil && layer.Conv.Groups > 1 && layer.Conv.Groups == layer.Conv.OutMaps ||
		strings.Contains(strings.ToLower(layer.Type+layer.Tactic), "depthwise")
	return layer.Op.IsMatrixWork() && !isDepthwise && !layer.IsMatrixVector() && !(known && min(work.M, work.N) < fewRows)
}

func plainCoreLayers(b *build) []*trtdata.Layer {
	return b.where(func(layer *trtdata.Layer) bool {
		uses, known := layer.UsesTensorCores()
		return known && !uses && couldUseTensorCores(layer)
	})
}

func checkTensorCores(b *build) *lead {
	found := b.leadOn(plainCoreLayers(b), minPlainCorePct, plainCoreWinnable)
	if found == nil || b.setup.PredatesTensorCores() {
		return nil
	}
	found.title = b.sharePhrase(found.concerned, "convolution or product off the Tensor Cores", "convolutions or products off the Tensor Cores")
	switch from, to := found.concerned[0].Conversion(); {
	case from == trtdata.FP32:
		found.hypothesis = "They run in FP32, which reaches the Tensor Cores only as TF32."
		found.action = b.lowerPrecisionAdvice()
	case from.IsQuantized() && !to.IsQuantized():
		found.hypothesis = "The first listed reads " + string(from) + " and has to write " + string(to) + ", which rules out most Tensor Core tactics, the more so with few input channels."
		found.action = "Quantise its output, by putting Q/DQ nodes before every reader, or leave this layer unquantised so that it can run in FP16."
	default:
		found.hypothesis = "Their channel counts or sizes fit no Tensor Core tactic, or such a tactic needed more workspace than the build had."
		found.action = "Pad the channels to multiples of 8 (16 for INT8 and FP8), and rebuild without a limit on the workspace."
	}
	return found
}

func (b *build) lowerPrecisionAdvice() string {
	return b.byTyping("Rebuild with --fp16, and check the accuracy.", "Convert the ONNX model to FP16, since the types come from it, and check the accuracy.")
}
