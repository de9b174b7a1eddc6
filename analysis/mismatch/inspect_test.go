package mismatch

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/internal/loader"
	fixture "gpudiag/internal/tensorfixture"
)

func inspect(t *testing.T, request InspectRequest) Contents {
	t.Helper()
	contents, err := Inspect(t.Context(), request)
	require.NoError(t, err)
	return contents
}

func TestStatisticsAreOverTheFiniteValuesAndAbsentWithoutAny(t *testing.T) {
	offset := fixture.Random("offset", 1, 100_000).Map(func(i int, _ float64) float64 {
		return 1e12 + float64(i/50_000*2)
	}).As("f8")
	x := fixture.Vector("x", 0, 4, math.NaN(), math.Inf(-1))
	contents := inspect(t, InspectRequest{Path: fixture.SaveNpz(t, x, fixture.Vector("nan", math.NaN()), offset)})
	assert.Equal(t, []Tensor{
		{
			Name:      "x",
			DType:     "float32",
			Shape:     []int64{4},
			Min:       new(0.0),
			Max:       new(4.0),
			Mean:      new(2.0),
			Std:       new(2.0),
			NaNCount:  1,
			InfCount:  1,
			ZeroCount: 1,
			Head:      []string{"0", "4", "nan", "-inf"},
		},
		{Name: "nan", DType: "float32", Shape: []int64{1}, NaNCount: 1, Head: []string{"nan"}},
	}, contents.Tensors[:2])
	assert.Equal(t, 1.0, *contents.Tensors[2].Std)
	assert.Len(t, contents.Tensors[2].Head, 8)
	assert.Contains(t, contents.Summary, "NaN or inf in 2 of the 3 listed: x; nan")
}

func TestInspectionFiltersAndPages(t *testing.T) {
	var arrays []array
	for i := range 300 {
		arrays = append(arrays, fixture.Random(fmt.Sprint("Layer.", i), 1, 8))
	}
	path := fixture.SaveNpz(t, arrays...)
	contents := inspect(t, InspectRequest{Path: path, Pattern: `^layer\.2.$`, Offset: 2, Limit: 3})
	assert.Equal(t, 300, contents.TensorCount)
	assert.Equal(t, 10, contents.Total)
	assert.Equal(t, "Layer.22", contents.Tensors[0].Name)
	assert.Equal(t, []string{"tensors lists 3 of 10. Pass offset 5 for the next ones."}, contents.Warnings)
	assert.Len(t, inspect(t, InspectRequest{Path: path}).Tensors, 25, "a limit of 0 is the default")
	contents = inspect(t, InspectRequest{Path: path, Limit: 1000})
	assert.Contains(t, contents.Warnings[0], fmt.Sprint("offset ", len(contents.Tensors)))
	_, err := Inspect(t.Context(), InspectRequest{Path: path, Pattern: "("})
	assertCode(t, err, analysis.InvalidArgument, "pattern")
}

func TestADamagedTensorFailsOnlyThePageThatShowsIt(t *testing.T) {
	damaged := fixture.Random("damaged", 1, 50_000)
	archive := fixture.Zip(t, zip.Store, fixture.Members(append(vectors("sound%d", 99), damaged)...)...)
	archive[bytes.Index(archive, damaged.Raw())] ^= 1 // against its checksum
	path := fixture.Save(t, "dump.npz", archive)

	inServer := loader.New().Begin(t.Context())
	for _, ctx := range []context.Context{t.Context(), inServer} {
		first, err := Inspect(ctx, InspectRequest{Path: path})
		require.NoError(t, err)
		assert.Len(t, first.Tensors, 25)
		_, err = Inspect(ctx, InspectRequest{Path: path, Offset: 99})
		assertCode(t, err, analysis.Malformed, "damaged")
	}
}

func TestRunnersIterationsAndComplexNumbersAreShown(t *testing.T) {
	const folder = "../../testdata/tensors/"
	contents := inspect(t, InspectRequest{Path: folder + "polygraphy_two_runners.json"})
	assert.Equal(t, []string{"ref", "trt"}, contents.Runners)
	assert.Equal(t, "trt", contents.Tensors[1].Runner)
	assert.Equal(t, 1, *inspect(t, InspectRequest{Path: folder + "polygraphy_outputs.json"}).Tensors[7].Iteration)
	z := inspect(t, InspectRequest{Path: folder + "unusual.pt"}).Tensors[0]
	assert.Equal(t, "complex64", z.DType)
	assert.Equal(t, []int64{2, 2}, z.Shape)
	assert.Equal(t, []string{"1+2j", "0+5j", "3-4j", "6+0j"}, z.Head)
}
