package tensorfixture

import "google.golang.org/protobuf/encoding/protowire"

// The field numbers in onnx.proto.
const (
	modelIRVersion = 1
	modelGraph     = 7

	graphNode        = 1
	graphInitializer = 5
	graphInput       = 11
	graphOutput      = 12

	nodeInput     = 1
	nodeOutput    = 2
	nodeName      = 3
	nodeOpType    = 4
	nodeAttribute = 5

	attributeGraph = 6
	tensorName     = 8
	tensorRawData  = 9
	valueName      = 1
)

const irVersion = 9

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

// Model is the graph as an ONNX file.
func (g Graph) Model() []byte {
	model := protowire.AppendTag(nil, modelIRVersion, protowire.VarintType)
	model = protowire.AppendVarint(model, irVersion)
	return appendField(model, modelGraph, g.encode())
}

func (g Graph) encode() (graph []byte) {
	for _, node := range g.Nodes {
		graph = appendField(graph, graphNode, node.encode())
	}
	weights := appendField(nil, tensorName, []byte("weights"))
	weights = appendField(weights, tensorRawData, make([]byte, g.WeightBytes))
	graph = appendField(graph, graphInitializer, weights)
	for _, name := range g.Inputs {
		graph = appendField(graph, graphInput, appendField(nil, valueName, []byte(name)))
	}
	for _, name := range g.Outputs {
		graph = appendField(graph, graphOutput, appendField(nil, valueName, []byte(name)))
	}
	return graph
}

func (n Node) encode() (node []byte) {
	for _, input := range n.Inputs {
		node = appendField(node, nodeInput, []byte(input))
	}
	node = appendField(node, nodeOutput, []byte(n.Output))
	node = appendField(node, nodeName, []byte(n.Output+"_node"))
	node = appendField(node, nodeOpType, []byte(n.Op))
	if n.Body != nil {
		node = appendField(node, nodeAttribute, appendField(nil, attributeGraph, n.Body.encode()))
	}
	return node
}

func appendField(message []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
}
