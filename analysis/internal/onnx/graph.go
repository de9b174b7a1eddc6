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
	// maxNodes is several times the largest exported language models, and maxNames gives each four.
	maxNodes                   = 500_000
	maxNames, maxAllNamesBytes = 2 << 20, 256 << 20
	// maxGraphDepth bounds If and Loop bodies within each other.
	maxGraphDepth = 32
)

// The field numbers of ModelProto, GraphProto, NodeProto, AttributeProto and ValueInfoProto.
const (
	modelGraph                                                 = 7
	graphNode, graphInitializer, graphInput, graphOutput       = 1, 5, 11, 12
	nodeInput, nodeOutput, nodeName, nodeOpType, nodeAttribute = 1, 2, 3, 4, 5
	attributeGraph, attributeGraphs, valueName                 = 6, 11, 1
)

// Node is one operation.
type Node struct {
	Name, Op string
	// Inputs includes what the bodies of an If, Loop or Scan read from outside.
	Inputs, Outputs []string
}

// Graph is a model without its weights.
type Graph struct {
	// Nodes are in execution order: the file's own, where that is valid.
	Nodes           []Node
	Inputs, Outputs []string
	// Producer gives the index of the node that makes a tensor.
	Producer map[string]int
	// Dynamic holds the tensors that depend on the graph's inputs. All others are weights and constants.
	Dynamic map[string]bool
}

type graphReader struct {
	message
	path                    string
	nodes, names, nameBytes int
}

// ReadGraph reads the graph of the model in content. Every error has a code.
func ReadGraph(ctx context.Context, path string, content input.Blob) (*Graph, error) {
	var graph *Graph
	err := content.Read(func(source *io.SectionReader) error {
		r := &graphReader{message: message{input.NewCursor(ctx, source)}, path: path}
		for f := range r.fields(source.Size()) {
			if f.number == modelGraph && f.kind == protowire.BytesType {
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

func (r *graphReader) counted(name string) string {
	r.names = r.names + 1
	r.nameBytes = r.nameBytes + len(name)
	if r.names > maxNames || r.nameBytes > maxAllNamesBytes {
		r.Fail(analysis.Errorf(analysis.TooLarge, "%s has more than %d names, or %d MiB of them. Pass a part of the model, or leave model out.", r.path, maxNames, maxAllNamesBytes>>20))
	}
	return name
}

func (r *graphReader) graph(in field, depth int) *Graph {
	if depth > maxGraphDepth {
		r.Fail(analysis.Errorf(analysis.TooLarge, "%s nests graphs more than %d deep. Leave model out.", r.path, maxGraphDepth))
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

func (r *graphReader) node(in field, depth int) (node Node) {
	r.nodes++
	if r.nodes > maxNodes {
		r.Fail(analysis.Errorf(analysis.TooLarge, "%s has more than %d nodes. Pass a part of the model, or leave model out.", r.path, maxNodes))
	}
	r.counted("")
	for f := range r.fields(in.end) {
		switch f.number {
		case nodeInput:
			node.Inputs = appendNamed(node.Inputs, r.counted(r.text(f)))
		case nodeOutput:
			node.Outputs = appendNamed(node.Outputs, r.counted(r.text(f)))
		case nodeName:
			node.Name = r.text(f)
			r.nameBytes += len(node.Name)
		case nodeOpType:
			node.Op = r.text(f)
			r.nameBytes += len(node.Op)
		case nodeAttribute:
			for attribute := range r.fields(f.end) {
				if attribute.number == attributeGraph || attribute.number == attributeGraphs {
					node.Inputs = append(node.Inputs, r.graph(attribute, depth+1).outerNames()...)
				}
			}
		}
	}
	return node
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
