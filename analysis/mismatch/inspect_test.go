package mismatch

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/tensorfixture"
)

func inspect(t *testing.T, request InspectRequest) Contents {
	t.Helper()
	contents, err := Inspect(t.Context(), request)
	require.NoError(t, err)
	return contents
}

func TestStatisticsAreOverTheFiniteValuesAndAbsentWithoutAny(t *testing.T) {
	offset := fixture.Random("offset", 1, 100_000).Map(func(i int, _ float64) float64 { return 1e12 + float64(i/50_000*2) }).As("f8")
	contents := inspect(t, InspectRequest{Path: fixture.SaveNpz(t, fixture.Vector("x", 0, 4, math.NaN(), math.Inf(-1)), fixture.Vector("nan", math.NaN()), offset)})
	assert.Equal(t, []Tensor{
		{Name: "x", DType: "float32", Shape: []int64{4}, Min: new(0.0), Max: new(4.0), Mean: new(2.0), Std: new(2.0), NaNCount: 1, InfCount: 1, ZeroCount: 1, Head: []string{"0", "4", "nan", "-inf"}},
		{Name: "nan", DType: "float32", Shape: []int64{1}, NaNCount: 1, Head: []string{"nan"}},
	}, contents.Tensors[:2])
	assert.Equal(t, []any{1.0, 8}, []any{*contents.Tensors[2].Std, len(contents.Tensors[2].Head)})
	assert.Contains(t, contents.Summary, "NaN or inf in the 3 listed: x; nan")
}

func TestInspectionFiltersAndPages(t *testing.T) {
	var arrays []array
	for i := range 300 {
		arrays = append(arrays, fixture.Random(fmt.Sprint("Layer.", i), 1, 8))
	}
	path := fixture.SaveNpz(t, arrays...)
	contents := inspect(t, InspectRequest{Path: path, Pattern: `^layer\.2.$`, Offset: 2, Limit: 3})
	assert.Equal(t, []any{300, 10, "Layer.22", []string{"tensors lists 3 of 10. Pass offset 5 for the next ones."}}, []any{contents.TensorCount, contents.Total, contents.Tensors[0].Name, contents.Warnings})
	contents = inspect(t, InspectRequest{Path: path, Limit: 1000})
	assert.Contains(t, contents.Warnings[0], fmt.Sprint("offset ", len(contents.Tensors)))
	_, err := Inspect(t.Context(), InspectRequest{Path: path, Pattern: "("})
	assertCode(t, err, analysis.InvalidArgument, "pattern")
}

func TestRunnersIterationsAndComplexNumbersAreShown(t *testing.T) {
	const folder = "../../testdata/tensors/"
	contents := inspect(t, InspectRequest{Path: folder + "polygraphy_two_runners.json"})
	assert.Equal(t, []any{[]string{"ref", "trt"}, "trt"}, []any{contents.Runners, contents.Tensors[1].Runner})
	assert.Equal(t, 1, *inspect(t, InspectRequest{Path: folder + "polygraphy_outputs.json"}).Tensors[7].Iteration)
	z := inspect(t, InspectRequest{Path: folder + "unusual.pt"}).Tensors[0]
	assert.Equal(t, []any{"complex64", []int64{2, 2}, []string{"1+2j", "0+5j", "3-4j", "6+0j"}}, []any{z.DType, z.Shape, z.Head})
}
