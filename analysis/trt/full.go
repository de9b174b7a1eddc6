package trt

import (
	"cmp"
	"context"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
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

// AnalyzeInFull is Analyze without the limits on an answer's size.
func AnalyzeInFull(ctx context.Context, source Source) (Full, error) {
	b, table, err := source.choose(ctx)
	if err == nil {
		err = b.readConfig(ctx, source)
	}
	if err != nil {
		return Full{}, err
	}
	r := b.review()
	full := Full{Analysis: b.describe(source, r), Layers: make([]LinkedLayer, len(b.layers))}
	full.Label = b.label
	table.addTo(&full.Analysis, source)
	for _, found := range r.leads {
		full.Findings = append(full.Findings, found.finding())
	}
	for i, layer := range b.layers {
		full.Layers[i] = b.linked(layer)
	}
	return full, nil
}

func (b *build) linked(layer *trtdata.Layer) LinkedLayer {
	row := LinkedLayer{LayerRow: b.rowOf(layer, nodesInRow), Tactic: phrase.Abridge(cmp.Or(layer.Tactic, layer.TacticID), rowName)}
	row.Name = phrase.Abridge(layer.Name, fullName)
	if len(layer.Outputs) > 0 {
		row.Output = phrase.Shorten(trtdata.Shape(layer.Outputs[0].Dims), shortName)
	}
	for _, writer := range layer.Before {
		row.Before = append(row.Before, writer.ID)
	}
	return row
}
