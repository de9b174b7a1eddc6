package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// pinningGain is the share of a pageable copy's time that pinning usually saves, by sparing the pass through a staging buffer.
const pinningGain = 0.5

// pageableCopies leaves small copies to blocking_sync: their time is latency, which pinning does not shorten.
var pageableCopies = rule{
	id: "pageable_copies", effort: analysis.LowEffort,
	expectedWhen: "A buffer that is copied only once, since pinning it costs about as much; or a CPU that shares the GPU's memory (Jetson, Grace).",
	check:        checkPageableCopies,
}

func isLargeTransfer(w *work) bool {
	return w.CrossesBus() && (w.Bytes == 0 || w.Bytes > smallCopyBytes)
}

func checkPageableCopies(k *inspection) *lead {
	isPageable := func(w *work) bool { return w.Memory == tracedata.Pageable && isLargeTransfer(w) }
	copies := k.trafficOf(isPageable)
	if copies.count == 0 {
		return nil
	}
	exposedPct := k.pct(k.exposedTimeOf(isPageable))
	if exposedPct < worthwhilePct {
		return nil
	}
	return &lead{
		title:      fmt.Sprintf("copies to or from pageable memory take %s of the time, with no kernel running", phrase.Percent(exposedPct)),
		evidence:   append([]analysis.Evidence{phrase.Fact("exposed_pageable_copies", exposedPct, "%")}, copies.evidence()...),
		action:     "Pin the host buffers once (cudaMallocHost or cudaHostRegister; in PyTorch, pin_memory=True) and copy with cudaMemcpyAsync (non_blocking=True).",
		confidence: phrase.HighIf(exposedPct >= rivalPct), gainPct: exposedPct * pinningGain,
	}
}

func (t traffic) evidence() []analysis.Evidence {
	evidence := []analysis.Evidence{phrase.Fact("copies", t.count, "copy")}
	if speed := t.gbPerS(); speed != nil {
		evidence = append(evidence, phrase.Fact("moved", t.bytes, "byte"), phrase.Fact("bandwidth", *speed, "GB/s"))
	}
	return evidence
}
