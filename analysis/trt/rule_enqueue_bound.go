package trt

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// maxEnqueueRatio is trtexec's own threshold, against the compute time.
	// That includes the gaps in which the GPU waits for the next launch, so the two come out nearly equal.
	maxEnqueueRatio = 0.8
	// maxLaunchMs is several times what a launch costs on a slow host.
	maxLaunchMs = 0.2
	// boundGainPct ranks a limit on whole inferences first: faster layers gain nothing until it is lifted.
	boundGainPct = 100
)

var enqueueBound = rule{
	ID:     "enqueue_bound",
	Effort: analysis.LowEffort,
	Measured: func(b *build) bool {
		return b.timing != nil && b.timing.Enqueue != nil && !b.streamsHideEnqueue()
	},
	Check: checkEnqueue,
	Size:  func(b *build) (float64, bool) { return b.timing.Enqueue.Median, true },
}

func checkEnqueue(b *build) *rules.Result {
	enqueue := b.timing.Enqueue.Median
	compute := b.timing.Compute.Median
	if enqueue <= maxEnqueueRatio*compute {
		return nil
	}
	result := &rules.Result{
		Title: fmt.Sprintf("enqueueing an inference takes %s, against %s of GPU compute", ms(enqueue), ms(compute)),
		Evidence: []analysis.Evidence{
			phrase.Fact("enqueue_median", enqueue, "ms"),
			phrase.Fact("gpu_compute_median", compute, "ms"),
		},
		GainPct: boundGainPct + enqueue/(enqueue+compute),
	}
	b.explainEnqueue(result)
	return result
}

func (b *build) explainEnqueue(result *rules.Result) {
	graphWasOn := b.setup.CUDAGraph == trtdata.On
	switch {
	case b.profilerInflatesTiming():
		result.Confidence = analysis.Low
		result.Hypothesis = "The profiler's waits alone can cause this, as it ran in the timed run."
		options := trtexecOptions{cudaGraph: graphWasOn, transfers: b.measuredCopies()}
		result.Action = "Measure again without the profiler: " + b.timingCommand(options)
	case b.usesDLA():
		result.Confidence = analysis.Medium
		result.Hypothesis = "The host hands each subgraph to the DLA and waits for it, which CUDA graphs do not remove."
		result.Action = "Reduce the hand-overs: replace the nodes that the DLA lacks, so that its subgraphs merge, and compare with a build without --useDLACore."
	case b.enqueueExceedsLaunchCost():
		result.Confidence = analysis.Low
		result.Hypothesis = "That is too long for launching these layers, so the enqueue probably waits for the GPU, which a CUDA graph cannot capture."
		result.Action = "See with profile_nsys on trtexec whether the GPU ever idles. If it does, remove the data-dependent shape (NonZero, NMS) or plugin that synchronises; if not, tune the layers."
	case graphWasOn:
		result.Confidence = analysis.Medium
		result.Hypothesis = "CUDA graphs were on. Either the capture failed, as it does for an engine that synchronises, " +
			"or the engine is shorter than one launch."
		result.Action = "Look for a warning about graph capture in the log, and remove the loop, data-dependent " +
			"shape or plugin behind it. Otherwise use a larger batch."
	default:
		result.Confidence = analysis.High
		result.Hypothesis = "The GPU waits for the host's launches. An enqueue that itself waits for the GPU " +
			"(data-dependent shapes, a plugin that synchronises) looks the same."
		result.Action = "Replay the inference as a CUDA graph, or use a larger batch. To see what a graph gains: " + b.timingCommand(trtexecOptions{cudaGraph: true, transfers: b.measuredCopies()})
	}
}

// enqueueExceedsLaunchCost is false with regions, each of which is an unknown number of launches.
func (b *build) enqueueExceedsLaunchCost() bool {
	if len(b.working) == 0 || len(b.regions()) > 0 {
		return false
	}
	return b.timing.Enqueue.Median/float64(len(b.working)) > maxLaunchMs
}
