package cause

import (
	"cmp"
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/analysis/internal/tensors/tensordiff"
	fixture "gpudiag/internal/tensorfixture"
)

type array = fixture.Array

// normal is synthetic standard normal values, the same for the same shape.
func normal(shape ...int) array { return fixture.Random("", 1, shape...) }

// unrelated has the shape of x, and other such values.
func unrelated(x array) array { return fixture.Random("", 2, x.Shape...) }

// filled has the value that the function gives for each index.
func filled(value func(i int) float64, shape ...int) array {
	return normal(shape...).Map(func(i int, _ float64) float64 { return value(i) })
}

// linear is gain * x + bias.
func linear(x array, gain, bias float64) array {
	return x.Map(func(_ int, v float64) float64 { return gain*v + bias })
}

// withNoise adds normal noise of that RMS.
func withNoise(x array, rms float64) array {
	noise := unrelated(x)
	return x.Map(func(i int, v float64) float64 { return v + rms*noise.Values[i] })
}

// correlatedWith is standard normal values with that correlation to x, which is standard normal too.
func correlatedWith(x array, correlation float64) array {
	return withNoise(linear(x, correlation, 0), math.Sqrt(1-correlation*correlation))
}

// plus adds an amount to the elements from index from up to index to.
func plus(x array, amount float64, from, to int) array {
	x = linear(x, 1, 0)
	for i := from; i < to; i++ {
		x.Values[i] += amount
	}
	return x
}

// alternating is 1 at even indices and -1 at odd ones.
func alternating(i int) float64 { return float64(1 - 2*(i%2)) }

// tensorOf stores an array without a type as float64, so that no rounding blurs a threshold.
func tensorOf(a array) *tensor.Tensor {
	a.Descr = cmp.Or(a.Descr, "f8")
	types := map[string]tensor.DType{"f4": tensor.Float32, "f8": tensor.Float64, "i4": tensor.Int32, "i8": tensor.Int64}
	made := &tensor.Tensor{DType: types[a.Descr], Data: input.MemoryBlob(a.Raw())}
	for _, size := range a.Shape {
		made.Shape = append(made.Shape, int64(size))
	}
	return made
}

func others(arrays ...array) []Other {
	var list []Other
	for _, a := range arrays {
		list = append(list, Other{Tensor: tensorOf(a)})
	}
	return list
}

// withSides completes a case with its two sides and their statistics. Its noise is negligible unless it is set.
func withSides(t *testing.T, c Case, reference, candidate array) Case {
	t.Helper()
	c.Pair = tensordiff.Pair{Reference: tensorOf(reference), Candidate: tensorOf(candidate)}
	stats, err := tensordiff.Compare(t.Context(), []tensordiff.Pair{c.Pair}, tensordiff.Tolerance{})
	require.NoError(t, err)
	c.Stats = &stats[0]
	c.Noise = cmp.Or(c.Noise, 1e-9)
	return c
}

func sampleOf(t *testing.T, c Case, reference, candidate array) *sample {
	t.Helper()
	// The test's context ends before its cleanup runs.
	s, err := newSample(context.WithoutCancel(t.Context()), withSides(t, c, reference, candidate))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.close()) })
	return s
}

// fitOf runs one hypothesis.
func fitOf(t *testing.T, h hypothesis, c Case, reference, candidate array) fit {
	t.Helper()
	return h.test(sampleOf(t, c, reference, candidate))
}

// findingOf runs them all.
func findingOf(t *testing.T, c Case, reference, candidate array) Finding {
	t.Helper()
	finding, err := Explain(t.Context(), withSides(t, c, reference, candidate))
	require.NoError(t, err)
	return finding
}
