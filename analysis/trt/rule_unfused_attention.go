package trt

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	minAttentionPct = 2
	// attentionWinnable is for never writing the scores to memory. The products remain.
	attentionWinnable = 0.5
)

var unfusedAttention = rule{
	id: "unfused_attention", effort: analysis.MediumEffort, measured: hasOpenLayers, check: checkAttention, layers: attentionChains,
	expectedWhen: "The attention weights are an output of the model.",
}

// hasOpenLayers is false where regions hide so much that finding nothing would mean nothing.
func hasOpenLayers(b *build) bool {
	return b.engine != nil && (len(b.attention.chains)+len(b.attention.splitQKV) > 0 || !b.hidesMuch())
}

func attentionChains(b *build) []*trtdata.Layer {
	return slowestFirst(slices.DeleteFunc(slices.Concat(b.attention.chains...), func(layer *trtdata.Layer) bool { return layer.Op == trtdata.NoWork }))
}

func checkAttention(b *build) *lead {
	found := b.leadOn(attentionChains(b), minAttentionPct, attentionWinnable)
	if found == nil {
		return nil
	}
	chains := len(b.attention.chains)
	found.title = fmt.Sprintf("%s as product, softmax and product: %s", phrase.Count(chains, "attention runs", "attentions run"), b.sharePhrase(found.concerned, "layer of it", "such layers"))
	found.evidence = append(found.evidence, phrase.Fact("unfused", float64(chains), "attention"), phrase.Fact("fused", float64(len(b.attention.fused)), "attention"))
	found.hypothesis = "The head size, the mask or a node between the products does not fit TensorRT's fused kernel."
	found.isEstimate = true
	found.action = "Export attention in its plain form (scaled_dot_product_attention), with a head size that is a multiple of 8 and no cast or further output between the products."
	switch precision := found.concerned[max(slices.IndexFunc(found.concerned, multipliesActivations), 0)].Precision(); {
	case b.version.Before(8, 6):
		found.hypothesis = "This TensorRT fuses few attention patterns."
		found.action = "Build with TensorRT 10 or later, in FP16."
	case precision == trtdata.FP32:
		found.hypothesis, found.action = "The products run in FP32, and the fused kernels need 16 bits or fewer.", b.lowerPrecisionAdvice()
	case precision.IsQuantized():
		found.hypothesis = "The Q/DQ nodes around the products do not fit the quantised fused kernel, which also covers fewer sizes than the FP16 one."
		found.action = "Remove the Q/DQ nodes from the two products, so that attention can fuse in FP16, and compare the builds with compare_trt."
	}
	if !b.isDetailed() {
		found.confidence = analysis.Low
	}
	return found
}
