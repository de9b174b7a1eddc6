package trt

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	minFallbackPct = 5
	// fallbackWinnable takes half the bits to be about two thirds of the time.
	fallbackWinnable = 1.0 / 3
)

var precisionFallback = rule{
	id: "precision_fallback", effort: analysis.MediumEffort, measured: hasDetail, check: checkPrecision, layers: widerLayers,
	expectedWhen: "Layers kept wide on purpose, for accuracy: normalisations, softmax, the last layer.",
}

// builtWithFP16 goes by the log, which with a loaded engine gives only the default.
func (b *build) builtWithFP16() bool {
	return b.setup.Loaded == "" && strings.Contains(b.setup.Precision, "FP16")
}

// lowestPrecision is the narrowest type that the engine's matrix work uses, or that its build allowed.
func (b *build) lowestPrecision() trtdata.Precision {
	lowest := trtdata.FP32
	if b.builtWithFP16() {
		lowest = trtdata.FP16
	}
	for _, layer := range b.working {
		if precision := layer.Precision(); layer.Op.IsMatrixWork() && precision.IsArithmetic() && precision.Bits() < lowest.Bits() {
			lowest = precision
		}
	}
	return lowest
}

// widerLayers are those in FP32, and in a quantised engine also the matrix work in 16 bits. Its other layers are meant to be.
func widerLayers(b *build) []*trtdata.Layer {
	lowest := b.lowestPrecision()
	return b.where(func(layer *trtdata.Layer) bool {
		precision := layer.Precision()
		return !layer.IsQDQ() && layer.Op != trtdata.Movement && precision.IsArithmetic() && precision.Bits() > lowest.Bits() &&
			(precision == trtdata.FP32 || layer.Op.IsMatrixWork() && layer.Op != trtdata.Attention && precision.Bits() == 16)
	})
}

func checkPrecision(b *build) *lead {
	found := b.leadOn(widerLayers(b), minFallbackPct, fallbackWinnable)
	if found == nil {
		return nil
	}
	lowest := b.lowestPrecision()
	var kinds []string
	for _, group := range b.groupsOf(found.concerned, func(layer *trtdata.Layer) string { return string(layer.Precision()) }) {
		kinds = append(kinds, group.Name)
	}
	wide := strings.Join(kinds, " or ")
	found.title = fmt.Sprintf("%s, in an engine that has %s", b.sharePhrase(found.concerned, "layer in "+wide, "layers in "+wide), lowest)
	found.isEstimate = true
	const list = "List them, with their ONNX nodes, by inspect_trt_layers finding=precision_fallback. "
	if lowest.IsQuantized() {
		found.hypothesis = "They have no Q/DQ nodes or scales around them, or no quantised implementation."
		if quantized := b.where(func(layer *trtdata.Layer) bool { return layer.Precision() == lowest }); b.sharePct(quantized...) < b.sharePct(found.concerned...) && !strings.HasPrefix(wide, "fp32") {
			found.hypothesis = "Only part of the model was quantised, which may be on purpose."
			found.confidence = analysis.Low
			found.worthPct /= 2
		}
		allowsHalf := slices.ContainsFunc(b.working, func(layer *trtdata.Layer) bool { return layer.Precision().Bits() == 16 }) || b.builtWithFP16()
		found.action = list + "Put Q/DQ nodes before them. " + pick(allowsHalf, "",
			b.byTyping("For those that stay unquantised, build with --fp16 as well.", "Convert those that stay unquantised to FP16 in the ONNX model.")+" ") + "Check the accuracy after each change."
		return found
	}
	found.hypothesis = "A cast, a precision constraint or a plugin holds them in FP32, or TensorRT timed FP32 as faster there."
	found.action = list + b.byTyping("Remove the casts and --layerPrecisions entries that accuracy does not need.", "Change their type in the ONNX model, where accuracy allows.")
	return found
}
