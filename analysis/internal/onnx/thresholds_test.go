package onnx

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	fixture "gpudiag/internal/tensorfixture"
)

func codeOf(err error) analysis.Code {
	if err == nil {
		return ""
	}
	return analysis.Coded(err).Code
}

func TestThresholdsOfAModel(t *testing.T) {
	named := func(length int) fixture.Graph {
		return fixture.Graph{Nodes: []fixture.Node{{Op: "Constant", Output: strings.Repeat("x", length)}}}
	}
	for _, test := range []struct {
		name  string
		graph fixture.Graph
		want  analysis.Code
	}{
		{"graphs 32 deep", nested(32), ""},
		{"graphs 33 deep", nested(33), analysis.TooLarge},
		{"a name of 62 KiB", named(62 << 10), ""},
		{"a name of 66 KiB", named(66 << 10), analysis.Malformed},
	} {
		_, err := ReadGraph(t.Context(), "m", input.MemoryBlob(test.graph.Model()))
		assert.Equal(t, test.want, codeOf(err), test.name)
	}
}

func TestThresholdsOfAModelsTotals(t *testing.T) {
	for _, test := range []struct {
		name   string
		before graphReader
		want   analysis.Code
	}{
		{"490,000 nodes", graphReader{nodes: 490_000}, ""},
		{"510,000 nodes", graphReader{nodes: 510_000}, analysis.TooLarge},
		{"2.0 million names", graphReader{names: 2_000_000}, ""},
		{"2.2 million names", graphReader{names: 2_200_000}, analysis.TooLarge},
		{"250 MiB of names", graphReader{nameBytes: 250 << 20}, ""},
		{"260 MiB of names", graphReader{nameBytes: 260 << 20}, analysis.TooLarge},
	} {
		r := test.before
		r.Cursor = input.NewCursor(t.Context(), io.NewSectionReader(bytes.NewReader(nil), 0, 0))
		r.node(field{}, 0)
		assert.Equal(t, test.want, codeOf(r.Err), test.name)
	}
}
