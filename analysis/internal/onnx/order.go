package onnx

import (
	"errors"
	"slices"
)

type visitState uint8

const (
	unvisited visitState = iota
	inProgress
	done
)

// link puts the nodes into execution order, which edited models do not always keep, and fills in the maps.
func (g *Graph) link() error {
	g.indexProducers()
	sorted, err := g.sortedNodes()
	if err != nil {
		return err
	}
	g.Nodes = sorted
	g.indexProducers()
	g.markDynamic()
	return nil
}

// sortedNodes is a depth-first topological sort, so a valid order stays as it is.
// It has a stack of its own, since a graph may be one chain of maxNodes.
func (g *Graph) sortedNodes() ([]Node, error) {
	sorted := make([]Node, 0, len(g.Nodes))
	state := make([]visitState, len(g.Nodes))
	nextInput := make([]int, len(g.Nodes))
	for root := range g.Nodes {
		if state[root] == done {
			continue
		}
		stack := []int{root}
		for len(stack) > 0 {
			current := stack[len(stack)-1]
			node := g.Nodes[current]
			if nextInput[current] == len(node.Inputs) {
				sorted = append(sorted, node)
				state[current] = done
				stack = stack[:len(stack)-1]
				continue
			}
			state[current] = inProgress
			producer, produced := g.Producer[node.Inputs[nextInput[current]]]
			nextInput[current]++
			switch {
			case !produced:
			case state[producer] == inProgress:
				return nil, errors.New("its graph has a cycle")
			case state[producer] == unvisited:
				stack = append(stack, producer)
			}
		}
	}
	return sorted, nil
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
		dynamic := slices.ContainsFunc(node.Inputs, func(name string) bool { return g.Dynamic[name] })
		for _, name := range node.Outputs {
			g.Dynamic[name] = dynamic
		}
	}
}
