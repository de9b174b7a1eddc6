package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// minBlockingCalls: every program waits once or twice, for its result.
const minBlockingCalls = 3

// blockingSync goes by the GPU's idle time around the waits. Their own length says nothing: the GPU works meanwhile.
var blockingSync = rule{
	id: "blocking_sync", effort: analysis.MediumEffort,
	expectedWhen: "The host needs each result to go on, or the waits are there for timing or debugging (CUDA_LAUNCH_BLOCKING).",
	check:        checkRoundTrips,
}

func checkRoundTrips(k *inspection) *lead {
	idlePct := k.idlePct(synchronising)
	if idlePct < worthwhilePct {
		return nil
	}
	waits := 0
	copies := 0
	eachCall(k.feeders(), k.window.spans, func(call *tracedata.Call, _ int64) {
		if call.Role == tracedata.Wait {
			waits++
		}
		if call.Role == tracedata.BlockingCopy {
			copies++
		}
	})
	if waits+copies < minBlockingCalls {
		return nil
	}
	action := "Remove the waits from the loop: a stream keeps its own order, and events order streams. Wait once, where the host needs the result."
	if 2*copies >= waits {
		action = "Keep the values on the GPU, or read them back every N iterations (in PyTorch: .item(), .cpu(), printing or branching on a tensor). Copy what remains asynchronously, with pinned memory."
	}
	return &lead{
		title:    fmt.Sprintf("%d blocking calls drain the GPU, which idles %s of the time until it is refilled%s", waits+copies, phrase.Percent(idlePct), k.place(synchronising)),
		evidence: []analysis.Evidence{phrase.Fact("idle_around_blocking_calls", idlePct, "%"), phrase.Fact("synchronising_calls", waits, "call"), phrase.Fact("blocking_copies", copies, "copy")},
		action:   action, confidence: phrase.HighIf(idlePct >= 2*worthwhilePct), gainPct: idlePct,
	}
}
