package onnx

import "slices"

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

// Tensors lists the inputs and then every node's outputs, in execution order.
func (g *Graph) Tensors() []string {
	names := slices.Clone(g.Inputs)
	for _, node := range g.Nodes {
		names = append(names, node.Outputs...)
	}
	return names
}

// NodeOf is the node that makes a tensor, or nil for an input, a weight or an unknown name.
func (g *Graph) NodeOf(name string) *Node {
	if i, made := g.Producer[name]; made {
		return &g.Nodes[i]
	}
	return nil
}

// Upstream visits each dynamic tensor that name is computed from, nearest first.
// It goes on past one only if visit says so.
func (g *Graph) Upstream(name string, visit func(string) bool) {
	seen := map[string]bool{name: true}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		node := g.NodeOf(queue[0])
		if node == nil {
			continue
		}
		for _, input := range node.Inputs {
			if seen[input] || !g.Dynamic[input] {
				continue
			}
			seen[input] = true
			if visit(input) {
				queue = append(queue, input)
			}
		}
	}
}
