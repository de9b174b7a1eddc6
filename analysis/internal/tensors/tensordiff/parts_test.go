package tensordiff

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

func TestRowsAndStatisticsOfATensorInSeveralParts(t *testing.T) {
	const rows, size = 4300, 1000
	require.Greater(t, rows*size, partElements)
	content := make([]byte, rows*size)
	for row := range rows {
		content[row*size+row%size] = 200
	}
	x := &tensor.Tensor{DType: tensor.Uint8, Shape: tensor.Shape{rows, size}, Data: input.MemoryBlob(content)}

	compared, err := Rows(t.Context(), []Pair{{x, x}})
	require.NoError(t, err)
	require.Len(t, compared[0], rows)
	for i, row := range compared[0] {
		require.Equal(t, Row{Cosine: 1, ReferenceTop: i % size, CandidateTop: i % size, Margin: 200}, row)
	}

	described, err := Describe(t.Context(), []*tensor.Tensor{x}, 2)
	require.NoError(t, err)
	d := described[0]
	assert.Equal(t, []string{"200", "0"}, d.Head)
	assert.Equal(t, int64(rows*size), d.Finite)
	assert.Equal(t, int64(rows*(size-1)), d.Zeros)
	assert.InDeltaSlice(t, []float64{0, 200, 0.2, math.Sqrt(40 - 0.04)}, []float64{d.Min, d.Max, d.Mean, d.Std}, 1e-9)
}
