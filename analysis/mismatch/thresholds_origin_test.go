package mismatch

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	fixture "gpudiag/internal/tensorfixture"
)

// baseNoise is the noise of a tensor that inherits none, so that an error of n * baseNoise is a rise of n.
const baseNoise = 0x1p-22

// A layer is one tensor of a synthetic chain. Its fault changes only its own values.
type layer struct {
	fault    func(x array) array
	op       string  // default Relu
	rms      float64 // default 1
	elements int     // default 1021, a prime, which has no heads to search
}

// noisy has a relative error of that size in every element, and no structure.
func noisy(size float64) layer {
	return layer{fault: func(x array) array {
		signs := fixture.Random("", 99, len(x.Values))
		return x.Map(func(i int, v float64) float64 { return v + v*math.Copysign(size, signs.Values[i]) })
	}}
}

// scaled has a relative error of that size, with a structure.
func scaled(size float64) layer {
	return layer{fault: func(x array) array {
		return x.Map(func(_ int, v float64) float64 { return v + v*size })
	}}
}

// spiked has one element that is off by that many times the largest magnitude.
func spiked(size float64) layer {
	return layer{fault: func(x array) array {
		largest := max(slices.Max(x.Values), -slices.Min(x.Values))
		x.Values = slices.Clone(x.Values)
		x.Values[len(x.Values)/2] += size * largest
		return x
	}}
}

func (l layer) withOp(op string) layer {
	l.op = op
	return l
}

func (l layer) withRMS(rms float64) layer {
	l.rms = rms
	return l
}

// chain gives both sides' tensors, t0, t1 and so on, and a model in which each is computed from the one before.
func chain(layers ...layer) (reference, candidate []array, graph fixture.Graph) {
	previous := "input"
	graph.Inputs = []string{previous}
	for i, l := range layers {
		x := fixture.Random(fmt.Sprint("t", i), uint64(i), cmp.Or(l.elements, 1021)).As("f8")
		x = x.Map(func(_ int, v float64) float64 { return cmp.Or(l.rms, 1) * v })
		reference = append(reference, x)
		candidate = append(candidate, l.fault(x))
		node := fixture.Node{Op: cmp.Or(l.op, "Relu"), Output: x.Name, Inputs: []string{previous}}
		graph.Nodes = append(graph.Nodes, node)
		previous = x.Name
	}
	graph.Outputs = []string{previous}
	return reference, candidate, graph
}

// originIn is the name of the origin without a gate, or empty if no error rises.
func originIn(t *testing.T, layers ...layer) string {
	reference, candidate, graph := chain(layers...)
	answer := bisect(t, reference, candidate, Request{Model: fixture.Save(t, "model.onnx", graph.Model())})
	if answer.Origin == nil {
		return ""
	}
	return answer.Origin.Name
}

func TestThresholdOfRises(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "a rise of 2.5 counts with a structure",
			Inside: 2.7, Outside: 2.3,
			Holds: func(t *testing.T, rise float64) bool {
				return originIn(t, scaled(rise*baseNoise)) == "t0"
			},
		},
		{
			Name:   "a rise of 4 counts if nothing better is found",
			Inside: 4.3, Outside: 3.7,
			Holds: func(t *testing.T, rise float64) bool {
				return originIn(t, noisy(rise*baseNoise)) == "t0"
			},
		},
		{
			Name:   "a rise of 8 holds against a later one",
			Inside: 8.5, Outside: 7.5,
			Holds: func(t *testing.T, rise float64) bool {
				return originIn(t, noisy(rise*baseNoise), noisy(10*rise*baseNoise)) == "t0"
			},
		},
		{
			Name:   "a later rise of 30 overrules it",
			Inside: 32, Outside: 28,
			Holds: func(t *testing.T, rise float64) bool {
				return originIn(t, noisy(10*baseNoise), noisy(rise*10*baseNoise)) == "t1"
			},
		},
		{
			Name:   "unless its error is 5%",
			Inside: 0.055, Outside: 0.045,
			Holds: func(t *testing.T, size float64) bool {
				return originIn(t, noisy(size), spiked(math.NaN())) == "t0"
			},
		},
		{
			Name:   "a softmax may amplify an error 4 times",
			Inside: 15, Outside: 17,
			Holds: func(t *testing.T, rise float64) bool {
				return originIn(t, noisy(baseNoise), noisy(rise*baseNoise).withOp("Softmax")) == ""
			},
		},
		{
			Name:   "an error under an eighth of a later roundoff is drowned",
			Inside: 5.6e-5, Outside: 6.6e-5,
			Holds: func(t *testing.T, size float64) bool {
				return originIn(t, scaled(size), layer{fault: inFP16}) == ""
			},
		},
		{
			Name:   "the 8 largest rises are tested",
			Inside: 8, Outside: 9,
			Holds: func(t *testing.T, rises float64) bool {
				size := 2.7 * baseNoise
				layers := []layer{scaled(size)}
				for len(layers) < int(rises) {
					size *= 3
					layers = append(layers, noisy(size))
				}
				return originIn(t, layers...) == "t0"
			},
		},
	})
}

func TestALaterStrongRiseOutranksAWeakerKindOfOrigin(t *testing.T) {
	drifting := noisy(10 * baseNoise).withOp("MatMul")
	for name, c := range map[string]struct {
		earlier, later layer
		origin         string
	}{
		"a weak rise":                 {scaled(3 * baseNoise), noisy(30 * baseNoise), "t1"},
		"drift":                       {drifting, noisy(100 * baseNoise), "t1"},
		"an error without structure":  {noisy(10 * baseNoise), scaled(100 * baseNoise), "t1"},
		"but not drift as drift":      {drifting, noisy(100 * baseNoise).withOp("MatMul"), "t0"},
		"nor an error with structure": {scaled(10 * baseNoise), scaled(100 * baseNoise), "t0"},
	} {
		assert.Equal(t, c.origin, originIn(t, c.earlier, c.later), name)
	}
}

// shrunk is a tensor that many times smaller than an input of that RMS, with a little less than its absolute error.
func shrunk(inputRMS, factor float64) layer {
	return noisy(0.9 * factor * baseNoise).withRMS(inputRMS / factor)
}

func TestThresholdOfNoise(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "the error of 8 elements counts as 8 in 16",
			Inside: 8.6, Outside: 7.4,
			Holds: func(t *testing.T, rise float64) bool {
				few := noisy(rise * baseNoise)
				few.elements = 8
				return originIn(t, few) == "t0"
			},
		},
		{
			Name:   "the error of one element counts half",
			Inside: 8.6, Outside: 7.4,
			Holds: func(t *testing.T, rise float64) bool {
				return originIn(t, spiked(rise*baseNoise)) == "t0"
			},
		},
		{
			Name:   "and for at most twice the largest value",
			Inside: 0.031, Outside: 0.036,
			Holds: func(t *testing.T, earlierError float64) bool {
				return originIn(t, noisy(earlierError), spiked(4)) == "t1" // a rise of 30 is 2 / 2 / 0.033
			},
		},
		{
			Name:   "values that shrink 8 times make no new error",
			Inside: 8.6, Outside: 7.4,
			Holds: func(t *testing.T, factor float64) bool {
				return originIn(t, noisy(baseNoise), shrunk(1, factor)) == ""
			},
		},
		{
			Name:   "unless they were masked scores of 1000",
			Inside: 1090, Outside: 910,
			Holds: func(t *testing.T, rms float64) bool {
				return originIn(t, noisy(baseNoise).withRMS(rms), shrunk(rms, 20)) == "t1"
			},
		},
		{
			Name:   "without a model the input is among the 3 tensors before",
			Inside: 3, Outside: 4,
			Holds: func(t *testing.T, distance float64) bool {
				between := slices.Repeat([]layer{noisy(0).withRMS(0.01)}, int(distance)-1)
				layers := slices.Concat([]layer{noisy(baseNoise)}, between, []layer{shrunk(1, 20)})
				reference, candidate, _ := chain(layers...)
				return bisect(t, reference, candidate, Request{}).Origin == nil
			},
		},
	})
}
