package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	// dominantPct is the share of the window at which doubling one kernel's speed wins 15%.
	dominantPct = 30
	// tuningGain ranks the finding among the others. Only ncu can estimate it.
	tuningGain = 1.0 / 3
)

var dominantKernel = rule{
	id: "dominant_kernel", effort: analysis.MediumEffort,
	expectedWhen: "A library GEMM or attention kernel, which may be near the hardware's limit already.",
	check:        checkTopKernel,
}

func checkTopKernel(k *inspection) *lead {
	top, ok := k.topKernel()
	if !ok || top.ns < float64(top.count)*tinyKernel {
		return nil // a tiny kernel is all fixed cost, however often it runs
	}
	sharePct := k.pct(k.timeOf(func(w *work) bool { return w.Kind == tracedata.Kernel && w.Name == top.name }))
	if sharePct < dominantPct {
		return nil
	}
	return &lead{
		title:      fmt.Sprintf("one kernel runs %s of the time: %s", phrase.Percent(sharePct), phrase.Shorten(kernelName(k.trace, top.name), maxShownName)),
		evidence:   []analysis.Evidence{phrase.Fact("window_share", sharePct, "%"), phrase.Fact("launches", top.count, "launch"), phrase.Fact("mean_duration", top.meanUS(), "us")},
		action:     "Profile it as next_steps says, to learn what limits it and how much there is to win.",
		confidence: analysis.High, gainPct: sharePct * tuningGain, isGuess: true,
	}
}

// topKernel passes over collectives, whose time is mostly waiting and which can hang under ncu.
func (k *inspection) topKernel() (tally, bool) {
	for _, kernel := range k.kernels {
		if !kernel.collective {
			return kernel, true
		}
	}
	return tally{}, false
}
