package trt

import (
	"cmp"
	"fmt"
	"strings"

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

// A detail is how much of a layer is given: how many of each of its lists, and how much of its name.
type detail struct{ tensors, nodes, name int }

func detailFor(query Query, matches int) detail {
	switch {
	case query.Brief:
		return detail{nodes: nodesInRow, name: rowName}
	case matches == 1:
		return detail{tensors: 10, nodes: 30, name: 1000}
	}
	return detail{tensors: 4, nodes: 6, name: rowName}
}

func (b *build) layerOf(layer *trtdata.Layer, most detail) Layer {
	full := Layer{LayerRow: b.rowOf(layer, most.nodes), NodesGuessed: layer.NodesFromName && len(layer.Nodes) > 0}
	full.Name = phrase.Abridge(layer.Name, most.name)
	if most.tensors == 0 {
		full.Work = nil
		return full
	}
	if layer.Time != nil {
		full.MedianMs = layer.Time.MedianMs
	}
	if uses, known := layer.UsesTensorCores(); known {
		full.TensorCores = &uses
	}
	tensors := func(all []trtdata.Tensor) (listed []Tensor) {
		for _, tensor := range all[:min(len(all), most.tensors)] {
			listed = append(listed, tensorOf(tensor))
		}
		return listed
	}
	full.Tactic, full.Parameters = phrase.Abridge(cmp.Or(layer.Tactic, layer.TacticID), rowName), parametersOf(layer)
	full.Inputs, full.Outputs = tensors(layer.Inputs), tensors(layer.Outputs)
	full.Before, full.After, full.Remarks = refsTo(layer.Before, most.tensors), refsTo(layer.After, most.tensors), remarksOn(layer)
	if max(len(layer.Inputs), len(layer.Outputs), len(layer.Before), len(layer.After)) > most.tensors {
		full.Remarks = append(full.Remarks, fmt.Sprintf("Its lists are cut: it has %d inputs, %d outputs, %d layers before and %d after. Pass its id with radius 1 for all neighbours.",
			len(layer.Inputs), len(layer.Outputs), len(layer.Before), len(layer.After)))
	}
	return full
}

func parametersOf(layer *trtdata.Layer) string {
	var parts []string
	add := func(applies bool, part string) {
		if applies {
			parts = append(parts, phrase.Shorten(part, maxLabel))
		}
	}
	if conv := layer.Conv; conv != nil {
		add(len(conv.Kernel) > 0, "filter "+trtdata.Shape(conv.Kernel))
		add(len(conv.Stride) > 0, "stride "+trtdata.Shape(conv.Stride))
		add(conv.Groups > 1, fmt.Sprintf("%d groups", conv.Groups))
		add(conv.Sparse, "sparse weights")
	}
	work, known := layer.Work()
	add(known, fmt.Sprintf("M=%.0f N=%.0f K=%.0f", work.M, work.N, work.K))
	add(layer.PointwiseOps > 0, phrase.Count(layer.PointwiseOps, "operation", "operations"))
	add(len(layer.KernelOps()) > 0, "does "+strings.Join(layer.KernelOps(), " "))
	add(layer.Origin != "", "origin "+layer.Origin)
	add(layer.Plugin != "", "plugin "+layer.Plugin)
	add(layer.Subgraph != "", "engine "+layer.Subgraph)
	if layer.Stream != nil && *layer.Stream != 0 {
		add(true, fmt.Sprintf("stream %d", *layer.Stream))
	}
	return strings.Join(parts, ", ")
}

// remarksOn applies the checks on single layers, with no threshold on time.
func remarksOn(layer *trtdata.Layer) (remarks []string) {
	from, to := layer.Conversion()
	switch {
	case layer.Op == trtdata.NoWork:
	case layer.IsQDQ():
		remarks = append(remarks, "It quantises or dequantises on its own.")
	case layer.Op.IsMatrixWork() && from.IsQuantized() && !to.IsQuantized():
		remarks = append(remarks, fmt.Sprintf("It reads %s and writes %s, which is more bytes.", from, to))
	case from != to && (layer.Op == trtdata.Reformat || layer.Type == "Slice"):
		remarks = append(remarks, fmt.Sprintf("It converts %s to %s.", from, to))
	}
	if uses, known := layer.UsesTensorCores(); known && !uses && couldUseTensorCores(layer) {
		remarks = append(remarks, "Its tactic does not use Tensor Cores.")
	}
	if channels, multiple := misalignment(layer); channels > 0 {
		remarks = append(remarks, fmt.Sprintf("Its %d channels are no multiple of %d.", channels, multiple))
	}
	return remarks
}
