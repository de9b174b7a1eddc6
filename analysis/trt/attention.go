package trt

import (
	"slices"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/engine/trtdata"
)

// maxChainGap is how many layers from a softmax its GEMMs may be, where only the order is known.
// Scaling, masking, reshapes and their reformats lie between them.
const maxChainGap = 8

// An attentionSurvey is what the layers show of attention. The inside of an opaque region is not guessed at.
type attentionSurvey struct {
	fused []*trtdata.Layer
	// chains are the attentions that run as GEMM, softmax and GEMM, each with the layers between.
	chains [][]*trtdata.Layer
	// splitQKV are the triples of projections that read one tensor.
	splitQKV [][]*trtdata.Layer
	// fusedQKV counts the layers that do all three.
	fusedQKV int
}

func (b *build) surveyAttention() (survey attentionSurvey) {
	inChain := map[*trtdata.Layer]bool{}
	for i, layer := range b.working {
		if layer.Op == trtdata.Attention {
			survey.fused = append(survey.fused, layer)
		}
		if inChain[layer] || !isSoftmax(layer) {
			continue
		}
		chain := slices.DeleteFunc(b.chainAround(i), func(member *trtdata.Layer) bool { return inChain[member] })
		if len(chain) > 1 {
			survey.chains = append(survey.chains, chain)
			for _, member := range chain {
				inChain[member] = true
			}
		}
	}
	isAttention := func(layer *trtdata.Layer) bool { return layer.Op == trtdata.Attention || inChain[layer] }
	survey.splitQKV, survey.fusedQKV = b.surveyProjections(isAttention)
	return survey
}

// isSoftmax also knows the parts of one that the compiler split, by their source node.
func isSoftmax(layer *trtdata.Layer) bool {
	if isRegion(layer) || isMatrixWork(layer) {
		return false
	}
	isSoftmaxNode := func(node string) bool { return trtdata.Operator(node) == "softmax" }
	return layer.Op == trtdata.Softmax || slices.ContainsFunc(layer.Nodes, isSoftmaxNode)
}

// multipliesActivations tells attention's GEMMs from those with weights.
func multipliesActivations(layer *trtdata.Layer) bool {
	const maxOperands = 16 // the two factors, with scales, a bias and a mask
	computed := 0
	for _, input := range page.First(layer.Inputs, maxOperands) {
		if input.Computed {
			computed++
		}
	}
	return layer.Op == trtdata.GEMM && computed >= 2
}

// isLightweight reports whether the layer is known to do no matrix work.
func isLightweight(layer *trtdata.Layer) bool {
	return !isMatrixWork(layer) && !isRegion(layer) && layer.Op != trtdata.Plugin
}

// chainAround gives the layers from the GEMM before a softmax to the one after it, or nil.
// softmax is a position among the working layers. A classifier's softmax has no GEMM after it.
func (b *build) chainAround(softmax int) []*trtdata.Layer {
	if b.isDetailed() {
		return chainInGraph(b.working[softmax])
	}
	first := nearestGEMM(b.working, softmax, -1)
	last := nearestGEMM(b.working, softmax, +1)
	if first < 0 || last < 0 {
		return nil
	}
	return slices.Clone(b.working[first : last+1])
}

func chainInGraph(softmax *trtdata.Layer) []*trtdata.Layer {
	before := pathToGEMM(softmax, trtdata.Upstream)
	after := pathToGEMM(softmax, trtdata.Downstream)
	if before == nil || after == nil {
		return nil
	}
	return slices.Concat([]*trtdata.Layer{softmax}, before, after)
}

// pathToGEMM gives the nearest GEMM of two activations on one side, and the lightweight layers on the way there.
func pathToGEMM(start *trtdata.Layer, side trtdata.Neighbours) (path []*trtdata.Layer) {
	var gemm *trtdata.Layer
	cameFrom := map[*trtdata.Layer]*trtdata.Layer{}
	start.Walk(side, func(layer, from *trtdata.Layer) bool {
		cameFrom[layer] = from
		if gemm == nil && multipliesActivations(layer) {
			gemm = layer
		}
		return gemm == nil && isLightweight(layer)
	})
	for layer := gemm; layer != nil && layer != start; layer = cameFrom[layer] {
		path = append(path, layer)
	}
	return path
}

// nearestGEMM looks past lightweight layers in one direction. It returns -1 if it finds none.
func nearestGEMM(layers []*trtdata.Layer, start, step int) int {
	for gap := 1; gap <= maxChainGap; gap++ {
		at := start + gap*step
		switch {
		case at < 0 || at >= len(layers):
			return -1
		case layers[at].Op == trtdata.GEMM:
			return at
		case !isLightweight(layers[at]):
			return -1
		}
	}
	return -1
}
