package trtdata

import (
	"slices"
	"strings"
)

// maxWriters bounds the links of one input. An elided concatenation has a writer for each slice.
const maxWriters = 64

// A tensorKey names a tensor where names recur: in each engine of a file, and scratch names in each region.
type tensorKey struct{ subgraph, region, name string }

func (l *Layer) keyOf(tensor Tensor) tensorKey {
	key := tensorKey{subgraph: l.Subgraph, name: tensor.Name}
	if strings.HasPrefix(tensor.Name, "__my") {
		key.region = l.region()
	}
	return key
}

// link joins each input to its earlier writers. Layers are in execution order, so no link points forward.
func (e *Engine) link() {
	isPort := e.portNames()
	writers := make(map[tensorKey][]*Layer, len(e.Layers))
	isConstant := make([]bool, len(e.Layers))
	for _, layer := range e.Layers {
		reads := make(map[string]bool, len(layer.Inputs))
		readsComputed := false
		for i := range layer.Inputs {
			input := &layer.Inputs[i]
			reads[input.Name] = true
			input.Computed = isPort[withoutOptProfile(input.Name)]
			for _, writer := range writers[layer.keyOf(*input)] {
				input.Computed = input.Computed || !isConstant[writer.ID]
				writer.addReader(layer)
				input.hasWriter = true
			}
			readsComputed = readsComputed || input.Computed
		}
		// Without ports, nothing tells a network's input from a weight.
		readsOnlyConstants := len(layer.Before) > 0 && len(isPort) > 0 && !readsComputed
		isConstant[layer.ID] = layer.Type == "Constant" || readsOnlyConstants

		for _, output := range layer.Outputs {
			key := layer.keyOf(output)
			earlier := writers[key]
			switch {
			case reads[output.Name], key.region != "": // updated in place, or scratch space used again
				earlier = nil
			case len(earlier) == maxWriters:
				earlier = earlier[1:]
			}
			writers[key] = append(earlier, layer)
		}
	}
}

// addReader links two layers once. Readers come in order, so only the last can be a repeat.
func (l *Layer) addReader(reader *Layer) {
	if len(l.After) > 0 && l.After[len(l.After)-1] == reader {
		return
	}
	l.After = append(l.After, reader)
	reader.Before = append(reader.Before, l)
}

func (e *Engine) portNames() map[string]bool {
	names := make(map[string]bool, len(e.Ports))
	for _, port := range e.Ports {
		names[port.Name] = true
	}
	return names
}

// A LateWrite is an input that only a later layer writes.
type LateWrite struct {
	Reader, Writer *Layer
	Tensor         string
}

// LateWrites lists the inputs that break execution order, and says whether they close a cycle.
// Compiler kernels are left out: they list weights as inputs, and may run in a loop.
func (e *Engine) LateWrites() (late []LateWrite, cyclic bool) {
	unwritten := e.unwrittenInputs()
	if len(unwritten) == 0 {
		return nil, false
	}
	firstWriter := make(map[tensorKey]*Layer, len(e.Layers))
	for _, layer := range slices.Backward(e.Layers) {
		for _, output := range layer.Outputs {
			firstWriter[layer.keyOf(output)] = layer
		}
	}
	for _, read := range unwritten {
		reader := read.Reader
		read.Writer = firstWriter[reader.keyOf(Tensor{Name: read.Tensor})]
		if read.Writer != nil && read.Writer.ID > reader.ID && read.Writer.OptProfile == reader.OptProfile {
			late = append(late, read)
		}
	}
	return late, len(late) > 0 && !e.canBeOrdered(late)
}

// unwrittenInputs lists, without a Writer, the inputs that neither a port nor an earlier layer provides.
func (e *Engine) unwrittenInputs() (unwritten []LateWrite) {
	isPort := e.portNames()
	for _, layer := range e.Layers {
		for _, input := range layer.Inputs {
			if !input.hasWriter && !isPort[input.Name] && layer.region() == "" {
				unwritten = append(unwritten, LateWrite{Reader: layer, Tensor: input.Name})
			}
		}
	}
	return unwritten
}

// canBeOrdered sorts the graph topologically, with the late writes as further links.
func (e *Engine) canBeOrdered(late []LateWrite) bool {
	waitsFor := make([]int, len(e.Layers))
	lateReaders := map[*Layer][]*Layer{}
	for _, write := range late {
		waitsFor[write.Reader.ID]++
		lateReaders[write.Writer] = append(lateReaders[write.Writer], write.Reader)
	}
	var ordered []*Layer
	for _, layer := range e.Layers {
		waitsFor[layer.ID] += len(layer.Before)
		if waitsFor[layer.ID] == 0 {
			ordered = append(ordered, layer)
		}
	}
	for i := 0; i < len(ordered); i++ {
		for _, reader := range slices.Concat(ordered[i].After, lateReaders[ordered[i]]) {
			waitsFor[reader.ID]--
			if waitsFor[reader.ID] == 0 {
				ordered = append(ordered, reader)
			}
		}
	}
	return len(ordered) == len(e.Layers)
}

// WriterOfFirstInput is nil for a layer that reads a port or nothing.
func (l *Layer) WriterOfFirstInput() *Layer {
	if len(l.Inputs) > 0 && l.Inputs[0].hasWriter {
		return l.Before[0]
	}
	return nil
}

// Neighbours picks a layer's neighbours on one side.
type Neighbours func(*Layer) []*Layer

// Upstream leads towards the inputs.
func Upstream(l *Layer) []*Layer { return l.Before }

// Downstream leads towards the outputs.
func Downstream(l *Layer) []*Layer { return l.After }

// maxWalk bounds a walk, so that walking from every layer stays linear.
const maxWalk = 32

// Walk visits the layers on one side, nearest first, and goes on past those for which visit returns true.
func (l *Layer) Walk(neighbours Neighbours, visit func(layer, from *Layer) (goOn bool)) {
	seen := []*Layer{l}
	for queue := []*Layer{l}; len(queue) > 0; queue = queue[1:] {
		for _, next := range neighbours(queue[0]) {
			if len(seen) > maxWalk {
				return
			}
			if !slices.Contains(seen, next) {
				seen = append(seen, next)
				if visit(next, queue[0]) {
					queue = append(queue, next)
				}
			}
		}
	}
}
