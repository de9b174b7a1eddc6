package trt

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// tinyMs is about what a launch costs. The profiler gives a kernel that does nothing 3 to 7 us.
	tinyMs                    = 0.01
	minTinyLayers, minTinyPct = 20, 20
	// tinyWinnable is small, since the profiler itself causes much of their time.
	tinyWinnable = 0.15
)

var tinyKernels = rule{id: "tiny_kernels", effort: analysis.LowEffort, measured: hasTimes, check: checkTinyKernels, layers: tinyLayers}

func tinyLayers(b *build) []*trtdata.Layer {
	return b.where(func(layer *trtdata.Layer) bool { return b.isTimed() && msOf(layer) < tinyMs })
}

func checkTinyKernels(b *build) *lead {
	found := b.leadOn(tinyLayers(b), minTinyPct, tinyWinnable)
	if found == nil || len(found.concerned) < minTinyLayers {
		return nil
	}
	found.title = b.sharePhrase(found.concerned, "", fmt.Sprintf("layers of under %g us each", tinyMs*1000))
	found.hypothesis = "Much of their time is the cost of a launch, and of the profiler's own events, so their real share is smaller."
	found.action = "Use a larger batch, which spreads that cost over more work."
	found.concerned = nil
	if b.setup.CUDAGraph != trtdata.On {
		found.action = "Run the engine as a CUDA graph, or use a larger batch. To see what a graph gains: " + b.measure(way{cudaGraph: true})
	}
	return found
}
