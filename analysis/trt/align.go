package trt

import (
	"fmt"
	"slices"

	"gpudiag/analysis/internal/engine/trtdata"
)

// minNameAgreement is the share of convolutions and products whose node must have the same shapes on both sides.
// Below it, the models were exported apart and numbered their nodes differently: Conv_15 is then another layer.
const minNameAgreement = 0.5

// A match is the layers of two builds that do the same work. One side is empty for layers that the other lacks.
type match struct {
	baseline, candidate []*trtdata.Layer
	deltaMs             float64 // candidate minus baseline
}

// An alignment puts every working layer of two builds into exactly one match.
type alignment struct {
	matches []*match
	of      map[*trtdata.Layer]*match
	// byNodes is set if the builds name their source nodes alike.
	byNodes bool
}

func align(baseline, candidate *build) *alignment {
	a := &alignment{of: map[*trtdata.Layer]*match{}, byNodes: nodesAgree(baseline, candidate)}
	if a.byNodes {
		a.joinByNodes(baseline.working, candidate.working)
		a.pairBy(baseline.working, candidate.working, func(layer *trtdata.Layer) string { return layer.Stem() + "\x00" + shapeKey(layer, false) })
	}
	a.pairBy(baseline.working, candidate.working, func(layer *trtdata.Layer) string { return shapeKey(layer, true) })
	a.pairBy(baseline.working, candidate.working, func(layer *trtdata.Layer) string { return shapeKey(layer, false) })
	a.placeRest(baseline.working, func(m *match) (own, other *[]*trtdata.Layer) { return &m.baseline, &m.candidate })
	a.placeRest(candidate.working, func(m *match) (own, other *[]*trtdata.Layer) { return &m.candidate, &m.baseline })
	for _, m := range a.matches {
		m.deltaMs = msOf(m.candidate...) - msOf(m.baseline...)
	}
	return a
}

// computingNodes leaves out Q/DQ nodes, which only one side may have, and all of a conversion's.
func computingNodes(layer *trtdata.Layer) []string {
	if isConversion(layer) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(layer.Nodes), func(node string) bool { return trtdata.IsQDQNode(node) || !trtdata.IsModelNode(node) })
}

// shapeKey describes a layer without its name, precision or batch size. It is empty if the file does not show enough.
func shapeKey(layer *trtdata.Layer, withFilter bool) string {
	if len(layer.Inputs) == 0 || len(layer.Outputs) == 0 {
		return ""
	}
	shape := func(dims []int64) string {
		return trtdata.Shape(slices.DeleteFunc(slices.Clone(dims[min(1, len(dims)):]), func(dim int64) bool { return dim == 1 }))
	}
	in := shape(layer.Inputs[0].Dims)
	out := shape(layer.Outputs[0].Dims)
	switch _, maps, _ := layer.Channels(); {
	case isConversion(layer):
		return fmt.Sprint("conversion ", precisionLabel(layer), " ", in)
	case withFilter && layer.Conv != nil: // without the output, which a fused pooling changes
		return fmt.Sprint("filter ", in, " ", maps, layer.Conv.Kernel, layer.Conv.Stride, max(layer.Conv.Groups, 1))
	case withFilter:
		return ""
	case layer.Op == trtdata.Convolution || layer.Op == trtdata.GEMM:
		return fmt.Sprint("matrix ", in, " ", out)
	}
	return fmt.Sprint(layer.Op, " ", in, " ", out)
}

func nodesAgree(baseline, candidate *build) bool {
	anchors := func(b *build) map[string]*trtdata.Layer {
		byNode := map[string]*trtdata.Layer{}
		for _, layer := range b.working {
			if nodes := computingNodes(layer); layer.Op.IsMatrixWork() && len(nodes) > 0 {
				byNode[trtdata.MainNode(nodes)] = layer
			}
		}
		return byNode
	}
	ours := anchors(baseline)
	theirs := anchors(candidate)
	agreeing := 0
	for node, layer := range ours {
		if other := theirs[node]; other != nil {
			in, out, known := layer.Channels()
			if otherIn, otherOut, otherKnown := other.Channels(); !known || !otherKnown || (in == otherIn && out == otherOut) {
				agreeing++
			}
		}
	}
	return float64(agreeing) >= minNameAgreement*float64(min(len(ours), len(theirs)))
}

// joinByNodes unites the layers that share a source node across the two sides.
func (a *alignment) joinByNodes(baseline, candidate []*trtdata.Layer) {
	all := slices.Concat(baseline, candidate)
	owners := map[string][]int{}
	for i, layer := range all {
		for _, node := range computingNodes(layer) {
			owners[node] = append(owners[node], i)
		}
	}
	sets := newDisjointSets(len(all))
	for _, indices := range owners {
		if indices[0] < len(baseline) && indices[len(indices)-1] >= len(baseline) {
			for _, index := range indices[1:] {
				sets.unite(indices[0], index)
			}
		}
	}
	ofRoot := map[int]*match{}
	for i, layer := range all {
		root := sets.find(i)
		if sets.size[root] == 1 {
			continue
		}
		if ofRoot[root] == nil {
			ofRoot[root] = a.add(&match{})
		}
		a.of[layer] = ofRoot[root]
		if i < len(baseline) {
			a.of[layer].baseline = append(a.of[layer].baseline, layer)
		} else {
			a.of[layer].candidate = append(a.of[layer].candidate, layer)
		}
	}
}

// pairBy pairs the unmatched layers with equal keys, in their order.
func (a *alignment) pairBy(baseline, candidate []*trtdata.Layer, keyOf func(*trtdata.Layer) string) {
	waiting := map[string][]*trtdata.Layer{}
	for _, layer := range baseline {
		if a.of[layer] == nil {
			key := keyOf(layer)
			waiting[key] = append(waiting[key], layer)
		}
	}
	delete(waiting, "")
	for _, layer := range candidate {
		if a.of[layer] != nil {
			continue
		}
		if key := keyOf(layer); len(waiting[key]) > 0 {
			partner := waiting[key][0]
			a.of[layer] = a.add(&match{baseline: []*trtdata.Layer{partner}, candidate: []*trtdata.Layer{layer}})
			a.of[partner] = a.of[layer]
			waiting[key] = waiting[key][1:]
		}
	}
}

// placeRest adds a light layer to the match before it if the other side fused more nodes there, and leaves any other alone.
func (a *alignment) placeRest(layers []*trtdata.Layer, sides func(*match) (own, other *[]*trtdata.Layer)) {
	for _, layer := range layers {
		if a.of[layer] != nil {
			continue
		}
		if !a.byNodes && isLight(layer) && !isConversion(layer) {
			layer.Walk(trtdata.Upstream, func(before, _ *trtdata.Layer) bool {
				if m := a.of[before]; m != nil && a.of[layer] == nil && !isConversion(before) {
					if own, other := sides(m); len(*own) < chainReach && countNodes(*other) > countNodes(*own) {
						a.of[layer] = m
					}
				}
				return isConversion(before) || before.Op == trtdata.NoWork
			})
		}
		if a.of[layer] == nil {
			a.of[layer] = a.add(&match{})
		}
		own, _ := sides(a.of[layer])
		*own = append(*own, layer)
	}
}

func countNodes(layers []*trtdata.Layer) (count int) {
	for _, layer := range layers {
		count += len(computingNodes(layer))
	}
	return count
}

func (a *alignment) add(m *match) *match {
	a.matches = append(a.matches, m)
	return m
}
