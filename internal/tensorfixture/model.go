package tensorfixture

import "google.golang.org/protobuf/encoding/protowire"

// Node is an ONNX node with one output. An input that nothing makes is a weight.
type Node struct {
	Op, Output string
	Inputs     []string
	// Body is the graph of an If or a Loop.
	Body *Graph
}

// Graph is an ONNX graph.
type Graph struct {
	Inputs, Outputs []string
	Nodes           []Node
	// WeightBytes is the size of one initializer, named weights.
	WeightBytes int
}

func field(message []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
}

// Model is the graph as an ONNX file.
func (g Graph) Model() []byte { return field([]byte{0x08, 0x09}, 7, g.encode()) }

func (g Graph) encode() (graph []byte) {
	for _, n := range g.Nodes {
		var node []byte
		for _, input := range n.Inputs {
			node = field(node, 1, []byte(input))
		}
		node = field(field(field(node, 2, []byte(n.Output)), 3, []byte(n.Output+"_node")), 4, []byte(n.Op))
		if n.Body != nil {
			node = field(node, 5, field(nil, 6, n.Body.encode()))
		}
		graph = field(graph, 1, node)
	}
	graph = field(graph, 5, field(field(nil, 8, []byte("weights")), 9, make([]byte, g.WeightBytes)))
	for _, name := range g.Inputs {
		graph = field(graph, 11, field(nil, 1, []byte(name)))
	}
	for _, name := range g.Outputs {
		graph = field(graph, 12, field(nil, 1, []byte(name)))
	}
	return graph
}
