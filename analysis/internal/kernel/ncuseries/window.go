package ncuseries

import (
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// passSpread is how much longer than its timed pass a launch may plausibly run in another.
const passSpread = 1.25

// smCounters are 0 whenever no kernel runs. DRAM and L2 are not: ncu restores memory just before each pass.
var smCounters = []string{"sm__cycles_active", "tpc__warps_active", "sm__warps_active", "smsp__warps_active", "sm__inst_executed_realtime", "sm__throughput", "l1tex__data_pipe_lsu_wavefronts", "l1tex__throughput"}

// A window holds the samples of one pass that belong to the launch. Both ends count.
type window struct{ from, to uint64 }

func (w window) holds(at uint64) bool { return at >= w.from && at <= w.to }

func (r *Recording) windowOf(pass int) window {
	if _, known := r.windows[pass]; !known {
		r.windows[pass] = r.findWindow(pass)
	}
	return r.windows[pass]
}

func (r *Recording) findWindow(pass int) window {
	members := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return r.passOf[name] != pass })
	guide := find(members, smCounters)
	followsSMs := guide != ""
	if !followsSMs {
		guide = find(members, []string{"dram__throughput", "dramc__throughput", "lts__throughput", ""})
	}
	samples := r.samples(guide)
	interval := intervalOf(samples)

	// From ncu 2024.3 on, the report says when the launch ran. A sample is stamped at the end of its interval.
	starts := r.samples(fmt.Sprint("profiler__timestamp_workload_start_", pass))
	ends := r.samples(fmt.Sprint("profiler__timestamp_workload_end_", pass))
	if len(starts) > 0 && len(ends) > 0 {
		stamped := window{from: starts[0].at + 1, to: ends[len(ends)-1].at + uint64(interval) - 1}
		// The stamps include the launch's fixed cost, whose idle samples would pass for a tail.
		if active, found := activePart(within(stamped, samples)); found && followsSMs {
			return active
		}
		return stamped
	}

	samples = within(r.ownTurns(pass), samples)
	active, found := activePart(samples)
	if found && (!r.durationNS.Known || (followsSMs && float64(active.to-active.from) <= r.durationNS.Value*passSpread+interval)) {
		return active
	}
	return busiestStretch(samples, r.durationNS)
}

func within(w window, samples []sample) []sample {
	return slices.DeleteFunc(samples, func(s sample) bool { return !w.holds(s.at) })
}

// activePart runs from the first sample above 0 to the last.
func activePart(samples []sample) (active window, found bool) {
	for _, s := range samples {
		if s.value > 0 && !found {
			active.from = s.at
			found = true
		}
		if s.value > 0 {
			active.to = s.at
		}
	}
	return active, found
}

// ownTurns runs from when the GPU first switched to the profiled context until it last switched away.
func (r *Recording) ownTurns(pass int) window {
	switches := r.samples(fmt.Sprint("profiler__pmsampler_ctxsw_", pass))
	own := window{to: math.MaxUint64}
	for _, change := range switches {
		switch toUs := change.value > 0; {
		case toUs && own.from == 0:
			own = window{from: change.at, to: math.MaxUint64}
		case toUs:
			own.to = math.MaxUint64
		default:
			own.to = min(own.to, change.at)
			r.SharedGPU = true
		}
	}
	return own
}

// busiestStretch is the stretch of the launch's length with the largest sum: the last of equals, since the sampler stops soon after the launch.
func busiestStretch(samples []sample, durationNS ncudata.Number) window {
	best := window{from: 1}
	most := -1.0
	start := 0
	sum := 0.0
	for end, s := range samples {
		for sum += s.value; durationNS.Known && start < end && float64(s.at-samples[start].at) >= durationNS.Value; start++ {
			sum -= samples[start].value
		}
		if sum >= most {
			best = window{from: samples[start].at, to: s.at}
			most = sum
		}
	}
	return best
}
