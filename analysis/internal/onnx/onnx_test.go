package onnx

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	fixture "gpudiag/internal/tensorfixture"
)

var body = fixture.Graph{Nodes: []fixture.Node{{Op: "Neg", Output: "inner", Inputs: []string{"h"}}}}

var branching = fixture.Graph{
	Inputs:  []string{"x", "weights"},
	Outputs: []string{"y"},
	Nodes: []fixture.Node{
		{Op: "If", Output: "y", Inputs: []string{"flag"}, Body: &body},
		{Op: "Clip", Output: "h", Inputs: []string{"x", "", "weights"}},
		{Op: "Constant", Output: "flag"},
	},
}

func TestNodesComeInExecutionOrderWithWhatTheirBodiesRead(t *testing.T) {
	graph, err := ReadGraph(t.Context(), "m", input.MemoryBlob(branching.Model()))
	require.NoError(t, err)
	assert.Equal(t, []string{"x", "flag", "h", "y"}, graph.Tensors())
	assert.Equal(t, map[string]bool{"x": true, "flag": false, "h": true, "y": true}, graph.Dynamic)
	assert.Equal(t, []string{"x", "weights"}, graph.NodeOf("h").Inputs)
}

type countingReader struct {
	io.ReaderAt
	read *int
}

func (c countingReader) ReadAt(buffer []byte, offset int64) (int, error) {
	*c.read += len(buffer)
	return c.ReaderAt.ReadAt(buffer, offset)
}

func TestWeightsAreNotRead(t *testing.T) {
	heavy := branching
	read := 0
	heavy.WeightBytes = 8 << 20
	model := input.MemoryBlob(heavy.Model())
	counted := model.Through(model.Size, func(r io.ReaderAt) io.ReaderAt { return countingReader{r, &read} })
	graph, err := ReadGraph(t.Context(), "m", counted)
	require.NoError(t, err)
	assert.Equal(t, []string{"y"}, graph.Outputs)
	assert.Less(t, read, 64<<10)
}

// nested has that many If bodies within each other.
func nested(depth int) fixture.Graph {
	graph := body
	for range depth {
		graph = fixture.Graph{Nodes: []fixture.Node{{Op: "If", Output: "y", Body: new(graph)}}}
	}
	return graph
}

func TestBrokenGraphsAreMalformed(t *testing.T) {
	cycle := fixture.Graph{Nodes: []fixture.Node{
		{Op: "Neg", Output: "a", Inputs: []string{"b"}},
		{Op: "Neg", Output: "b", Inputs: []string{"a"}},
	}}
	for _, model := range [][]byte{cycle.Model(), branching.Model()[:40], []byte("\x08\x09")} {
		_, err := ReadGraph(t.Context(), "m", input.MemoryBlob(model))
		require.Error(t, err)
		assert.Equal(t, analysis.Malformed, analysis.Coded(err).Code, err)
	}
}

func FuzzReadGraph(f *testing.F) {
	tiny, err := os.ReadFile("../../../testdata/tensors/tiny.onnx")
	require.NoError(f, err)
	f.Add(tiny)
	f.Add(branching.Model())
	f.Fuzz(func(t *testing.T, model []byte) {
		graph, err := ReadGraph(t.Context(), "m", input.MemoryBlob(model))
		if err != nil {
			require.NotEqual(t, analysis.Internal, analysis.Coded(err).Code, err)
			return
		}
		for _, name := range graph.Tensors() {
			graph.Upstream(name, func(above string) bool { return assert.NotEqual(t, name, above) })
		}
	})
}
