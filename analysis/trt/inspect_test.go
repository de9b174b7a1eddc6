package trt

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis/internal/answer/page"
	fixture "gpudiag/internal/trtfixture"
)

func inspected(t *testing.T, source Source, query Query) Inspection {
	t.Helper()
	if query.Limit == 0 {
		query.Limit = 100
	}
	answer, err := Inspect(t.Context(), source, query)
	require.NoError(t, err)
	return answer
}

func TestFilters(t *testing.T) {
	source := sourceOf(t, fixture.Residual(true))
	for i, c := range []struct {
		query Query
		total int
	}{
		{Query{Pattern: "^quantize"}, 8},
		{Query{Pattern: "Conv_5 + Relu_10"}, 1},
		{Query{Node: "^Add"}, 8},
		{Query{Type: "reformat"}, 10},
		{Query{Type: "pooling"}, 4},
		{Query{Precision: "INT8"}, 16},
		{Query{Precision: "half", Type: "convolution"}, 4},
		{Query{ID: new(1), Radius: 1}, 4},
		{Query{Finding: "unfused_qdq"}, 8},
		{Query{Type: "nothing"}, 0},
	} {
		assert.Equal(t, c.total, inspected(t, source, c.query).Total, i)
	}
	for _, query := range []Query{
		{Pattern: "("}, {Precision: "fp17"}, {ID: new(99)}, {Radius: 1}, {Finding: "enqueue_bound"},
	} {
		_, err := Inspect(t.Context(), source, query)
		assert.ErrorContains(t, err, "invalid_argument: ")
	}
}

func TestALayerInFull(t *testing.T) {
	answer := inspected(t, sourceOf(t, fixture.Residual(true)), Query{ID: new(4)})
	layer := answer.Layers[0]
	assert.Equal(t, []int{3, 1}, []int{layer.Before[0].ID, layer.Before[1].ID})
	assert.Equal(t, "8x64x112x112", layer.Outputs[0].Shape)
	assert.Equal(t, "filter 3x3, M=100352 N=64 K=576", layer.Parameters)
	assert.True(t, *layer.TensorCores)
	assert.Equal(t, []string{"It reads int8 and writes fp16, so its output takes more bytes."}, layer.Remarks)
	assert.Equal(t, "CaskConvolution", answer.Types[0].Type)
}

func TestPagingReachesEveryLayerOnce(t *testing.T) {
	source := sourceOf(t, fixture.CNN().Convs(35, 0.2))
	for next := 0; next < 60; {
		answer := inspected(t, source, Query{InOrder: true, Offset: next})
		assert.Less(t, page.Size(answer), 12_000)
		for _, layer := range answer.Layers {
			require.Equal(t, next, layer.ID)
			next++
		}
	}
}

func TestGroupsAndGraphs(t *testing.T) {
	engine := fixture.CNN()
	engine.Layers[0].Name = `a"];x\`
	engine.Layers[0].TacticName = "other"
	source := sourceOf(t, engine)
	assert.Equal(t, 24, inspected(t, source, Query{GroupBy: "tactic"}).Groups[0].Count)
	dot := inspected(t, source, Query{ID: new(0), Radius: 1, Graph: true}).Dot
	assert.Contains(t, dot, `0 [label="a\"];x\\\n4.0%"]; 0->1;`)
}

func TestNamesAloneCannotTellPrecisions(t *testing.T) {
	source := Source{Layers: fixture.File(t, fixture.CNN().NamesJSON())}
	for _, query := range []Query{{Precision: "fp32"}, {Type: "CaskConvolution"}} {
		_, err := Inspect(t.Context(), source, query)
		assert.ErrorContains(t, err, "--profilingVerbosity=detailed")
	}
}
