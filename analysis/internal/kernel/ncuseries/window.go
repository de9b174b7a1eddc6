package ncuseries

import (
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// maxPassStretch is how much longer than its timed pass a launch may plausibly run in another.
const maxPassStretch = 1.25

// smCounters are 0 whenever no kernel runs. DRAM and L2 are not: ncu restores memory just before each pass.
var smCounters = []string{
	"sm__cycles_active", "tpc__warps_active", "sm__warps_active", "smsp__warps_active",
	"sm__inst_executed_realtime", "sm__throughput", "l1tex__data_pipe_lsu_wavefronts", "l1tex__throughput",
}

// otherCounters show the launch in a pass that has none of smCounters. The last matches any.
var otherCounters = []string{"dram__throughput", "dramc__throughput", "lts__throughput", ""}

// A window holds the samples of one pass that belong to the launch. Both ends count.
type window struct{ from, to uint64 }

var emptyWindow = window{from: 1, to: 0}

func (w window) holds(at uint64) bool { return at >= w.from && at <= w.to }

func (r *Recording) windowOf(pass int) window {
	if _, known := r.windows[pass]; !known {
		r.windows[pass] = r.findWindow(pass)
	}
	return r.windows[pass]
}

func (r *Recording) findWindow(pass int) window {
	samples, isSMCounter := r.referenceSamples(pass)
	interval := intervalOf(samples)

	if stamped, found := r.stampedWindow(pass, interval); found {
		// The stamps include the launch's fixed cost, whose idle samples would pass for a tail.
		if active, found := activePart(within(stamped, samples)); found && isSMCounter {
			return active
		}
		return stamped
	}

	samples = within(r.contextWindow(pass), samples)
	active, found := activePart(samples)
	fitsDuration := float64(active.to-active.from) <= r.durationNS.Value*maxPassStretch+interval
	switch {
	case found && !r.durationNS.Known:
		return active
	case found && isSMCounter && fitsDuration:
		return active
	}
	return busiestStretch(samples, r.durationNS)
}

// referenceSamples are those of the pass's counter that shows best when the launch ran.
func (r *Recording) referenceSamples(pass int) (samples []sample, isSMCounter bool) {
	members := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return r.passOf[name] != pass })
	if name := find(members, smCounters); name != "" {
		return r.samples(name), true
	}
	return r.samples(find(members, otherCounters)), false
}

// stampedWindow is when the launch ran, which reports say from ncu 2024.3 on.
// A sample is stamped at the end of its interval.
func (r *Recording) stampedWindow(pass int, interval float64) (window, bool) {
	starts := r.samples(fmt.Sprint("profiler__timestamp_workload_start_", pass))
	ends := r.samples(fmt.Sprint("profiler__timestamp_workload_end_", pass))
	if len(starts) == 0 || len(ends) == 0 {
		return window{}, false
	}
	return window{from: starts[0].at + 1, to: ends[len(ends)-1].at + uint64(interval) - 1}, true
}

func within(w window, samples []sample) []sample {
	return slices.DeleteFunc(samples, func(s sample) bool { return !w.holds(s.at) })
}

// activePart runs from the first sample above 0 to the last.
func activePart(samples []sample) (active window, found bool) {
	for _, s := range samples {
		if s.value == 0 {
			continue
		}
		if !found {
			active.from = s.at
			found = true
		}
		active.to = s.at
	}
	return active, found
}

// contextWindow runs from when the GPU first switched to the profiled context until it last switched away.
func (r *Recording) contextWindow(pass int) window {
	own := window{to: math.MaxUint64}
	for _, change := range r.samples(fmt.Sprint("profiler__pmsampler_ctxsw_", pass)) {
		if isAway := change.value == 0; isAway {
			own.to = min(own.to, change.at)
			r.SharedGPU = true
			continue
		}
		if own.from == 0 {
			own.from = change.at
		}
		own.to = math.MaxUint64
	}
	return own
}

// busiestStretch is the stretch of the launch's length with the largest sum.
// Of equal ones it takes the last, since the sampler stops soon after the launch.
func busiestStretch(samples []sample, durationNS ncudata.Number) window {
	best := emptyWindow
	bestSum := -1.0
	start := 0
	sum := 0.0
	for end, s := range samples {
		sum += s.value
		for durationNS.Known && start < end && float64(s.at-samples[start].at) >= durationNS.Value {
			sum -= samples[start].value
			start++
		}
		if sum >= bestSum {
			best = window{from: samples[start].at, to: s.at}
			bestSum = sum
		}
	}
	return best
}
