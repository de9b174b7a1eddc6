package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// minExposedCopyPct is what a second stream and double buffers have to win to be worth their code.
	minExposedCopyPct = 10
	// overlapsAlreadyPct is the share of the possible overlap above which the program plainly tries.
	overlapsAlreadyPct = 25
)

// noCopyOverlap can win only the shorter of the copies and the kernels: nothing hides a copy ten times as long as the work.
var noCopyOverlap = rule{
	id: "no_copy_overlap", effort: analysis.MediumEffort,
	expectedWhen: "Each kernel needs all of its input, and there is no next batch to fetch meanwhile.",
	check:        checkCopyOverlap,
}

func checkCopyOverlap(k *inspection) *lead {
	if k.pct(k.copy) < minExposedCopyPct {
		return nil
	}
	all := k.timeOf(isLargeTransfer)
	exposed := k.exposedTimeOf(isLargeTransfer)
	hidden := all - exposed
	gainPct := k.pct(min(exposed, k.kernel-hidden))
	overlapPct := percent(hidden, min(all, k.kernel))
	if k.pct(exposed) < minExposedCopyPct || gainPct < worthwhilePct || overlapPct >= overlapsAlreadyPct {
		return nil
	}
	streams := map[uint32]bool{}
	k.eachWork(func(w *work, _ int64) {
		if w.Computes() || isLargeTransfer(w) {
			streams[w.Stream] = true
		}
	})
	action := "Copy the next batch or chunk on a second stream, from pinned memory, while kernels work on this one."
	if len(streams) > 1 {
		action = "There are several streams, yet they take turns. Check that the host memory is pinned, that nothing runs on the default stream, and that the next copy is queued before the host waits."
	}
	return &lead{
		title: fmt.Sprintf("copies (%s of the time) and kernels (%s) take turns when they could overlap", phrase.Percent(k.pct(exposed)), phrase.Percent(k.pct(k.kernel))),
		evidence: []analysis.Evidence{
			phrase.Fact("exposed_host_copies", k.pct(exposed), "%"), phrase.Fact("kernels", k.pct(k.kernel), "%"),
			phrase.Fact("share_of_possible_overlap", overlapPct, "%"), phrase.Fact("streams", len(streams), "stream"),
		},
		action: action, confidence: analysis.Medium, gainPct: gainPct,
	}
}
