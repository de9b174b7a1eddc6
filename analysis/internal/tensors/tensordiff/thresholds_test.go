package tensordiff

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

func vector(dtype tensor.DType, values ...float64) *tensor.Tensor {
	var raw []byte
	for _, value := range values {
		raw = dtype.Append(raw, value)
	}
	return &tensor.Tensor{DType: dtype, Shape: tensor.Shape{int64(len(values))}, Data: input.MemoryBlob(raw)}
}

func printed(values ...float64) *tensor.Tensor {
	t := vector(tensor.Float64, values...)
	t.SixDigits = true
	return t
}

// halves is 0.5, 1.5 and so on, which bfloat16 holds exactly.
func halves(count int) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = float64(i) + 0.5
	}
	return values
}

func TestThresholdsOfPrecision(t *testing.T) {
	// Values that fit bfloat16, and then one at that index which does not.
	oneWideAt := func(index int) *tensor.Tensor {
		values := slices.Repeat(halves(10), 30)
		values[index] = 0.1
		return vector(tensor.Float32, values...)
	}
	for _, test := range []struct {
		name      string
		candidate *tensor.Tensor
		want      string
	}{
		{"7 different fractions", vector(tensor.Float32, halves(7)...), "float32"},
		{"8 different fractions", vector(tensor.Float32, halves(8)...), "bfloat16"},
		{"a wide value within the sample", oneWideAt(245), "float32"},
		{"a wide value after the sample", oneWideAt(270), "bfloat16"},
		{"off by less than printing explains", printed(append(halves(8), 1+4.6e-6)...), "bfloat16"},
		{"off by more than printing explains", printed(append(halves(8), 1+5.4e-6)...), "six printed digits"},
	} {
		stats, err := Compare(t.Context(), []Pair{{test.candidate, test.candidate}}, Tolerance{})
		require.NoError(t, err)
		assert.Equal(t, test.want, stats[0].CandidatePrecision.Name, test.name)
	}
}

func TestThresholdOfARowsNorm(t *testing.T) {
	for reference, want := range map[float64]float64{0.9e-12: 0.9, 1.1e-12: 1} {
		rows, err := Rows(t.Context(), []Pair{{vector(tensor.Float64, reference), vector(tensor.Float64, 0)}})
		require.NoError(t, err)
		assert.InDelta(t, want, rows[0][0].RelativeL2, 1e-9)
	}
}
