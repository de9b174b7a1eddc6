package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/phrase"
	"gpudiag/analysis/internal/tracedata"
)

const (
	// minLostPct is above the odd launch that fails, or whose kernel falls at a capture's edge.
	minLostPct = 10
	// takeTurnsPct is the share of the window that other GPUs fill of this one's idle time when one job passes among them.
	takeTurnsPct = 25
)

// weighDoubts lowers the verdict where the trace shows that idle time may not be what it seems, and says why.
func (k *inspection) weighDoubts() (warnings []string) {
	blamesIdleTime := k.class == analysis.Launch || k.class == analysis.Sync || k.class == analysis.Host
	switch lost, lostPct := k.lostLaunches(); {
	case lostPct < minLostPct:
	case lostPct >= 50 && !k.timeIsInKernels():
		k.verdict = unknown("the capture lacks the kernels of "+phrase.Count(lost, "launch", "launches"), captureAdvice(k.trace))
		return []string{"The capture is incomplete, so what looks like idle time may be kernels that were not traced."}
	default:
		if warnings = append(warnings, "The capture lacks the kernels of "+phrase.Count(lost, "launch", "launches")+", so the GPU was busier than it looks."); blamesIdleTime {
			k.confidence = analysis.Low
		}
	}
	if anyPct, ok := k.takesTurns(); ok {
		warnings = append(warnings, fmt.Sprintf("The GPUs take turns: one or another is busy %s of the time. If they share one job, pipeline it; this one's idle time is not the host's fault.", phrase.Percent(anyPct)))
		if blamesIdleTime {
			k.verdict = unknown("this GPU idles while others work", "Judge each GPU's own phase with device and range. To keep all of them busy, split the batch and pipeline it, or give each GPU a thread or process of its own.")
		}
	}
	return warnings
}

// lostLaunches counts launch calls in the window whose work is not in the trace. Graph launches get a share of their own,
// since one of them stands for many kernels.
func (k *inspection) lostLaunches() (lost int, lostPct float64) {
	var made, missing [2]int
	for _, thread := range k.trace.Threads {
		// A capture can end while the queue is full, so the calls after a thread's last traced one prove nothing.
		calls := thread.Calls
		for end := len(calls); end > 0; end-- {
			if calls[end-1].Linked {
				calls = calls[:end]
				break
			}
		}
		eachCall([]*tracedata.Thread{{Calls: calls}}, k.window.spans, func(call *tracedata.Call, _ int64) {
			if call.Role == tracedata.Launch || call.Role == tracedata.GraphLaunch {
				if made[call.Role-tracedata.Launch]++; !call.Linked {
					missing[call.Role-tracedata.Launch]++
				}
			}
		})
	}
	// Work that has no call may be what those calls launched, in a file without correlation ids.
	k.eachWork(func(w *work, _ int64) {
		if w.Computes() && w.Thread < 0 {
			missing[0], missing[1] = max(missing[0]-1, 0), max(missing[1]-1, 0)
		}
	})
	return missing[0] + missing[1], max(percent(missing[0], made[0]), percent(missing[1], made[1]))
}

func (k *inspection) takesTurns() (anyPct float64, ok bool) {
	if len(k.all) == 1 || k.collectiveCount > 0 || k.pct(k.idle) < takeTurnsPct {
		return 0, false
	}
	var all []span
	for _, r := range k.all {
		all = append(all, r.gpu.busy...)
	}
	own, anyBusy := k.total()-k.idle, tracedata.Union(all).Shared(k.window.spans)
	var sum float64
	for _, r := range k.all {
		sum += float64(r.total() - r.idle)
	}
	return percent(anyBusy, k.window.Length()), percent(anyBusy-own, k.window.Length()) >= takeTurnsPct && areAlike(sum, float64(anyBusy))
}
