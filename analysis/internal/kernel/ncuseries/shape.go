package ncuseries

import (
	"cmp"
	"slices"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// Shape names how a launch's activity goes over time.
type Shape string

// The shapes.
const (
	Steady        Shape = "steady"
	LongTail      Shape = "long_tail"
	Sawtooth      Shape = "sawtooth"
	Ramp          Shape = "ramp"
	FlatLow       Shape = "flat_low"
	TooFewSamples Shape = "too_few_samples"
	Unknown       Shape = "unknown"
)

const (
	// MinSamples keeps the two partly filled samples at the ends from passing for a ramp or a tail.
	MinSamples = 10
	// plateauPercentile is a series' working level. A tenth of the samples reach it, so a spike does not move it.
	plateauPercentile = 90
	// minBusyPct is the plateau below which a unit's ups and downs cannot matter.
	minBusyPct = 20
	// flatLowPct is the throughput below which a steady launch counts as flat and low.
	flatLowPct = 30
)

// The counters that shapes are judged on, each under its names across GPUs.
var (
	SMActivity     = []string{"sm__cycles_active"}
	WarpActivity   = []string{"sm__warps_active", "tpc__warps_active_realtime.avg", "smsp__warps_active"}
	SMThroughput   = []string{"sm__throughput", "sm__inst_executed_realtime.avg.pct"}
	TensorActivity = []string{"sm__pipe_tensor_cycles_active_realtime.avg.pct", "sm__pipe_tensor_cycles_active.avg.pct"}
	DRAMThroughput = []string{"dram__throughput", "dramc__throughput", "dram__bytes.avg.pct"}
)

// Reading is a shape with its evidence.
type Reading struct {
	Shape Shape
	// Series is the one that shows it.
	Series Series
	// LowPct is the part of the launch that a tail or ramp takes, or that a sawtooth spends low.
	LowPct float64
	// LostPct is the part of the launch that would go if those stretches ran at the plateau's level.
	LostPct float64
	// SMsStayActive is set for a tail or ramp in throughput alone, which is a phase of the kernel and not an idle GPU.
	SMsStayActive bool
	Teeth         int
}

// Read names the shape. busiestPct is the higher speed-of-light figure,
// since the sampled counters miss some units (FP64, for one).
func (r *Recording) Read(busiestPct ncudata.Number) Reading {
	activity := r.Present(SMActivity, WarpActivity)
	throughput := r.Present(SMThroughput, TensorActivity, DRAMThroughput)
	all := slices.Concat(activity, throughput)
	if len(all) == 0 {
		return Reading{Shape: Unknown}
	}
	if longest := slices.MaxFunc(all, byLength); isTooShort(longest) {
		return Reading{Shape: TooFewSamples, Series: longest}
	}
	activity = slices.DeleteFunc(activity, isTooShort)
	throughput = slices.DeleteFunc(throughput, isTooShort)

	if reading, found := unevenShape(activity, throughput); found {
		return reading
	}
	reading := Reading{Shape: Steady, Series: slices.Concat(activity, throughput)[0]}
	if isFlatLow(throughput, busiestPct) {
		reading.Shape = FlatLow
	}
	return reading
}

// unevenShape looks for a sawtooth, then a tail, then a ramp.
func unevenShape(activity, throughput []Series) (Reading, bool) {
	busy := slices.DeleteFunc(slices.Clone(throughput), func(s Series) bool { return plateauOf(s.Values) < minBusyPct })
	if len(busy) > 0 {
		// Only the busiest unit's pauses cost time: DRAM may well work in bursts beside steadily busy tensor cores.
		if reading, found := findSawtooth(slices.MaxFunc(busy, byMean)); found {
			return reading, true
		}
	}
	if len(activity) == 0 && len(busy) == 0 {
		busy = throughput[:1] // there is nothing else to judge the ends by
	}
	if reading, found := findLowEnd(LongTail, activity, busy); found {
		return reading, true
	}
	return findLowEnd(Ramp, activity, busy)
}

func isFlatLow(throughput []Series, busiestPct ncudata.Number) bool {
	if len(throughput) == 0 {
		return busiestPct.Below(flatLowPct)
	}
	highest := Mean(slices.MaxFunc(throughput, byMean).Values)
	return highest < flatLowPct && !busiestPct.AtLeast(flatLowPct)
}

func plateauOf(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[min(len(sorted)*plateauPercentile/100, len(sorted)-1)]
}

func isTooShort(s Series) bool { return len(s.Values) < MinSamples }

func byLength(a, b Series) int { return cmp.Compare(len(a.Values), len(b.Values)) }

func byMean(a, b Series) int { return cmp.Compare(Mean(a.Values), Mean(b.Values)) }
