package timeline

import (
	"slices"
	"testing"
	"time"
)

func isCut(got Analysis) bool { return got.Window.Basis == bySteadyState }

func kernelsOf(takes time.Duration) func(r *run) {
	return func(r *run) { compute(r, "k", takes) }
}

func TestThresholdsOfASlowFirstStep(t *testing.T) {
	stepCount := func(x float64) *run {
		return steps(append([]time.Duration{90 * ms}, slices.Repeat([]time.Duration{10 * ms}, int(x)-1)...)...)
	}
	firstStep := func(x float64) *run { return steps(millis(10*x), 10*ms, 10*ms) }
	dropsTheFirst := func(got Analysis) bool { return got.Window.FromMS > 10 }

	checkThresholds(t, []threshold{
		{"steps", stepCount, dropsTheFirst, 2, 3, false},
		{"times the longest other step", firstStep, dropsTheFirst, 1.9, 2.1, false},
	})
}

func TestThresholdsOfAWarmUp(t *testing.T) {
	// warmUp has too many launches before the load for the gap alone to be cut.
	warmUp := func(before int, hostWork, load time.Duration, after int) *run {
		r := loop(before, kernelsOf(10*us))
		r.Work(hostWork)
		r.Call("cuModuleLoad", load)
		return r.Loop(after, kernelsOf(100*us))
	}
	launchesBefore := func(x float64) *run { return warmUp(int(x), 0, 900*ms, 100-int(x)) }
	launchesAfter := func(x float64) *run { return warmUp(5, 0, 900*ms, int(x)) }
	loadOf := func(x float64) *run { return warmUp(20, 0, micros(x), 20) }
	loadShare := func(x float64) *run { return warmUp(20, millis(100-x), millis(x), 20) }
	createsStreams := func(x float64) *run {
		return loop(int(x), func(r *run) {
			r.Loop(10, kernelsOf(ms)).Call("cudaStreamCreate", 2*ms)
			compute(r, "k", ms)
		})
	}
	createsStreamsEarly := func(x float64) *run {
		r := loop(1, kernelsOf(ms))
		r.Loop(2, func(r *run) { r.Call("cudaStreamCreate", 500*us); r.Loop(int(x)/2, kernelsOf(ms)) })
		r.Call("cudaStreamCreate", 500*us)
		return r.Loop(99-int(x), kernelsOf(ms))
	}
	countsSetUp := func(got Analysis) bool { return got.Window.SetUpMS == 0 }

	checkThresholds(t, []threshold{
		{"% of the launches before the load", launchesBefore, isCut, 63, 57, false},
		{"launches after the load", launchesAfter, isCut, 9, 10, false},
		{"us of loading", loadOf, isCut, 950, 1050, false},
		{"% of the warm-up in loading", loadShare, isCut, 48, 52, false},
		{"repeats of a setup call", createsStreams, countsSetUp, 2, 3, false},
		{"% of the work that the repeats span", createsStreamsEarly, countsSetUp, 48, 52, false},
	})
}

func TestThresholdsOfAnIdleEdge(t *testing.T) {
	loopOf := func(x float64) *run { return afterUpload(10*us, 500*ms).Loop(int(x), kernelsOf(ms)) }
	edgeShare := func(x float64) *run { return afterUpload(10*us, millis(x)).Loop(20, kernelsOf(millis(100-x)/20)) }
	busyEdge := func(x float64) *run { return afterUpload(millis(x), millis(100-x)).Loop(20, kernelsOf(ms)) }
	shortGap := func(x float64) *run { return afterUpload(10*us, micros(x)).Loop(10, kernelsOf(200*us)) }
	amongGaps := func(x float64) *run {
		return afterUpload(10*us, millis(2*x)).Loop(20, func(r *run) { compute(r, "k", ms); r.Work(2 * ms) })
	}
	launchesBefore := func(x float64) *run {
		r := loop(int(x), kernelsOf(ms))
		r.Work(500 * ms)
		return r.Loop(100-int(x), kernelsOf(ms))
	}

	checkThresholds(t, []threshold{
		{"launches in the loop", loopOf, isCut, 9, 10, false},
		{"% of the window", edgeShare, isCut, 4.7, 5.3, false},
		{"% of the edge that is busy", busyEdge, isCut, 52, 48, false},
		{"us of the gap", shortGap, isCut, 950, 1050, false},
		{"times the loop's longest gap", amongGaps, isCut, 3.8, 4.2, false},
		{"% of the launches before the gap", launchesBefore, isCut, 11, 9, false},
	})
}
