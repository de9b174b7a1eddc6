package trt

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// minQDQPct passes over the one or two that a network's head usually has.
	minQDQPct = 3
	qdqAdvice = "Quantise the other readers of those tensors too (the skip input of each Add, poolings, concatenations), with one scale for all readers of a tensor. Then export and rebuild."
)

var unfusedQDQ = rule{id: "unfused_qdq", effort: analysis.MediumEffort, measured: hasLayers, check: checkQDQ, layers: standaloneQDQ}

// standaloneQDQ leaves out the quantising of a network's input, which has no layer before it to fuse with.
func standaloneQDQ(b *build) []*trtdata.Layer {
	if b.isDetailed() {
		return b.where(func(layer *trtdata.Layer) bool { return layer.IsQDQ() && len(layer.Before) > 0 })
	}
	// By names alone, the inputs' are those that run before any layer that computes.
	first := slices.IndexFunc(b.working, func(layer *trtdata.Layer) bool { return !isConversion(layer) })
	return b.where(func(layer *trtdata.Layer) bool { return layer.IsQDQ() && first >= 0 && layer.ID > b.working[first].ID })
}

func checkQDQ(b *build) *lead {
	layers := standaloneQDQ(b)
	found := b.leadOn(layers, minQDQPct, 1)
	if found == nil {
		return nil
	}
	branching := 0
	for _, layer := range layers {
		if writer := layer.WriterOfFirstInput(); writer != nil && len(writer.After) > 1 {
			branching++
		}
	}
	found.title = b.sharePhrase(layers, "stand-alone Q/DQ layer", "stand-alone Q/DQ layers")
	found.hypothesis = "The layer before each cannot write the quantised type."
	if branching > 0 {
		found.hypothesis = fmt.Sprintf("%d of them read a tensor that another layer also reads, as at a residual connection. If that reader is not quantised alike, the tensor has to be written in floating point first.", branching)
	}
	found.action, found.confidence, found.isEstimate = qdqAdvice, phrase.HighIf(b.isDetailed()), true
	return found
}
