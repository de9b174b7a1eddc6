package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// takeTurnsPct is the share of the window that other GPUs fill of this one's idle time when one job passes among them.
const takeTurnsPct = 25

// weighDoubts lowers the verdict where the trace shows that idle time may not be what it seems, and says why.
func (k *inspection) weighDoubts() (warnings []string) {
	blamesIdleTime := k.blamesIdleTime()
	lost, lostPct := k.lostLaunches(k.window.spans)
	if lost := k.lostKernels(lost, lostPct); lost > 0 {
		k.overrule(unknown("the capture lacks the kernels of "+phrase.Count(lost, "launch", "launches"), captureAdvice(k.trace)))
		return []string{"The capture is incomplete, so what looks like idle time may be kernels that were not traced."}
	}
	if warning, inWindow := k.lostWork(lost, lostPct); warning != "" {
		warnings = append(warnings, warning)
		if inWindow && blamesIdleTime {
			k.confidence = analysis.Low
		}
	}
	if anyPct, ok := k.takesTurns(); ok {
		warnings = append(warnings, fmt.Sprintf("The GPUs take turns: one or another is busy %s of the time. If they share one job, pipeline it; this one's idle time is not the host's fault.", phrase.Percent(anyPct)))
		if blamesIdleTime {
			k.overrule(unknown("this GPU idles while others work", "Judge each GPU's own phase with device and range. To keep all of them busy, split the batch and pipeline it, or give each GPU a thread or process of its own."))
		}
	}
	if warning, step := k.otherPhase(); warning != "" {
		warnings = append(warnings, warning)
		k.remedy = step
	}
	return warnings
}

// overrule also covers the other GPUs whose class rests on idle time, since the doubt is about the whole file.
func (k *inspection) overrule(v verdict) {
	for _, r := range k.all {
		if r == k.reading || r.blamesIdleTime() {
			r.verdict = v
		}
	}
}

func (k *inspection) takesTurns() (anyPct float64, ok bool) {
	if len(k.all) == 1 || k.collectiveCount > 0 || k.pct(k.idle) < takeTurnsPct {
		return 0, false
	}
	var all []span
	for _, r := range k.all {
		all = append(all, r.gpu.busy...)
	}
	own := k.total() - k.idle
	anyBusy := tracedata.Union(all).Shared(k.window.spans)
	var sum float64
	for _, r := range k.all {
		sum += float64(r.total() - r.idle)
	}
	return percent(anyBusy, k.window.Length()), percent(anyBusy-own, k.window.Length()) >= takeTurnsPct && areAlike(sum, float64(anyBusy))
}
