package timeline

import (
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	// minLostPct is above the odd launch that fails, or whose kernel falls at a capture's edge.
	minLostPct = 10
	// notableLostPct is worth a warning, if it is more than a few launches.
	notableLostPct = 2
	// mostLostPct leaves nothing to judge idle time by.
	mostLostPct = 50
)

// lostKernels counts the launches without a kernel, if they are too many for any verdict.
func (k *inspection) lostKernels(lost int, lostPct float64) int {
	// With no kernel at all, it does not matter where the launches lie: the window is only that of the copies.
	if !k.traceHas((*work).Computes) {
		return k.countCalls(tracedata.Launch) + k.countCalls(tracedata.GraphLaunch)
	}
	if lostPct >= mostLostPct && !k.timeIsInKernels() {
		return lost
	}
	return 0
}

// lostWork words smaller losses, and reports whether they can have decided the class.
func (k *inspection) lostWork(lost int, lostPct float64) (warning string, matters bool) {
	if lostPct >= minLostPct || (lostPct >= notableLostPct && lost >= fewLaunches) {
		return "The capture lacks the kernels of " + phrase.Count(lost, "launch", "launches") + ", so the GPU was busier than it looks.", lostPct >= minLostPct
	}
	if !k.traceHas(func(w *work) bool { return !w.Computes() && w.Kind != tracedata.Memset }) && k.countCalls(tracedata.BlockingCopy) >= minBlockingCalls {
		return "The capture has calls that copy and no copies, so some of the idle time is copying.", true
	}
	if lost, lostPct := k.lostLaunches(spans{k.trace.Extent}); lostPct >= minLostPct && lost >= fewLaunches {
		return "Outside the window, the capture lacks the kernels of " + phrase.Count(lost, "launch", "launches") + ". The run did more than it shows.", false
	}
	return "", false
}

func (k *inspection) traceHas(passes func(*work) bool) bool {
	return slices.ContainsFunc(k.trace.Devices, func(device *tracedata.Device) bool {
		for i := range device.Work {
			if passes(&device.Work[i]) {
				return true
			}
		}
		return false
	})
}

func (k *inspection) countCalls(role tracedata.Role) (count int) {
	for _, thread := range k.trace.Threads {
		for i := range thread.Calls {
			if thread.Calls[i].Role == role {
				count++
			}
		}
	}
	return count
}

// lostLaunches counts launch calls in a window whose work is not in the trace. Graph launches get a share of their own,
// since one of them stands for many kernels.
func (k *inspection) lostLaunches(window spans) (lost int, lostPct float64) {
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
		eachCall([]*tracedata.Thread{{Calls: calls}}, window, func(call *tracedata.Call, _ int64) {
			if call.Role == tracedata.Launch || call.Role == tracedata.GraphLaunch {
				made[call.Role-tracedata.Launch]++
				if !call.Linked {
					missing[call.Role-tracedata.Launch]++
				}
			}
		})
	}
	// Work that has no call may be what those calls launched, in a file without correlation ids.
	for i := range k.gpu.Work {
		if w := &k.gpu.Work[i]; w.Thread < 0 && w.Computes() && window.Touches(w.Span) {
			missing[0], missing[1] = max(missing[0]-1, 0), max(missing[1]-1, 0)
		}
	}
	return missing[0] + missing[1], max(percent(missing[0], made[0]), percent(missing[1], made[1]))
}
