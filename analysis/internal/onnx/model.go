package onnx

import (
	"context"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// maxNodes is several times the largest exported language models.
	maxNodes = 500_000
	// maxNames gives each node four.
	maxNames         = 2 << 20
	maxAllNamesBytes = 256 << 20
	// maxGraphDepth bounds If and Loop bodies within each other.
	maxGraphDepth = 32
)

// The field numbers of ModelProto, GraphProto, NodeProto, AttributeProto and ValueInfoProto.
const (
	modelGraph = 7

	graphNode        = 1
	graphInitializer = 5
	graphInput       = 11
	graphOutput      = 12

	nodeInput     = 1
	nodeOutput    = 2
	nodeName      = 3
	nodeOpType    = 4
	nodeAttribute = 5

	attributeGraph  = 6
	attributeGraphs = 11

	valueName = 1
)

type graphReader struct {
	protoReader
	path string
	// These count what has been read, for the limits.
	nodes, names, nameBytes int
}

// ReadGraph reads the graph of the model in content. Every error has a code.
func ReadGraph(ctx context.Context, path string, content input.Blob) (*Graph, error) {
	var graph *Graph
	err := content.Read(func(source *io.SectionReader) error {
		r := &graphReader{protoReader: protoReader{input.NewCursor(ctx, source)}, path: path}
		for f := range r.fields(source.Size()) {
			if f.number == modelGraph && f.wireType == protowire.BytesType {
				graph = r.graph(f, 0)
			}
		}
		if r.Err == nil && (graph == nil || len(graph.Nodes) == 0) {
			return errors.New("it has no graph with nodes")
		}
		return r.Err
	})
	if err == nil {
		err = graph.link()
	}
	if err != nil {
		return nil, tensor.Damaged(path, err)
	}
	return graph, nil
}

// counted adds a name to the totals, and returns it.
func (r *graphReader) counted(name string) string {
	r.names++
	r.nameBytes += len(name)
	if r.names > maxNames || r.nameBytes > maxAllNamesBytes {
		r.Fail(analysis.Errorf(analysis.TooLarge,
			"%s has more than %d names, or %d MiB of them. Pass a part of the model, or omit model.",
			r.path, maxNames, maxAllNamesBytes>>20))
	}
	return name
}

func (r *graphReader) graph(in field, depth int) *Graph {
	if depth > maxGraphDepth {
		r.Fail(analysis.Errorf(analysis.TooLarge,
			"%s nests graphs more than %d deep. Omit model.", r.path, maxGraphDepth))
	}
	graph := &Graph{}
	weights := map[string]bool{}
	var inputs []string
	for f := range r.fields(in.end) {
		switch f.number {
		case graphNode:
			graph.Nodes = append(graph.Nodes, r.node(f, depth))
		case graphInitializer:
			weights[r.counted(r.nameIn(f, tensorName))] = true
		case graphInput:
			inputs = append(inputs, r.counted(r.nameIn(f, valueName)))
		case graphOutput:
			graph.Outputs = append(graph.Outputs, r.counted(r.nameIn(f, valueName)))
		}
	}
	for _, name := range inputs {
		if !weights[name] { // old exporters list the weights among the inputs
			graph.Inputs = append(graph.Inputs, name)
		}
	}
	return graph
}

func (r *graphReader) node(in field, depth int) Node {
	r.nodes++
	if r.nodes > maxNodes {
		r.Fail(analysis.Errorf(analysis.TooLarge,
			"%s has more than %d nodes. Pass a part of the model, or omit model.", r.path, maxNodes))
	}
	var node Node
	for f := range r.fields(in.end) {
		switch f.number {
		case nodeInput:
			node.Inputs = appendNamed(node.Inputs, r.counted(r.text(f)))
		case nodeOutput:
			node.Outputs = appendNamed(node.Outputs, r.counted(r.text(f)))
		case nodeName:
			node.Name = r.text(f)
		case nodeOpType:
			node.Op = r.text(f)
		case nodeAttribute:
			node.Inputs = append(node.Inputs, r.attributeInputs(f, depth)...)
		}
	}
	r.nameBytes += len(node.Op)
	r.counted(node.Name)
	return node
}

// attributeInputs lists what the bodies in an attribute read from outside.
func (r *graphReader) attributeInputs(in field, depth int) []string {
	var inputs []string
	for f := range r.fields(in.end) {
		if f.number == attributeGraph || f.number == attributeGraphs {
			inputs = append(inputs, r.graph(f, depth+1).outerNames()...)
		}
	}
	return inputs
}

// appendNamed leaves out the empty name of an optional input or output.
func appendNamed(names []string, name string) []string {
	if name == "" {
		return names
	}
	return append(names, name)
}

// outerNames lists what a body reads and does not make.
func (g *Graph) outerNames() (outer []string) {
	known := map[string]bool{}
	for _, name := range g.Inputs {
		known[name] = true
	}
	for _, node := range g.Nodes {
		for _, name := range node.Inputs {
			if !known[name] {
				outer = append(outer, name)
				known[name] = true
			}
		}
		for _, name := range node.Outputs {
			known[name] = true
		}
	}
	return outer
}
