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
		Title: fmt.Sprintf("enqueue takes %s vs %s of GPU compute", ms(enqueue), ms(compute)),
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
		result.Hypothesis = "Layers were profiled in the timed run. The profiler's synchronisation can cause this."
		options := trtexecOptions{cudaGraph: graphWasOn, transfers: b.measuredCopies()}
		result.Action = "Measure again without the profiler: " + b.timingCommand(options)
	case b.usesDLA():
		result.Confidence = analysis.Medium
		result.Hypothesis = "The host submits each DLA subgraph and waits for it. CUDA graphs do not remove that wait."
		result.Action = mergeDLAAdvice
		result.Remedy = remedyMergeDLA
	case b.enqueueExceedsLaunchCost():
		result.Confidence = analysis.Low
		result.Hypothesis = "That is too long for launch overhead, so enqueue probably synchronises with the GPU. " +
			"A CUDA graph cannot capture that."
		result.Action = "Run profile_nsys on trtexec to see whether the GPU idles. If it does, remove the " +
			"data-dependent shape (NonZero, NMS) or plugin that synchronises. If not, tune the layers."
	case graphWasOn:
		result.Confidence = analysis.Medium
		result.Hypothesis = "CUDA graphs were on. Either capture failed (it does if the engine synchronises), " +
			"or the engine is shorter than one launch."
		result.Action = "Look for a graph capture warning in the log, and remove the loop, data-dependent " +
			"shape or plugin behind it. Otherwise use a larger batch."
	default:
		result.Confidence = analysis.High
		result.Hypothesis = "The GPU waits for kernel launches. An enqueue that synchronises " +
			"(data-dependent shapes, some plugins) looks the same."
		result.Action = b.cudaGraphAdvice(trtexecOptions{cudaGraph: true, transfers: b.measuredCopies()})
		result.Remedy = remedyCUDAGraph
	}
}

func (b *build) cudaGraphAdvice(options trtexecOptions) string {
	return "Run the engine as a CUDA graph, or use a larger batch. To measure the gain: " + b.timingCommand(options)
}

// enqueueExceedsLaunchCost is false with regions, each of which is an unknown number of launches.
func (b *build) enqueueExceedsLaunchCost() bool {
	if len(b.working) == 0 || len(b.regions()) > 0 {
		return false
	}
	return b.timing.Enqueue.Median/float64(len(b.working)) > maxLaunchMs
}
