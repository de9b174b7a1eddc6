package mismatch

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// cutsSuggested splits the search in four with one more run, and marks few enough tensors to leave most fusions alone.
	cutsSuggested = 3
	// fewTensors is up to how many names a dump without a model is taken to hold only outputs.
	fewTensors = 4
	// maxCommandName keeps the commands inside the answer. A name in a command cannot be shortened.
	maxCommandName = 300

	markingWarning = "Marking a tensor as an output stops TensorRT from fusing across it, which can hide a fusion bug or change a layer's precision. If the mismatch goes away then, suspect the fusion there."
)

// suggestMoreTensors gives the commands that narrow down an origin with undumped tensors before it.
func (c *comparison) suggestMoreTensors(origin *boundary) {
	switch undumped := c.undumpedBefore(origin); {
	case len(undumped) > 0:
		cuts := c.cutsIn(undumped)
		if len(cuts) == 0 {
			return
		}
		c.suggestDumps(fmt.Sprintf("To narrow down the %s before %s", phrase.Count(len(undumped), "undumped tensor", "undumped tensors"), shortName(origin.name)), c.Model, append(cuts, c.graphNames[origin.name]))
	case c.fewDumped():
		c.suggest("Only a few tensors were dumped, so the fault may be anywhere before the origin. Pass model (the ONNX file) to get the few tensors that halve the search.")
		c.suggestDumps("Or, if memory allows, dump every tensor", "MODEL.onnx", []string{"mark", "all"})
	default:
		return
	}
	c.warn(markingWarning)
}

// fewDumped reports whether, with no model to tell, the dumps seem to hold only outputs.
func (c *comparison) fewDumped() bool {
	return c.graph == nil && min(len(c.reference.names), len(c.candidate.names)) <= fewTensors
}

func (c *comparison) suggestDumps(purpose, model string, outputs []string) {
	if strings.HasPrefix(model, "-") {
		model = "./" + model
	}
	run := func(words ...string) string {
		return phrase.ShellLine(slices.Concat([]string{"polygraphy", "run", model}, words, outputs)...)
	}
	c.suggest(purpose + ", first the reference (add --load-inputs with the failing input, or it is random): " +
		run("--onnxrt", "--save-inputs", "inputs.json", "--save-outputs", "reference.json", "--onnx-outputs"))
	c.suggest("Then the candidate, adding the failing build's precision flags, and call bisect_mismatch on the two files: " +
		run("--trt", "--load-inputs", "inputs.json", "--save-outputs", "candidate.json", "--trt-outputs"))
}

// cutsIn picks tensors at even distances through a region. Near each place it takes the one that the fewest others pass by,
// such as a residual stream and not one branch of it.
func (c *comparison) cutsIn(region []string) (cuts []string) {
	region = slices.SortedFunc(slices.Values(region), func(a, b string) int { return c.graph.Producer[a] - c.graph.Producer[b] })
	place := make(map[string]int, len(region))
	for i, name := range region {
		place[name] = i
	}
	// passing[i] counts the edges that start before tensor i and end after it, as a running sum.
	passing := make([]int, len(region)+1)
	for i, name := range region {
		for _, in := range c.graph.NodeOf(name).Inputs {
			if from, inside := place[in]; inside {
				passing[from+1]++
				passing[i]--
			}
		}
	}
	for i := 1; i < len(passing); i++ {
		passing[i] += passing[i-1]
	}
	count := min(cutsSuggested, len(region))
	for k := range count {
		from := k * len(region) / count
		to := (k + 1) * len(region) / count
		centre := (k + 1) * len(region) / (count + 1)
		best := -1
		for i := from; i < to; i++ {
			// A name that starts with a dash would be read as an option, and shapes are not worth a cut.
			if name := region[i]; strings.HasPrefix(name, "-") || len(name) > maxCommandName || c.graph.NodeOf(name).Op == "Shape" {
				continue
			}
			if best < 0 || passing[i] < passing[best] || (passing[i] == passing[best] && max(i-centre, centre-i) < max(best-centre, centre-best)) {
				best = i
			}
		}
		if best >= 0 {
			cuts = append(cuts, region[best])
		}
	}
	return cuts
}
