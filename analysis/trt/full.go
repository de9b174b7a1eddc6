package trt

import (
	"context"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
	"gpudiag/analysis/internal/input"
)

// fullName holds all but the names of the largest fusions, which list hundreds of nodes.
const fullName = 1000

// Full is an Analysis with every finding, and with every layer in place of the hot ones.
type Full struct {
	Analysis
	// Layers are in execution order.
	Layers []LinkedLayer `json:"layers"`
}

// LinkedLayer is a layer with its place in the graph.
type LinkedLayer struct {
	LayerRow
	Tactic string `json:"tactic,omitempty"`
	// Output is the shape of its first output.
	Output string `json:"output_shape,omitempty"`
	// Before has the ids of the layers that write its inputs.
	Before []int `json:"before,omitempty"`
}

// AnalyzeInFull is the whole answer, of which Analyze gives a page.
func AnalyzeInFull(ctx context.Context, source Source) (Full, error) {
	whole, err := source.analyze(ctx)
	if err != nil {
		return Full{}, err
	}
	b := whole.build
	full := Full{Analysis: whole.answer, Layers: make([]LinkedLayer, len(b.layers))}
	// The caller may sort or extend these, while other calls share the analysis.
	full.Findings = slices.Clone(full.Findings)
	full.Warnings = slices.Clone(full.Warnings)
	full.NextSteps = slices.Clone(full.NextSteps)
	for i, layer := range b.layers {
		full.Layers[i] = b.linked(layer)
	}
	return full, input.Cancelled(ctx)
}

func (b *build) linked(layer *trtdata.Layer) LinkedLayer {
	row := LinkedLayer{LayerRow: b.briefRow(layer), Tactic: tacticOf(layer)}
	row.Name = phrase.Abridge(layer.Name, fullName)
	if len(layer.Outputs) > 0 {
		row.Output = phrase.Shorten(trtdata.Shape(layer.Outputs[0].Dims), shortName)
	}
	for _, writer := range layer.Before {
		row.Before = append(row.Before, writer.ID)
	}
	return row
}
