package timeline

import (
	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// bottleneckPct is the share at which idle time, copies or communication decide the class even if kernels have
	// more. Removing that much gives 1.5x, which tuning kernels seldom does.
	bottleneckPct = 100.0 / 3
	// clearKernelPct and clearBottleneckPct give high confidence.
	clearKernelPct     = 80
	clearBottleneckPct = 60
	// clearCauseFactor is how many times the next cause of idle time the largest has to be, for high confidence.
	clearCauseFactor = 2
	// minExplainedPct is what known causes need to give a tentative class beside more idle time of unknown cause.
	minExplainedPct = 25
	// In a window with less time and fewer launches than these, first-call costs decide everything.
	briefWindow = millisecond
	fewLaunches = 10
)

// A verdict is the class of one GPU's window.
type verdict struct {
	class      analysis.Class
	limiter    string
	confidence analysis.Confidence
	// mainCause is the cause of idle time that decided the class, if one did.
	mainCause idleCause
	// isOneOff is set if a gap or two hold most of that cause's time.
	isOneOff bool
	// reason says why the class is unknown, as a clause.
	reason string
	// advice says what to do about an unknown or weak class.
	advice string
}

var classByCause = map[idleCause]analysis.Class{
	launchCause:     analysis.Launch,
	syncCause:       analysis.Sync,
	allocationCause: analysis.Host,
	hostCause:       analysis.Host,
}

func unknownVerdict(reason, advice string) verdict {
	return verdict{class: analysis.Unknown, confidence: analysis.Low, reason: reason, advice: advice}
}

func (v verdict) blamesIdleTime() bool {
	return v.class == analysis.Launch || v.class == analysis.Sync || v.class == analysis.Host
}

// isKernelBound is also true where sampled metrics have said more.
func (v verdict) isKernelBound() bool {
	switch v.class {
	case analysis.Kernel, analysis.Compute, analysis.Memory, analysis.Balanced:
		return true
	default:
		return false
	}
}

func (a *deviceAnalysis) classify() verdict {
	if a.totalNS() == 0 {
		return unknownVerdict("the window has only setup and profiler overhead", longerRunAdvice)
	}
	largestOtherNS := max(a.idleNS, a.copyNS, a.communicationNS)
	var v verdict
	switch {
	case a.kernelNS >= largestOtherNS && a.pct(largestOtherNS) < bottleneckPct:
		v = a.kernelVerdict()
	case a.isBrief() && a.mayBeStartUp():
		return unknownVerdict("the capture is too short to show a steady state", longerRunAdvice)
	default:
		v = a.nonKernelVerdict(a.idle.ns)
	}
	v.confidence = a.limitedConfidence(v)
	return v
}

func (a *deviceAnalysis) isBrief() bool { return a.totalNS() < briefWindow }

// mayBeStartUp reports whether the window has too few launches to show a loop, and nobody chose it.
func (a *deviceAnalysis) mayBeStartUp() bool {
	return a.launchCount < fewLaunches && !a.window.isChosen()
}

func (a *deviceAnalysis) limitedConfidence(v verdict) analysis.Confidence {
	switch {
	case a.isBrief():
		return analysis.Low
	case isOverHalf(a.excludedNS(), a.window.Length()):
		return analysis.Low
	case a.trace.Thinned && !v.isKernelBound(): // removed events look like idle time
		return analysis.Low
	case v.confidence != analysis.High || !v.blamesIdleTime():
		return v.confidence
	case a.mayBeStartUp():
		return analysis.Medium
	case v.mainCause == hostCause && a.idle.isHostWorkBrief(): // it may be launch overhead
		return analysis.Medium
	}
	return analysis.High
}

func (a *deviceAnalysis) kernelVerdict() verdict {
	if v, ok := a.metrics.verdict(); ok {
		return v
	}
	isClear := a.pct(a.kernelNS) >= clearKernelPct && isUnderHalf(a.graphOnlyNS, a.kernelNS)
	return verdict{class: analysis.Kernel, confidence: phrase.HighIf(isClear)}
}

// nonKernelVerdict names the largest of communication, copies and the idle time that it is given.
func (a *deviceAnalysis) nonKernelVerdict(idle [causeCount]int64) verdict {
	// Both are the class host.
	idle[hostCause] += idle[allocationCause]
	idle[allocationCause] = 0

	var idleNS, runnerUpNS int64
	largest := launchCause
	for _, cause := range countedCauses {
		idleNS += idle[cause]
		switch {
		case idle[cause] > idle[largest]:
			runnerUpNS = idle[largest]
			largest = cause
		case cause != largest && idle[cause] > runnerUpNS:
			runnerUpNS = idle[cause]
		}
	}

	bottleneckNS := max(idleNS, a.copyNS, a.communicationNS)
	isClear := a.pct(bottleneckNS) >= clearBottleneckPct
	switch {
	case bottleneckNS == a.communicationNS:
		return verdict{class: analysis.Communication, confidence: phrase.HighIf(isClear)}
	case bottleneckNS == a.copyNS:
		return verdict{class: analysis.Transfer, confidence: phrase.HighIf(isClear)}
	case largest == dependencyCause || largest == unknownCause:
		return a.unexplainedVerdict(largest)
	}
	return a.idleVerdict(largest, isClear && idle[largest] >= clearCauseFactor*runnerUpNS)
}

func (a *deviceAnalysis) idleVerdict(cause idleCause, isClear bool) verdict {
	if cause == hostCause && a.idle.ns[allocationCause] > a.idle.ns[hostCause] {
		cause = allocationCause
	}
	v := verdict{
		class:      classByCause[cause],
		confidence: phrase.HighIf(isClear),
		mainCause:  cause,
		isOneOff:   a.idle.isOneOff(cause),
	}
	if v.isOneOff {
		v.confidence = analysis.Low
	}
	return v
}

// unexplainedNS is the idle time that the host's calls do not account for.
func (a *deviceAnalysis) unexplainedNS() int64 {
	return a.idle.ns[dependencyCause] + a.idle.ns[unknownCause]
}

// unexplainedVerdict goes by the rest of the window, if enough of it has a known cause.
func (a *deviceAnalysis) unexplainedVerdict(largest idleCause) verdict {
	explainedNS := max(a.idleNS-a.unexplainedNS(), a.copyNS, a.communicationNS)
	if a.pct(explainedNS) >= minExplainedPct {
		explained := a.idle.ns
		explained[dependencyCause] = 0
		explained[unknownCause] = 0
		v := a.nonKernelVerdict(explained)
		v.confidence = analysis.Low
		return v
	}
	if largest == unknownCause {
		return unknownVerdict("the GPU is often idle, and the file lacks the API calls to explain it",
			captureAdvice(a.trace))
	}
	v := unknownVerdict(
		"the GPU is idle with work queued or the host waiting, so it is blocked on something outside its trace",
		"Check for a dependency on another GPU (pass device), another process on this GPU (see nvidia-smi), "+
			"or a host function in the stream.")
	v.mainCause = dependencyCause
	return v
}
