package onnx

import "errors"

// link puts the nodes into execution order, which edited models do not always keep, and finds what depends on the inputs.
func (g *Graph) link() error {
	g.indexProducers()
	sorted := make([]Node, 0, len(g.Nodes))
	const unseen, entered, placed = 0, 1, 2
	state := make([]uint8, len(g.Nodes))
	inputsSeen := make([]int, len(g.Nodes))
	for root := range g.Nodes {
		for stack := []int{root}; len(stack) > 0 && state[root] != placed; {
			current := stack[len(stack)-1]
			state[current] = entered
			node := g.Nodes[current]
			if inputsSeen[current] == len(node.Inputs) {
				sorted = append(sorted, node)
				state[current] = placed
				stack = stack[:len(stack)-1]
				continue
			}
			producer, made := g.Producer[node.Inputs[inputsSeen[current]]]
			inputsSeen[current]++
			if made && state[producer] == entered {
				return errors.New("its graph has a cycle")
			}
			if made && state[producer] == unseen {
				stack = append(stack, producer)
			}
		}
	}
	g.Nodes = sorted
	g.indexProducers()
	g.markDynamic()
	return nil
}

func (g *Graph) indexProducers() {
	g.Producer = make(map[string]int, len(g.Nodes))
	for i, node := range g.Nodes {
		for _, name := range node.Outputs {
			g.Producer[name] = i
		}
	}
}

func (g *Graph) markDynamic() {
	g.Dynamic = make(map[string]bool, len(g.Nodes))
	for _, name := range g.Inputs {
		g.Dynamic[name] = true
	}
	for _, node := range g.Nodes {
		dynamic := false
		for _, name := range node.Inputs {
			dynamic = dynamic || g.Dynamic[name]
		}
		for _, name := range node.Outputs {
			g.Dynamic[name] = dynamic
		}
	}
}

// Tensors lists the inputs and then every node's outputs, in execution order.
func (g *Graph) Tensors() []string {
	names := append([]string(nil), g.Inputs...)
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

// Upstream visits each dynamic tensor that name is computed from, nearest first. It goes on past one only if visit says so.
func (g *Graph) Upstream(name string, visit func(string) bool) {
	seen := map[string]bool{name: true}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		node := g.NodeOf(queue[0])
		if node == nil {
			continue
		}
		for _, input := range node.Inputs {
			if !seen[input] && g.Dynamic[input] {
				seen[input] = true
				if visit(input) {
					queue = append(queue, input)
				}
			}
		}
	}
}
