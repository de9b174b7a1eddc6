package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	// dominantPct is the share of the window at which doubling one kernel's speed saves 15%.
	dominantPct = 30
	// tuningGain only ranks the finding among the others. An estimate needs ncu.
	tuningGain = 1.0 / 3
)

var dominantKernel = rule{
	ID:           "dominant_kernel",
	Effort:       analysis.MediumEffort,
	ExpectedWhen: "A library GEMM or attention kernel, which may already be near the hardware limit.",
	Applies:      (*diagnosis).hasReliableShares,
	Measured: func(d *diagnosis) bool {
		return d.graphOnlyNS == 0 || isDecided(d.pct(d.topKernelNS()), d.pct(d.graphOnlyNS), dominantPct)
	},
	Check: checkDominantKernel,
	Size:  func(d *diagnosis) (float64, bool) { return d.sizeOf(d.topKernelNS()) },
}

func checkDominantKernel(d *diagnosis) *rules.Result {
	top, ok := d.topKernel()
	if !ok || top.meanNS() < tinyKernel {
		return nil // a tiny kernel is all fixed cost, however often it runs
	}
	sharePct := d.pct(d.topKernelNS())
	if sharePct < dominantPct {
		return nil
	}
	return &rules.Result{
		Title: fmt.Sprintf("one kernel takes %s of the time: %s",
			phrase.Percent(sharePct), shownName(d.trace.kernelName(top.name))),
		Evidence: []analysis.Evidence{
			phrase.Fact("window_share", sharePct, "%"),
			phrase.Fact("launches", top.count, "launch"),
			phrase.Fact("mean_duration", top.meanUS(), "us"),
		},
		Action:     "Profile this kernel (see next_steps) to find its bottleneck and headroom.",
		Confidence: analysis.High,
		GainPct:    sharePct * tuningGain,
	}
}

// topKernel skips collectives, whose time is mostly waiting and which can hang under ncu.
func (d *diagnosis) topKernel() (top nameTotal, ok bool) {
	for _, kernel := range d.kernels {
		if !kernel.isCollective {
			return kernel, true
		}
	}
	return nameTotal{}, false
}

// topKernelNS counts overlapping launches once.
func (d *diagnosis) topKernelNS() int64 {
	top, ok := d.topKernel()
	if !ok {
		return 0
	}
	return d.timeOf(func(w *work) bool { return w.Kind == tracedata.Kernel && w.Name == top.name })
}
