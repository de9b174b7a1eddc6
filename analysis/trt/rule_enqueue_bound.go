package trt

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// enqueueLine is trtexec's own. The compute time includes the gaps in which the GPU waits for the next launch, so the two come out nearly equal.
	enqueueLine = 0.8
	// slowestLaunchMs is several times what a launch costs on a slow host.
	slowestLaunchMs = 0.2
	// boundWorthPct puts a limit on whole inferences first: faster layers win nothing until it is lifted.
	boundWorthPct = 100
)

var enqueueBound = rule{
	id: "enqueue_bound", effort: analysis.LowEffort, check: checkEnqueue,
	measured: func(b *build) bool {
		return b.timing != nil && b.timing.Enqueue != nil && !b.streamsCouldHide(enqueueLine, b.timing.Enqueue)
	},
}

func checkEnqueue(b *build) *lead {
	enqueue := b.timing.Enqueue.Median
	compute := b.timing.Compute.Median
	if enqueue <= enqueueLine*compute {
		return nil
	}
	found := &lead{
		title:      fmt.Sprintf("enqueueing an inference takes %s, against %s of GPU compute", ms(enqueue), ms(compute)),
		evidence:   []analysis.Evidence{phrase.Fact("enqueue_median", enqueue, "ms"), phrase.Fact("gpu_compute_median", compute, "ms")},
		hypothesis: "The GPU waits for the host's launches. An enqueue that itself waits for the GPU (data-dependent shapes, a plugin that synchronises) looks the same.",
		action:     "Replay the inference as a CUDA graph, or use a larger batch. To see what a graph gains: " + b.measure(way{cudaGraph: true, transfers: b.measuredCopies()}),
		confidence: analysis.High, worthPct: boundWorthPct + enqueue/(enqueue+compute),
	}
	switch {
	case b.profilerInflatesTiming():
		found.hypothesis = "The profiler's waits alone can cause this, as it ran in the timed run."
		found.confidence = analysis.Low
		found.action = "Measure again without the profiler: " + b.measure(way{cudaGraph: b.setup.CUDAGraph == trtdata.On, transfers: b.measuredCopies()})
	case b.usesDLA():
		found.hypothesis = "The host hands each subgraph to the DLA and waits for it, which CUDA graphs do not remove."
		found.confidence = analysis.Medium
		found.action = "Reduce the hand-overs: replace the nodes that the DLA lacks, so that its subgraphs merge, and compare with a build without --useDLACore."
	case len(b.working) > 0 && len(regions(b)) == 0 && enqueue/float64(len(b.working)) > slowestLaunchMs:
		found.hypothesis = "That is too long for launching these layers, so the enqueue probably waits for the GPU, which a CUDA graph cannot capture."
		found.confidence = analysis.Low
		found.action = "See with profile_nsys on trtexec whether the GPU ever idles. If it does, remove the data-dependent shape (NonZero, NMS) or plugin that synchronises; if not, tune the layers."
	case b.setup.CUDAGraph == trtdata.On:
		found.hypothesis = "CUDA graphs were on. Either the capture failed, as it does for an engine that synchronises, or the engine is shorter than one launch."
		found.confidence = analysis.Medium
		found.action = "Look for a warning about graph capture in the log, and remove the loop, data-dependent shape or plugin behind it. Otherwise use a larger batch."
	}
	return found
}

// streamsCouldHide reports whether parts of an inference are under their line only because several streams stretch the compute time:
// against the interval at which inferences finish, they are over it.
func (b *build) streamsCouldHide(line float64, parts ...*trtdata.Spread) bool {
	slowest := 0.0
	limit := line * b.timing.Compute.Median
	for _, part := range parts {
		if part != nil {
			slowest = max(slowest, part.Median)
		}
	}
	perMs := float64(b.setup.Streams) / b.timing.Compute.Median // the most inferences that can finish in a millisecond
	if qps := b.timing.ThroughputQPS; qps != nil {
		perMs = *qps / 1000
	}
	return b.setup.Streams > 1 && slowest < limit && slowest*perMs > line
}
