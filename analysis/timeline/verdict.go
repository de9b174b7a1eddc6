package timeline

import (
	"cmp"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// rivalPct is the share at which waiting, copying or communicating is the verdict even if kernels have more:
	// removing it then makes the run half as fast again, which tuning kernels seldom does.
	rivalPct = 100.0 / 3
	// clearKernelPct and clearRivalPct leave no doubt.
	clearKernelPct = 80
	clearRivalPct  = 60
	// clearLead is how many times the next cause of idle time the first has to be for its name to be beyond doubt.
	clearLead = 2
	// explainedPct is what a known cause needs to give a tentative class beside more idle time of unknown cause.
	explainedPct = 25
	// In a window with less time and fewer launches than this, first-call costs decide everything.
	briefWindow = millisecond
	fewLaunches = 10
)

// A verdict is a reading's class.
type verdict struct {
	class      analysis.Class
	limiter    string
	confidence analysis.Confidence
	// why is the main cause of idle time, if that decided the class; and oneOff is set if a gap or two hold most of it.
	why    cause
	oneOff bool
	// doubt says why the class is unknown, as a clause; and remedy says what to do about that, or about a weak class.
	doubt, remedy string
}

func unknown(doubt, remedy string) verdict {
	return verdict{class: analysis.Unknown, confidence: analysis.Low, doubt: doubt, remedy: remedy}
}

func (r *reading) judge() verdict {
	isBrief := r.total() < briefWindow
	rival := max(r.idle, r.copy, r.communication)
	var v verdict
	switch {
	case r.total() == 0:
		return unknown("the window holds only set-up and the profiler's own work", longerRun)
	case r.kernel >= rival && r.pct(rival) < rivalPct:
		v = r.byMetrics(verdict{class: analysis.Kernel, confidence: phrase.HighIf(r.pct(r.kernel) >= clearKernelPct && 2*r.hiddenNS < r.kernel)})
	case isBrief && r.launchCount < fewLaunches && !r.window.isChosen():
		return unknown("the capture is too short to have a steady state", longerRun)
	default:
		v = r.byRival(r.causes.idle)
	}
	// What a few launches show of the host may be start-up and checks. Work in brief stretches may be launching.
	if v.confidence == analysis.High && v.blamesIdleTime() && ((r.launchCount < fewLaunches && !r.window.isChosen()) || (v.why == otherWork && r.causes.isBrief())) {
		v.confidence = analysis.Medium
	}
	if isBrief || 2*r.total() < r.window.Length() || (r.trace.Thinned && !v.timeIsInKernels()) {
		v.confidence = analysis.Low
	}
	return v
}

// byRival names the largest of communication, copies and that idle time.
func (r *reading) byRival(idle [causeCount]int64) verdict {
	idle[otherWork], idle[allocating] = idle[otherWork]+idle[allocating], 0 // both are the class host
	first := launching
	second := int64(0)
	all := idle[launching]
	for why := synchronising; why < settingUp; why++ {
		all = all + idle[why]
		second = max(second, min(idle[why], idle[first]))
		if idle[why] > idle[first] {
			first = why
		}
	}
	rival := max(all, r.copy, r.communication)
	v := verdict{confidence: phrase.HighIf(r.pct(rival) >= clearRivalPct)}
	switch {
	case rival == r.communication:
		v.class = analysis.Communication
	case rival == r.copy:
		v.class = analysis.Transfer
	case first == dependency || first == unexplained:
		return r.despiteUnexplained(first)
	default:
		v.why = first
		if first == otherWork && r.causes.idle[allocating] > r.causes.idle[otherWork] {
			v.why = allocating
		}
		v.class = idleClasses[v.why]
		v.confidence = phrase.HighIf(v.confidence == analysis.High && idle[first] >= clearLead*second)
		v.oneOff = r.causes.isOneOff(v.why)
		if v.oneOff {
			v.confidence = analysis.Low
		}
	}
	return v
}

var idleClasses = map[cause]analysis.Class{launching: analysis.Launch, synchronising: analysis.Sync, allocating: analysis.Host, otherWork: analysis.Host}

// despiteUnexplained judges the rest of the window, if enough of it has a known cause.
func (r *reading) despiteUnexplained(why cause) verdict {
	idle := r.causes.idle
	known := r.idle - idle[dependency] - idle[unexplained]
	idle[dependency], idle[unexplained] = 0, 0
	if r.pct(max(known, r.copy, r.communication)) >= explainedPct {
		v := r.byRival(idle)
		v.confidence = analysis.Low
		return v
	}
	if why == unexplained {
		return unknown("the GPU is often idle, and the file lacks the API calls that would say why", captureAdvice(r.trace))
	}
	v := unknown("the GPU idles while its work is queued or the host waits, so it waits for something that this device's trace does not show",
		"Look for another GPU that it waits on (pass device), another process on this GPU, or a host function in the stream; nvidia-smi lists the processes.")
	v.why = dependency
	return v
}

func (v verdict) blamesIdleTime() bool {
	return v.class == analysis.Launch || v.class == analysis.Sync || v.class == analysis.Host
}

// timeIsInKernels is also true where sampled metrics have said more.
func (v verdict) timeIsInKernels() bool {
	return v.class == analysis.Kernel || v.class == analysis.Compute || v.class == analysis.Memory || v.class == analysis.Balanced
}

func (r *reading) evidence() []analysis.Evidence {
	evidence := []analysis.Evidence{phrase.Fact("window", milliseconds(r.window.Length()), "ms")}
	if r.total() == 0 {
		return evidence
	}
	evidence = append(evidence, phrase.Fact("kernels", r.pct(r.kernel), "%"), phrase.Fact("exposed_communication", r.pct(r.communication), "%"),
		phrase.Fact("copies", r.pct(r.copy), "%"), phrase.Fact("idle", r.pct(r.idle), "%"))
	for _, row := range r.idleRows() {
		evidence = append(evidence, phrase.Fact("idle_for_"+row.Cause, row.SharePct, "%"))
	}
	return append(evidence, cmp.Or(r.metrics, &GPUMetrics{}).evidence()...)
}
