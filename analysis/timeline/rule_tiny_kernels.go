package timeline

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	// tinyKernel is about what a launch costs the host, and twice what an empty kernel takes.
	tinyKernel = 5 * microsecond
	// minTinyLaunches keeps a few calls of a test from being a pattern.
	minTinyLaunches = 50
	// minLaunchWaitPct is above the gaps between kernels of 20 us that were queued in time.
	minLaunchWaitPct = 10
	// minLaunchCostPct is for the wait for launches and the tiny kernels' own time together.
	minLaunchCostPct = 15
)

// tinyKernels goes by what the launches cost. Thousands of short kernels beside a few long ones cost nothing.
var tinyKernels = rule{
	id: "tiny_kernels", effort: analysis.MediumEffort,
	expectedWhen: "A test-sized input. A profiler also slows each launch, most of all with stacks or shapes recorded.",
	check:        checkLaunchCost,
}

func checkLaunchCost(k *inspection) *lead {
	if k.launchCount < minTinyLaunches {
		return nil
	}
	waitPct := k.idlePct(launching)
	tinyPct := k.pct(k.timeOf(func(w *work) bool { return w.Computes() && w.Length() < tinyKernel }))
	if waitPct < minLaunchWaitPct && waitPct+tinyPct < minLaunchCostPct {
		return nil
	}
	lengths := make([]int64, 0, k.launchCount)
	inGraphs := 0
	k.eachWork(func(w *work, _ int64) {
		if w.Computes() {
			lengths = append(lengths, w.Length())
			if call := k.trace.CallOf(w); call != nil && call.Role == tracedata.GraphLaunch {
				inGraphs++
			}
		}
	})
	slices.Sort(lengths)
	median := lengths[len(lengths)/2]
	action := `Launch fewer, larger kernels: replay the loop as a CUDA graph (in PyTorch, torch.compile with mode="reduce-overhead"), fuse neighbours, or raise the batch size.`
	if 2*inGraphs > len(lengths) {
		action = "These run in CUDA graphs already. Fuse neighbouring kernels, put several iterations into one graph, or raise the batch size."
	}
	return &lead{
		title: fmt.Sprintf("the work comes in small pieces: %d launches with a median of %s, and the GPU waits for launches %s of the time", len(lengths), duration(median), phrase.Percent(waitPct)),
		evidence: []analysis.Evidence{
			phrase.Fact("launches", len(lengths), "launch"), phrase.Fact("median_duration", float64(median)/microsecond, "us"),
			phrase.Fact("idle_for_launches", waitPct, "%"), phrase.Fact("in_kernels_under_5_us", tinyPct, "%"),
		},
		action: action, confidence: phrase.HighIf(waitPct >= rivalPct), gainPct: waitPct + tinyPct/2, // fusing keeps the work and saves the fixed half
	}
}
