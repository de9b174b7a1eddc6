package mismatch

import (
	"slices"

	"gpudiag/analysis/internal/onnx"
	"gpudiag/analysis/internal/tensors/cause"
	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// maxPeers and maxEarlierSteps bound the tensors that a wrong one is held against, nearest first.
	maxPeers, maxEarlierSteps = 2048, 64
	// maxInputs is how far back an operation's input is looked for. A normalisation that is taken apart has some eight nodes.
	maxInputs = 8
	// nodeInputsListed keeps a large Concat from filling the answer.
	nodeInputsListed = 6
)

// The stages that follow from a tensor's place.
const (
	inputsStage         = "inputs_preprocessing"
	weightsStage        = "weight_mapping"
	graphStage          = "graph"
	postprocessingStage = "postprocessing"
)

// preprocessingOps are what a model does to its input before its first layer.
var preprocessingOps = []string{"Sub", "Div", "Mul", "Add", "Cast", "Transpose", "Resize", "Pad", "Identity"}

// caseOf gathers what the hypotheses need to know around a boundary.
func (c *comparison) caseOf(b *boundary) cause.Case {
	found := cause.Case{Pair: b.Pair, Stats: &b.stats, Noise: min(b.noise(), grossError), Inputs: c.inputsOf(b)}
	found.Coarsest = min(coarsestRoundoff(c.boundaries), tensor.BFloat16.Roundoff())
	found.Hidden = c.hiddenBefore(b)
	if !found.Hidden {
		found.Op = c.opOf(b)
	}
	for _, k := range c.reference.keys {
		other := cause.Other{Name: k.name, Step: k.step, Tensor: c.reference.tensors[k]}
		peer := c.byKey[k]
		switch {
		case k == b.key:
		case k.name == b.name && k.step < b.step:
			found.Earlier = append(found.Earlier, other)
		case k.name == b.name && peer != nil && !peer.stats.Identical() && peer.stats.MaxError == b.stats.MaxError:
			found.Repeats++
		case k.step == b.step && other.Tensor.Shape.Count() == b.Candidate.Shape.Count():
			other.Before = peer != nil && peer.position < b.position
			if peer != nil && !other.Before {
				other.Wrong = peer.stats.Broken() || peer.stats.RelativeL2() > grossError
				other.Candidate = peer.Candidate
			}
			other.Before = other.Before || slices.ContainsFunc(found.Inputs, func(in cause.Other) bool { return in.Name == k.name })
			found.Peers = append(found.Peers, other)
		}
	}
	slices.SortFunc(found.Earlier, func(a, b cause.Other) int { return b.Step - a.Step })
	found.Earlier = found.Earlier[:min(len(found.Earlier), maxEarlierSteps)]
	if len(found.Peers) > maxPeers { // an exchange leaves both tensors wrong
		found.Peers = slices.DeleteFunc(found.Peers, func(peer cause.Other) bool { return !peer.Wrong })
		found.Peers = found.Peers[:min(len(found.Peers), maxPeers)]
	}
	return found
}

// inputsOf lists the nearest tensors of the reference that a boundary is, or may be, computed from. The candidate need not have them.
func (c *comparison) inputsOf(b *boundary) (inputs []cause.Other) {
	add := func(name string) {
		if t := c.reference.tensors[key{name, b.step}]; t != nil && len(inputs) < maxInputs {
			inputs = append(inputs, cause.Other{Name: name, Step: b.step, Tensor: t})
		}
	}
	if name, known := c.graphNames[b.name]; known {
		c.graph.Upstream(name, func(above string) bool {
			add(c.referenceNames[above])
			return len(inputs) < maxInputs
		})
		return inputs
	}
	if c.answer.Order == referenceOrder {
		for _, name := range slices.Backward(c.reference.names[:slices.Index(c.reference.names, b.name)]) {
			add(name)
		}
		return inputs
	}
	for _, parent := range c.parents(b) {
		add(parent.name)
	}
	return inputs
}

// undumpedBefore lists the model's tensors between a boundary and the nearest boundaries above it, nearest first.
// The model's inputs are left out: no node is hidden behind them.
func (c *comparison) undumpedBefore(b *boundary) (names []string) {
	if name, known := c.graphNames[b.name]; known {
		c.graph.Upstream(name, func(above string) bool {
			hidden := c.boundaryAt(above, b.step) == nil && c.graph.NodeOf(above) != nil
			if hidden {
				names = append(names, above)
			}
			return hidden
		})
	}
	return names
}

// hiddenBefore reports whether a fault that first shows at a boundary may lie in tensors that were not compared.
func (c *comparison) hiddenBefore(b *boundary) bool {
	return c.fewDumped() || len(c.undumpedBefore(b)) > 0
}

func (c *comparison) nodeOf(b *boundary) *onnx.Node {
	if name, known := c.graphNames[b.name]; known {
		return c.graph.NodeOf(name)
	}
	return nil
}

func (c *comparison) describeNode(b *boundary) *Node {
	node := c.nodeOf(b)
	if node == nil {
		return nil
	}
	described := &Node{Name: shortName(node.Name), Op: shortName(node.Op)}
	for _, name := range node.Inputs[:min(len(node.Inputs), nodeInputsListed)] {
		status := "constant"
		if in := c.boundaryAt(name, b.step); in != nil {
			status = in.status()
		} else if c.graph.Dynamic[name] {
			status = "not_dumped"
		}
		described.Inputs = append(described.Inputs, NodeInput{shortName(name), status})
	}
	return described
}

// stageOf places a cause. It is empty where nothing but a guess could.
func (c *comparison) stageOf(l *lead) string {
	name, known := c.graphNames[l.name]
	rearranged := slices.Contains([]string{"layout_permutation", "channel_order"}, l.finding.ID)
	rescaled := slices.Contains([]string{"scale", "offset", "affine_per_channel"}, l.finding.ID)
	switch node := c.nodeOf(l.boundary); {
	case l.finding.Stage != "":
		return l.finding.Stage
	case known && node == nil && l.step > c.boundaries[0].step: // an input that was right at first is state
		return cause.Runtime
	case known && node == nil, known && (rearranged || rescaled) && c.isPreprocessed(name):
		return inputsStage
	case !rearranged && !rescaled && l.finding.ID != cause.Unknown && l.finding.ID != "shape":
		return graphStage
	case !known:
		return ""
	case rearranged && slices.Contains(c.graph.Outputs, name):
		return postprocessingStage
	case len(c.undumpedBefore(l.boundary)) > 0:
		return ""
	case rescaled && slices.ContainsFunc(node.Inputs, func(in string) bool { return !c.graph.Dynamic[in] }):
		return weightsStage
	}
	return graphStage
}

// isPreprocessed reports whether only a few simple operations lie between the model's inputs and a tensor.
func (c *comparison) isPreprocessed(name string) bool {
	simple := slices.Contains(preprocessingOps, c.graph.NodeOf(name).Op)
	c.graph.Upstream(name, func(above string) bool {
		node := c.graph.NodeOf(above)
		simple = simple && (node == nil || slices.Contains(preprocessingOps, node.Op))
		return simple
	})
	return simple
}
