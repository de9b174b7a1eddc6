package trt

import (
	"gpudiag/analysis"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// minPointwisePct is above what a well-fused transformer spends on its normalisations.
	minPointwisePct   = 25
	pointwiseWinnable = 0.25
)

// pointwiseOverhead needs times: by count, such layers are the majority of a healthy engine.
var pointwiseOverhead = rule{
	id: "pointwise_overhead", effort: analysis.HighEffort, measured: hasTimes, check: checkPointwise, layers: pointwiseLayers,
	expectedWhen: "Models with little matrix work, or with their pre- and post-processing inside the engine.",
}

func pointwiseLayers(b *build) []*trtdata.Layer {
	return b.where(func(layer *trtdata.Layer) bool {
		return (layer.Op == trtdata.Pointwise || layer.Op == trtdata.Reduction || layer.Op == trtdata.Softmax) && !layer.IsQDQ()
	})
}

func checkPointwise(b *build) *lead {
	found := b.leadOn(pointwiseLayers(b), minPointwisePct, pointwiseWinnable)
	if found == nil {
		return nil
	}
	found.title = b.sharePhrase(found.concerned, "pointwise or normalising layer", "pointwise and normalising layers")
	found.hypothesis = "Each reads and writes whole tensors, because a reshape, a cast or a second reader keeps it from fusing with a convolution or product."
	found.action = "Start with the slowest: remove the casts and transposes around it, fold constant scales and batch normalisations into the weights, and keep its tensors in 16 bits."
	return found
}
