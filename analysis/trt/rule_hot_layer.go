package trt

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// hotPct makes a layer hot. warmPct does if the layer also takes warmFactor times the average.
	hotPct, warmPct, warmFactor = 10, 5, 5
	// hotLayerWinnable ranks a layer with no known defect below the same time in a known one.
	hotLayerWinnable = 0.25
	// lowIntensity is in multiply-accumulates a byte. Tensor Cores need 50 or more to be kept busy.
	lowIntensity = 10
)

// hotLayer leaves reformats and opaque regions to their own rules: a region is many kernels, and nothing to tune.
var hotLayer = rule{id: "hot_layer", measured: hasTimes, check: checkHotLayer, layers: tunableLayers}

func tunableLayers(b *build) []*trtdata.Layer {
	layers := b.where(func(layer *trtdata.Layer) bool { return layer.Op != trtdata.Opaque && !isConversion(layer) })
	return layers[:min(len(layers), 1)]
}

func checkHotLayer(b *build) *lead {
	hottest := tunableLayers(b)
	found := b.leadOn(hottest, min(hotPct, max(warmPct, warmFactor*100/float64(len(b.working)))), hotLayerWinnable)
	if found == nil {
		return nil
	}
	layer := hottest[0]
	found.title = fmt.Sprintf("one layer, %s, takes %s of the layer time", nameOf(layer), phrase.Percent(b.sharePct(layer)))
	found.confidence = phrase.HighIf(b.sharePct(layer) >= hotPct && b.profile.Count != 1)
	found.evidence = found.evidence[1:]
	found.action = fmt.Sprintf("Look at it with inspect_trt_layers id=%d. Make it smaller or lower its precision, or rebuild with %s to search more tactics.",
		layer.ID, b.since(8, 6, "--builderOptimizationLevel=5", "more workspace"))
	work := workOf(layer)
	switch {
	case b.isInflated(layer):
		found.hypothesis = "Its average does not fit its median or the measured latency, so it probably holds a wait or a slow first run, and not the layer's work."
		found.confidence = analysis.Low
		found.action = "Before tuning it, profile again: " + b.captureLayers()
	case layer.Op == trtdata.Plugin:
		found.hypothesis = "It is a plugin, which TensorRT neither tunes nor fuses."
		found.action = "Profile its kernel with profile_ncu, or replace it with built-in layers if TensorRT has them."
	case work != nil && work.GBPerS != nil:
		found.evidence = append(found.evidence, phrase.Fact("arithmetic_intensity", *work.MACsPerByte, "MAC/byte"), phrase.Fact("traffic", *work.GBPerS, "GB/s"))
		if *work.MACsPerByte < lowIntensity {
			found.hypothesis = "It does little arithmetic for the bytes that it moves, so memory bandwidth limits it, and a faster tactic will not help."
			found.action = "Move fewer bytes: use a larger batch, which shares the weights, or a lower precision for weights and activations."
		}
	case layer.Op == trtdata.Other && layer.Type == "":
		found.confidence = analysis.Medium
	}
	return found
}

// isInflated reports whether the average is twice the median, or half of an inference that the other layers already fill.
func (b *build) isInflated(layer *trtdata.Layer) bool {
	average := msOf(layer)
	if median := layer.Time.MedianMs; median != nil {
		return average > 2**median
	}
	return b.timing != nil && average > b.timing.Compute.Median/2 && b.sumMs-average > b.timing.Compute.Median
}
