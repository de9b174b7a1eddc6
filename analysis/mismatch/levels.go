package mismatch

import (
	"math"
	"slices"

	"gpudiag/analysis"
)

const (
	// float32Noise is the relative error that summing in another order gives: a few roundings.
	float32Noise = 0x1p-22
	// steadyCount is from how many elements a relative error is steady. That of fewer is large whenever they happen to be small.
	steadyCount = 16
	// peakScatter is how much more the largest error scatters than the error's norm.
	peakScatter = 2
	// cancellation is by how much values have to shrink for an unchanged error to look like a new one.
	cancellation = 8
	// amplification is by how much the amplifiers may multiply a relative error without any fault.
	amplification = 4
)

var (
	amplifiers = []string{"Softmax", "LogSoftmax", "Exp", "Sin", "Cos", "Reciprocal", "Log", "Attention"}
	// deciders turn the smallest difference into a whole one.
	deciders = []string{"ArgMax", "ArgMin", "TopK", "NonMaxSuppression", "NonZero", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal", "Round", "Floor", "Ceil", "Sign", "QuantizeLinear"}
)

// A level is a relative error: of the whole tensor, and of its worst element, which shows a fault in a small part.
type level struct{ norm, peak float64 }

func (l level) max(other level) level { return level{max(l.norm, other.norm), max(l.peak, other.peak)} }

// noise is the relative error that the boundary may have without a fault of its own.
func (b *boundary) noise() float64 {
	if b.stats.Integer {
		return 0
	}
	return max(b.inherited.norm, b.stats.Roundoff(), float32Noise)
}

// riseOver is the boundary's error as a multiple of the noise, or of another level if that is higher.
func (b *boundary) riseOver(other level) float64 {
	if b.own.norm == 0 {
		return 0
	}
	return max(b.own.norm/max(b.noise(), other.norm), b.own.peak/max(b.inherited.peak, b.noise(), other.peak)/peakScatter)
}

// traceLevels works out each boundary's own and inherited error, up to a position.
// With a model it inherits from its ancestors and, through state, from all earlier steps. Without one, from all that is before it.
func (c *comparison) traceLevels(upTo int) error {
	var earlier, earlierSteps level
	var reaching map[string]level // by the model's names, in this step
	nextNode := 0
	for i, b := range c.boundaries[:upTo+1] {
		if i == 0 || b.step != c.boundaries[i-1].step {
			if err := c.ctx.Err(); err != nil {
				return analysis.Coded(err)
			}
			earlierSteps = earlier
			reaching = map[string]level{}
			nextNode = 0
		}
		b.inherited = earlier
		if name, known := c.graphNames[b.name]; known {
			for producer, made := c.graph.Producer[name]; made && nextNode <= producer; nextNode++ {
				var carried level
				for _, in := range c.graph.Nodes[nextNode].Inputs {
					carried = carried.max(reaching[in])
				}
				for _, out := range c.graph.Nodes[nextNode].Outputs {
					reaching[out] = carried
				}
			}
			b.inherited = reaching[name].max(earlierSteps)
			b.own = c.levelOf(b)
			reaching[name] = b.inherited.max(b.own)
		} else {
			b.own = c.levelOf(b)
		}
		earlier = earlier.max(b.own)
	}
	return nil
}

func (c *comparison) levelOf(b *boundary) level {
	stats := &b.stats
	switch {
	case stats.Broken() || (stats.BothNaN > 0 && b.fails()):
		return level{math.Inf(1), math.Inf(1)}
	case stats.MaxError == 0:
		return level{}
	}
	// Over the larger side, so that a reference of zeros gives a number.
	own := level{math.Sqrt(stats.ErrorSquares / max(stats.ReferenceSquares, stats.CandidateSquares)), min(stats.MaxError/stats.MaxReference, 2)}
	if math.IsNaN(own.norm) {
		own.norm = own.peak
	}
	weight := min(float64(stats.Finite)/steadyCount, 1)
	if b.fails() {
		weight = math.Sqrt(weight)
	} else if own.norm > b.noise() && c.cancels(b) {
		return level{min(own.norm, b.inherited.norm), min(own.peak, b.inherited.peak)}
	}
	return level{own.norm * weight, own.peak * weight}
}

// cancels reports whether the boundary's error is no more than an input's, and looks large only because its values are small.
func (c *comparison) cancels(b *boundary) bool {
	return slices.ContainsFunc(c.parents(b), func(parent *boundary) bool {
		size := parent.stats.RMSReference()
		const maskValue = 1e3 // a tensor this large is taken for masked scores, whose rounding error goes nowhere
		return size < maskValue && size > cancellation*b.stats.RMSReference() && b.stats.RMSError() <= max(parent.stats.RMSError(), size*parent.stats.Roundoff())
	})
}

// parents are the nearest boundaries that one is computed from. Without a model they are the few before it.
func (c *comparison) parents(b *boundary) (parents []*boundary) {
	const guessed = 3
	name, known := c.graphNames[b.name]
	if !known || c.graph.NodeOf(name) == nil {
		parents = slices.Clone(c.boundaries[max(b.position-guessed, 0):b.position])
		slices.Reverse(parents)
		return slices.DeleteFunc(parents, func(parent *boundary) bool { return known && parent.step == b.step })
	}
	c.graph.Upstream(name, func(above string) bool {
		parent := c.boundaryAt(above, b.step)
		if parent != nil {
			parents = append(parents, parent)
		}
		return parent == nil
	})
	return parents
}

// boundaryAt finds a boundary by the model's name for it.
func (c *comparison) boundaryAt(graphName string, step int) *boundary {
	name, dumped := c.referenceNames[graphName]
	if !dumped {
		return nil
	}
	return c.byKey[key{name, step}]
}

// opOf is the operator that makes a boundary, or empty if that is not known.
func (c *comparison) opOf(b *boundary) string {
	if node := c.nodeOf(b); node != nil {
		return node.Op
	}
	return ""
}
