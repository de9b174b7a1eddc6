package trt

import (
	"slices"

	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// minNameAgreement is the share of convolutions and GEMMs whose node must have the same channels on both sides.
	// Below it, the models were exported apart and numbered their nodes differently: Conv_15 is then another layer.
	minNameAgreement = 0.5
	// maxSplitLayers is the most layers that one fusion is taken to have split into, where only shapes show it.
	maxSplitLayers = 8
)

// A side is one of the two builds. It indexes what there is one of for each.
type side int

const (
	baselineSide side = iota
	candidateSide
)

var bothSides = []side{baselineSide, candidateSide}

func (s side) other() side { return candidateSide - s }

// An aligner puts every working layer of two builds into exactly one match.
// The builds may share their layers, if they have the same layer info.
type aligner struct {
	builds [2]*build
	// byNodes is set if the builds name their source nodes alike.
	byNodes bool
	matches []*match
	// matchOf has each layer's match under its id.
	matchOf [2][]*match
}

func align(baseline, candidate *build) (matches []*match, byNodes bool) {
	a := &aligner{builds: [2]*build{baseline, candidate}, byNodes: nodesAgree(baseline, candidate)}
	for _, s := range bothSides {
		a.matchOf[s] = make([]*match, len(a.builds[s].engine.Layers))
	}
	if a.byNodes {
		a.joinByNodes()
		a.pairBy(nameAndShapeKey)
	}
	a.pairBy(filterKey)
	a.pairBy(shapeKey)
	for _, s := range bothSides {
		a.placeRest(s)
	}
	for _, m := range a.matches {
		m.finish(baseline, candidate)
	}
	return a.matches, a.byNodes
}

func (a *aligner) newMatch() *match {
	m := &match{}
	a.matches = append(a.matches, m)
	return m
}

func (a *aligner) assign(s side, layer *trtdata.Layer, m *match) {
	a.matchOf[s][layer.ID] = m
	m.layers[s] = append(m.layers[s], layer)
}

func (a *aligner) unassigned(s side) (layers []*trtdata.Layer) {
	for _, layer := range a.builds[s].working {
		if a.matchOf[s][layer.ID] == nil {
			layers = append(layers, layer)
		}
	}
	return layers
}

// joinByNodes unites the layers that share a source node across the two sides.
func (a *aligner) joinByNodes() {
	all := slices.Concat(a.builds[baselineSide].working, a.builds[candidateSide].working)
	sideOf := func(position int) side {
		if position < len(a.builds[baselineSide].working) {
			return baselineSide
		}
		return candidateSide
	}
	owners := map[string][]int{}
	for position, layer := range all {
		for _, node := range computingNodes(layer) {
			owners[node] = append(owners[node], position)
		}
	}

	sets := newDisjointSets(len(all))
	for _, positions := range owners {
		first := positions[0]
		if sideOf(first) != sideOf(positions[len(positions)-1]) {
			for _, position := range positions[1:] {
				sets.unite(first, position)
			}
		}
	}

	matchOfSet := make([]*match, len(all))
	for position, layer := range all {
		root := sets.find(position)
		if sets.size[root] == 1 {
			continue
		}
		if matchOfSet[root] == nil {
			matchOfSet[root] = a.newMatch()
		}
		a.assign(sideOf(position), layer, matchOfSet[root])
	}
}

// pairBy pairs the unassigned layers with equal keys, in their order. An empty key pairs with nothing.
func (a *aligner) pairBy(keyOf func(*trtdata.Layer) string) {
	waiting := map[string][]*trtdata.Layer{}
	for _, layer := range a.unassigned(baselineSide) {
		if key := keyOf(layer); key != "" {
			waiting[key] = append(waiting[key], layer)
		}
	}
	for _, layer := range a.unassigned(candidateSide) {
		if key := keyOf(layer); len(waiting[key]) > 0 {
			m := a.newMatch()
			a.assign(baselineSide, waiting[key][0], m)
			a.assign(candidateSide, layer, m)
			waiting[key] = waiting[key][1:]
		}
	}
}

// placeRest gives each remaining layer the match of the fusion that it split off from, or else one of its own.
func (a *aligner) placeRest(s side) {
	for _, layer := range a.unassigned(s) {
		m := a.splitFusionBefore(s, layer)
		if m == nil {
			m = a.newMatch()
		}
		a.assign(s, layer, m)
	}
}

// splitFusionBefore is the match just before a lightweight layer, if the other side fused more nodes there.
func (a *aligner) splitFusionBefore(s side, layer *trtdata.Layer) (found *match) {
	if a.byNodes || !isLightweight(layer) || isConversion(layer) {
		return nil
	}
	layer.Walk(trtdata.Upstream, func(before, _ *trtdata.Layer) bool {
		if isConversion(before) {
			return true
		}
		m := a.matchOf[s][before.ID]
		if found == nil && m != nil && m.lacksNodesOn(s) {
			found = m
		}
		return before.Op == trtdata.NoWork
	})
	return found
}

func (m *match) lacksNodesOn(s side) bool {
	return len(m.layers[s]) < maxSplitLayers && countNodes(m.layers[s]) < countNodes(m.layers[s.other()])
}

func countNodes(layers []*trtdata.Layer) (count int) {
	for _, layer := range layers {
		count += len(computingNodes(layer))
	}
	return count
}
