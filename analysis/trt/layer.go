package trt

import (
	"fmt"
	"strings"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// Layer is a layer in full.
type Layer struct {
	LayerRow
	NodesGuessed bool       `json:"onnx_nodes_from_name,omitempty" jsonschema_description:"Set if the file has no metadata, and the nodes were read out of the layer's name."`
	MedianMs     *float64   `json:"median_ms,omitempty"`
	Tactic       string     `json:"tactic,omitempty" jsonschema_description:"Its name, or else its number."`
	TensorCores  *bool      `json:"tensor_cores,omitempty" jsonschema_description:"Absent if the tactic's name does not say."`
	Parameters   string     `json:"parameters,omitempty" jsonschema_description:"Filter, equivalent GEMM, reformat origin, plugin or stream, as they apply."`
	Inputs       []Tensor   `json:"inputs,omitempty"`
	Outputs      []Tensor   `json:"outputs,omitempty"`
	Before       []LayerRef `json:"before,omitempty" jsonschema_description:"The layers that write its inputs."`
	After        []LayerRef `json:"after,omitempty" jsonschema_description:"The layers that read its outputs."`
	Remarks      []string   `json:"remarks,omitempty" jsonschema_description:"What may cost time here, however little."`
}

// layerLimits say how much of a layer is given: how many of each of its lists, and how much of its name.
type layerLimits struct{ tensors, nodes, name int }

func limitsFor(query Query, matches int) layerLimits {
	switch {
	case query.Brief:
		return layerLimits{nodes: nodesInRow, name: rowName}
	case matches == 1:
		return layerLimits{tensors: 10, nodes: 30, name: fullName}
	}
	return layerLimits{tensors: 4, nodes: 6, name: rowName}
}

func (b *build) layerOf(layer *trtdata.Layer, limits layerLimits) Layer {
	full := Layer{LayerRow: b.rowOf(layer, limits.nodes), NodesGuessed: layer.NodesFromName && len(layer.Nodes) > 0}
	full.Name = phrase.Abridge(layer.Name, limits.name)
	if limits.tensors == 0 {
		full.Work = nil
		return full
	}
	if row := b.profileRow(layer); row != nil && row.MedianMs != nil {
		full.MedianMs = new(*row.MedianMs)
	}
	if uses, known := layer.UsesTensorCores(); known {
		full.TensorCores = &uses
	}
	full.Tactic = tacticOf(layer)
	full.Parameters = parametersOf(layer)
	full.Inputs = tensorsOf(layer.Inputs, limits.tensors)
	full.Outputs = tensorsOf(layer.Outputs, limits.tensors)
	full.Before = b.refsTo(layer.Before, limits.tensors)
	full.After = b.refsTo(layer.After, limits.tensors)
	full.Remarks = remarksOn(layer)
	if max(len(layer.Inputs), len(layer.Outputs), len(layer.Before), len(layer.After)) > limits.tensors {
		full.Remarks = append(full.Remarks, fmt.Sprintf(
			"Its lists are truncated: it has %d inputs, %d outputs, %d layers before and %d after. "+
				"Pass its id with radius 1 for all neighbours.",
			len(layer.Inputs), len(layer.Outputs), len(layer.Before), len(layer.After)))
	}
	return full
}

func tensorsOf(tensors []trtdata.Tensor, most int) (listed []Tensor) {
	for _, tensor := range page.First(tensors, most) {
		listed = append(listed, tensorOf(tensor))
	}
	return listed
}

func parametersOf(layer *trtdata.Layer) string {
	var parts []string
	if layer.Conv != nil {
		parts = convolutionParameters(layer.Conv)
	}
	if work, known := layer.Work(); known {
		parts = append(parts, fmt.Sprintf("M=%.0f N=%.0f K=%.0f", work.M, work.N, work.K))
	}
	if layer.PointwiseOps > 0 {
		parts = append(parts, phrase.Count(layer.PointwiseOps, "operation", "operations"))
	}
	for _, named := range []struct{ label, value string }{
		{"ops", strings.Join(layer.KernelOps(), " ")},
		{"origin", layer.Origin},
		{"plugin", layer.Plugin},
		{"engine", layer.Subgraph},
	} {
		if named.value != "" {
			parts = append(parts, named.label+" "+named.value)
		}
	}
	if layer.Stream != nil && *layer.Stream != 0 {
		parts = append(parts, fmt.Sprintf("stream %d", *layer.Stream))
	}
	for i, part := range parts {
		parts[i] = phrase.Shorten(part, maxLabel)
	}
	return strings.Join(parts, ", ")
}

func convolutionParameters(conv *trtdata.Conv) (parts []string) {
	if len(conv.Kernel) > 0 {
		parts = append(parts, "filter "+trtdata.Shape(conv.Kernel))
	}
	if len(conv.Stride) > 0 {
		parts = append(parts, "stride "+trtdata.Shape(conv.Stride))
	}
	if conv.Groups > 1 {
		parts = append(parts, fmt.Sprintf("%d groups", conv.Groups))
	}
	if conv.Sparse {
		parts = append(parts, "sparse weights")
	}
	return parts
}

// remarksOn applies the checks on single layers, with no threshold on time.
func remarksOn(layer *trtdata.Layer) (remarks []string) {
	from, to := layer.Conversion()
	switch {
	case layer.Op == trtdata.NoWork:
	case layer.IsQDQ():
		remarks = append(remarks, "It is an unfused Q/DQ.")
	case layer.Op.IsMatrixWork() && from.IsQuantized() && !to.IsQuantized():
		remarks = append(remarks, fmt.Sprintf("It reads %s and writes %s, so its output takes more bytes.", from, to))
	case from != to && (layer.Op == trtdata.Reformat || layer.Type == "Slice"):
		remarks = append(remarks, fmt.Sprintf("It converts %s to %s.", from, to))
	}
	if missesTensorCores(layer) {
		remarks = append(remarks, "Its tactic does not use Tensor Cores.")
	}
	if channels, multiple := misalignment(layer); channels > 0 {
		remarks = append(remarks, fmt.Sprintf("Its %d channels are not a multiple of %d.", channels, multiple))
	}
	return remarks
}
