package mismatch

import (
	"slices"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/tensors/cause"
	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// maxPeers and maxEarlierSteps bound the other tensors that a wrong one is compared with.
	maxPeers        = 2048
	maxEarlierSteps = 64
	// maxInputs is how far back an operation's input is looked for. A decomposed normalisation has some eight nodes.
	maxInputs = 8
)

// caseOf gathers what the hypotheses need to know of a boundary and the tensors around it.
func (c *comparison) caseOf(b *boundary) cause.Case {
	inputs := c.inputsOf(b)
	found := cause.Case{
		Pair:  b.Pair,
		Stats: &b.stats,
		Noise: min(b.noise(), grossError),
		// Constants are kept in no narrower type than bfloat16.
		ConstantRoundoff: min(coarsestRoundoff(c.boundaries), tensor.BFloat16.Roundoff()),
		UndumpedBefore:   c.mayHaveUndumpedBefore(b),
		Inputs:           inputs,
		Peers:            c.peersOf(b, inputs),
		Earlier:          c.earlierStepsOf(b),
		Repeats:          c.countRepeats(b),
	}
	if !found.UndumpedBefore {
		found.Op = c.opOf(b)
	}
	return found
}

func (c *comparison) referenceTensor(k key) cause.Other {
	return cause.Other{Name: k.name, Step: k.step, Tensor: c.reference.tensors[k]}
}

// inputsOf lists the nearest tensors of the reference that a boundary is, or may be, computed from.
// The candidate need not have them.
func (c *comparison) inputsOf(b *boundary) []cause.Other {
	var inputs []cause.Other
	add := func(name string) {
		if in := c.referenceTensor(key{name, b.step}); in.Tensor != nil && len(inputs) < maxInputs {
			inputs = append(inputs, in)
		}
	}

	graphName, inGraph := c.graphNames[b.name]
	switch {
	case inGraph:
		c.graph.Upstream(graphName, func(above string) bool {
			add(c.referenceNames[above])
			return len(inputs) < maxInputs
		})
	case c.answer.Order == referenceOrder:
		before := c.reference.names[:slices.Index(c.reference.names, b.name)]
		for _, name := range slices.Backward(before) {
			add(name)
		}
	default:
		for _, parent := range c.parents(b) {
			add(parent.name)
		}
	}
	return inputs
}

// peersOf lists the reference's other tensors of the same step and size.
func (c *comparison) peersOf(b *boundary, inputs []cause.Other) []cause.Other {
	var peers []cause.Other
	for _, k := range c.reference.keys {
		if k.step != b.step || k == b.key {
			continue
		}
		peer := c.referenceTensor(k)
		if peer.Tensor.Shape.Count() != b.Candidate.Shape.Count() {
			continue
		}
		peer.Before = slices.ContainsFunc(inputs, func(in cause.Other) bool { return in.Name == k.name })
		compared := c.byKey[k]
		switch {
		case compared == nil:
		case compared.position < b.position:
			peer.Before = true
		default:
			peer.Wrong = compared.stats.Broken() || compared.stats.RelativeL2() > grossError
			peer.Candidate = compared.Candidate
		}
		peers = append(peers, peer)
	}
	if len(peers) > maxPeers { // an exchange leaves both tensors wrong
		peers = slices.DeleteFunc(peers, func(peer cause.Other) bool { return !peer.Wrong })
	}
	return page.First(peers, maxPeers)
}

// earlierStepsOf lists the same tensor of the reference at the steps before, nearest first.
func (c *comparison) earlierStepsOf(b *boundary) []cause.Other {
	var earlier []cause.Other
	for _, k := range c.reference.keys {
		if k.name == b.name && k.step < b.step {
			earlier = append(earlier, c.referenceTensor(k))
		}
	}
	slices.SortFunc(earlier, func(a, b cause.Other) int { return b.Step - a.Step })
	return page.First(earlier, maxEarlierSteps)
}

// countRepeats counts the later steps at which the tensor has the same largest error.
func (c *comparison) countRepeats(b *boundary) int {
	repeats := 0
	for _, other := range c.boundaries {
		isLater := other.name == b.name && other.step > b.step
		if isLater && !other.stats.Identical() && other.stats.MaxError == b.stats.MaxError {
			repeats++
		}
	}
	return repeats
}
