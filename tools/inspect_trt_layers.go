package tools

import (
	"context"

	"gpudiag/analysis/trt"
)

type inspectTRTLayersArgs struct {
	trtPairArgs
	Pattern   string `json:"pattern,omitempty" jsonschema_description:"A regular expression on the layer's name, in any case."`
	Node      string `json:"node,omitempty" jsonschema_description:"A regular expression on its ONNX nodes: finds the layers that a node became."`
	Type      string `json:"type,omitempty" jsonschema_description:"A LayerType, such as Reformat or kgen, or an operation, such as convolution, gemm, attention, pointwise or opaque."`
	Precision string `json:"precision,omitempty" jsonschema_description:"The type that the layer computes in, such as fp32, fp16 or int8."`
	Finding   string `json:"finding,omitempty" jsonschema_description:"The id of one of analyze_trt's findings: lists all its layers."`
	ID        *int   `json:"id,omitempty" jsonschema:"minimum=0" jsonschema_description:"One layer, by its position in the file (from 0)."`
	Radius    int    `json:"radius,omitempty" jsonschema:"minimum=0" jsonschema_description:"With id: also the layers within this many links of it."`
	Sort      string `json:"sort,omitempty" jsonschema:"enum=time,enum=order,default=time" jsonschema_description:"time lists the slowest first, and order as they run."`
	GroupBy   string `json:"group_by,omitempty" jsonschema:"enum=type,enum=operation,enum=precision,enum=tactic,enum=origin" jsonschema_description:"Add the matching layers up by type, operation, precision, tactic or reformat origin, and do not list them."`
	Brief     bool   `json:"brief,omitempty" jsonschema_description:"Leave out tensors, tactics and neighbours, so that more layers fit."`
	Graph     bool   `json:"graph,omitempty" jsonschema_description:"Also give the listed layers as a Graphviz graph."`
	Limit     int    `json:"limit,omitempty" jsonschema:"minimum=1,default=20" jsonschema_description:"How many layers to list, if the answer has room."`
	Offset    int    `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many matching layers to skip."`
	trtReadingArgs
}

var inspectTRTLayers = declare(about{
	name:  "inspect_trt_layers",
	title: "Look at the layers of a TensorRT engine",
	description: "List the layers of a TensorRT engine that match a name, ONNX node, type, precision or finding, " +
		"slowest first. Each comes with its tensors, tactic, neighbours, arithmetic and source ONNX nodes, " +
		"and its type is explained. Use it after analyze_trt, to see which layers stayed in FP32, " +
		"what a reformat stands between, or what became of a node.",
	effects:    readsFiles,
	positional: "layers",
	example:    "layers.json --profile profile.json --precision fp32",
}, func(ctx context.Context, args inspectTRTLayersArgs) (trt.Inspection, error) {
	source := trt.Source{
		Layers:              args.Layers,
		Profile:             args.Profile,
		Version:             args.TRTVersion,
		OptimizationProfile: args.OptimizationProfile,
	}
	return trt.Inspect(ctx, source, trt.Query{
		Pattern:   args.Pattern,
		Node:      args.Node,
		Type:      args.Type,
		Precision: args.Precision,
		Finding:   args.Finding,
		ID:        args.ID,
		Radius:    args.Radius,
		InOrder:   args.Sort == "order",
		GroupBy:   args.GroupBy,
		Brief:     args.Brief,
		Graph:     args.Graph,
		Offset:    args.Offset,
		Limit:     args.Limit,
	})
})
