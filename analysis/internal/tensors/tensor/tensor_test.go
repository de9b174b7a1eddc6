package tensor

import (
	"context"
	"encoding/binary"
	"flag"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
)

func counting(count int64) input.Blob {
	raw := make([]byte, 4*count)
	for i := range count {
		binary.LittleEndian.PutUint32(raw[4*i:], uint32(i))
	}
	return input.MemoryBlob(raw)
}

// assertStrided checks every element of a view of the numbers 0, 1, 2 and so on.
func assertStrided(ctx context.Context, t require.TestingT, view *Tensor) {
	strides := view.Strides
	require.NoError(t, view.Check())
	wrong := 0
	cOrder := view.Shape.Strides()
	require.NoError(t, view.EachBlock(ctx, 0, view.Shape.Count(), 1000, func(at int64, raw []byte) error {
		for i, value := range Decode(Int32, raw, new([]float64)) {
			var want int64
			for axis, stride := range strides {
				want += (at + int64(i)) / cOrder[axis] % view.Shape[axis] * stride
			}
			if value != float64(want) {
				wrong++
			}
		}
		return nil
	}))
	assert.Zero(t, wrong)
}

func TestAnyViewReadsInCOrder(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	storage := counting(5000)
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		shape := rapid.SliceOfN(rapid.Int64Range(1, 6), 1, 4).Draw(t, "shape")
		strides := rapid.SliceOfN(rapid.Int64Range(0, 200), len(shape), len(shape)).Draw(t, "strides")
		assertStrided(ctx, t, &Tensor{DType: Int32, Shape: shape, Strides: strides, Data: storage})
	})
}

func TestAViewLargerThanItsWindowReadsInOrderAndAtRandom(t *testing.T) {
	shape := Shape{3, 1500, 1001}
	view := &Tensor{DType: Int32, Shape: shape, Strides: []int64{1, 3, 4500}, Data: counting(shape.Count())}
	require.Greater(t, view.Data.Size, int64(windowBytes))
	assertStrided(t.Context(), t, view)
	values := view.Values(t.Context())
	assert.Equal(t, float64(2+3*1499+4500*1000), values.At(shape.Count()-1))
	assert.Equal(t, 4500.0, values.At(1))
	assert.NoError(t, values.Close())
}

func TestCheckRefusesWhatTheDataCannotHold(t *testing.T) {
	for _, claim := range []Tensor{
		{Shape: Shape{11}},
		{Shape: Shape{-1}},
		{Shape: Shape{1 << 40, 1 << 40}},
		{Shape: Shape{0, 1 << 62, 1 << 62}},
		{Shape: Shape{2}, Strides: []int64{10}},
		{Shape: Shape{2}, Strides: []int64{-1}},
		{Shape: Shape{3}, Strides: []int64{math.MaxInt64}},
		{Shape: Shape{2}, Strides: []int64{1, 1}},
	} {
		claim.DType = Int32
		claim.Data = counting(10)
		assert.Error(t, claim.Check(), "%v %v", claim.Shape, claim.Strides)
	}
}

func TestThresholdsOfAShape(t *testing.T) {
	for _, test := range []struct {
		shape     Shape
		wantError bool
	}{
		{slices.Repeat(Shape{1}, 64), false},
		{slices.Repeat(Shape{1}, 65), true},
		{Shape{0, 1 << 48}, false},
		{Shape{0, 1<<48 + 1<<44}, true},
	} {
		err := (&Tensor{DType: Int32, Shape: test.shape, Data: counting(1)}).Check()
		assert.Equal(t, test.wantError, err != nil, test.shape)
	}
}

func TestRoundingToHalfTypesIsToTheNearestEven(t *testing.T) {
	for _, dtype := range []DType{Float16, BFloat16} {
		table := smallFloats[dtype]()
		for bits := 0; !math.IsInf(float64(table[bits+1]), 0); bits++ {
			low := float64(table[bits])
			high := float64(table[bits+1])
			even := float64(table[bits+bits%2])
			got := [...]float64{
				dtype.Round(low), dtype.Round(-low), dtype.Round((low + high) / 2), dtype.Round((low + 3*high) / 4),
			}
			if got != [...]float64{low, -low, even, high} {
				t.Fatalf("%v rounds wrongly between %v and %v: %v", dtype, low, high, got)
			}
		}
	}
	assert.Equal(t, 65504.0, Float16.Round(65519))
	assert.Equal(t, math.Inf(1), Float16.Round(65520))
	assert.Equal(t, 0x1p-24, Float16.Round(5e-8))
	assert.True(t, math.IsNaN(BFloat16.Round(math.NaN())))
}

func TestAFileThatShrankIsMalformed(t *testing.T) {
	shrunk := counting(4)
	shrunk.Size = 400
	x := &Tensor{DType: Int32, Shape: Shape{100}, Data: shrunk}
	err := x.EachBlock(t.Context(), 0, 100, 100, func(int64, []byte) error { return nil })
	require.Error(t, err)
	assert.Equal(t, analysis.Malformed, analysis.Coded(err).Code)
}
