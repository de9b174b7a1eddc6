package trt

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	minQKVPct = 2
	// qkvWinnable is two launches and two reads of the input. The arithmetic remains.
	qkvWinnable = 0.25
)

var unfusedQKV = rule{id: "unfused_qkv", effort: analysis.LowEffort, measured: hasOpenLayers, check: checkQKV, layers: splitProjections}

func splitProjections(b *build) []*trtdata.Layer {
	return slowestFirst(slices.Concat(b.attention.splitQKV...))
}

func checkQKV(b *build) *lead {
	found := b.leadOn(splitProjections(b), minQKVPct, qkvWinnable)
	if found == nil {
		return nil
	}
	found.title = fmt.Sprintf("%s query, key and value in three layers: %s", phrase.Count(len(b.attention.splitQKV), "attention projects", "attentions project"),
		b.sharePhrase(found.concerned, "projection", "projections"))
	found.hypothesis = "They differ in width, bias or quantisation scale, which keeps TensorRT from merging them."
	found.isEstimate = true
	found.action = "Concatenate the three weights into one linear layer, split its output, and export again."
	if !b.isDetailed() {
		found.confidence = analysis.Low
		found.hypothesis = "They read one tensor, and could be one product. Names cannot tell this from cross-attention, where they do not."
	}
	return found
}
