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
	// smoothWidth averages out the jitter of single samples before the ends are judged.
	smoothWidth = 50
	// lowShare of a series' plateau is where an end counts as idle; a last wave that is half full lies below it.
	lowShare = 0.6
	// minEndShare and minEndSamples are more than the usual start and drain take.
	minEndShare, minEndSamples = 0.15, 3
	// minThroughputPct is the peak below which a unit's ups and downs cannot matter.
	minThroughputPct = 20
	// A tooth goes from above toothTop to below toothBottom of the series' peak. Fewer than minTeeth are just phases.
	toothTop, toothBottom, minTeeth = 0.7, 0.35, 3
	// minToothShare of the samples has to lie at each level, so that a few dropouts are no sawtooth.
	minToothShare = 0.2
	// lowThroughputPct is where a steady launch counts as flat and low.
	lowThroughputPct = 30
)

// The counters that shapes are judged on, each under its names across GPUs.
var (
	SMActivity     = []string{"sm__cycles_active"}
	WarpActivity   = []string{"sm__warps_active", "tpc__warps_active_realtime.avg", "smsp__warps_active"}
	SMThroughput   = []string{"sm__throughput", "sm__inst_executed_realtime.avg.pct"}
	TensorActivity = []string{"sm__pipe_tensor_cycles_active_realtime.avg.pct", "sm__pipe_tensor_cycles_active.avg.pct"}
	DRAMThroughput = []string{"dram__throughput", "dramc__throughput", "dram__bytes.avg.pct"}
)

// Reading is a shape with what it rests on.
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

// Read names the shape. busiestPct is the higher speed-of-light figure, since the sampled counters miss some units (FP64, for one).
func (r *Recording) Read(busiestPct ncudata.Number) Reading {
	activity := r.Present(SMActivity, WarpActivity)
	throughput := r.Present(SMThroughput, TensorActivity, DRAMThroughput)
	all := slices.Concat(activity, throughput)
	if len(all) == 0 {
		return Reading{Shape: Unknown}
	}
	tooShort := func(s Series) bool { return len(s.Values) < MinSamples }
	activity, throughput = slices.DeleteFunc(activity, tooShort), slices.DeleteFunc(throughput, tooShort)
	if len(activity)+len(throughput) == 0 {
		return Reading{Shape: TooFewSamples, Series: slices.MaxFunc(all, func(a, b Series) int { return len(a.Values) - len(b.Values) })}
	}
	reading := Reading{Shape: Steady, Series: slices.Concat(activity, throughput)[0]}
	highest := 0.0
	for _, series := range throughput {
		highest = max(highest, Mean(series.Values))
	}
	busy := slices.DeleteFunc(slices.Clone(throughput), func(s Series) bool { return plateauOf(s.Values) < minThroughputPct })
	// Only the busiest unit's pauses cost time: DRAM may well work in bursts beside steadily busy tensor cores.
	if len(busy) > 0 {
		if teeth := sawtoothOf(slices.MaxFunc(busy, func(a, b Series) int { return cmp.Compare(Mean(a.Values), Mean(b.Values)) })); teeth.Shape == Sawtooth {
			return teeth
		}
	}
	if len(activity)+len(busy) == 0 {
		busy = throughput[:1] // there is nothing else to judge the ends by
	}
	for _, shape := range []Shape{LongTail, Ramp} {
		if end, found := lowEnd(shape, activity, busy); found {
			return end
		}
	}
	if known := busiestPct.Known || len(throughput) > 0; known && max(highest, busiestPct.Value) < lowThroughputPct {
		reading.Shape = FlatLow
	}
	return reading
}

// lowEnd finds an end at which SMs or warps are idle, or else at which every busy unit is. One idle unit is only a change of phase.
func lowEnd(shape Shape, activity, busy []Series) (Reading, bool) {
	for _, series := range activity {
		if end := endOf(shape, series); end.Shape == shape {
			return end, true
		}
	}
	if len(busy) == 0 || slices.ContainsFunc(busy, func(s Series) bool { return endOf(shape, s).Shape != shape }) {
		return Reading{}, false
	}
	end := endOf(shape, busy[0])
	end.SMsStayActive = len(activity) > 0
	return end, true
}

func endOf(shape Shape, series Series) Reading {
	values := slices.Clone(Downsample(series.Values, smoothWidth))
	if shape == LongTail {
		slices.Reverse(values)
	}
	plateau := slices.Max(values)
	low := slices.IndexFunc(values, func(value float64) bool { return value >= plateau*lowShare })
	share := float64(low) / float64(len(values))
	if low < minEndSamples || share < minEndShare {
		return Reading{}
	}
	return Reading{Shape: shape, Series: series, LowPct: 100 * share, LostPct: 100 * share * (1 - Mean(values[:low])/plateau)}
}

// plateauOf is the level that a tenth of the samples reach, which a spike does not move.
func plateauOf(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)*9/10]
}

func sawtoothOf(series Series) Reading {
	plateau := plateauOf(series.Values)
	teeth := 0
	highs := 0.0
	lows := 0.0
	isHigh := false
	for _, value := range series.Values {
		switch {
		case value >= plateau*toothTop:
			highs = highs + 1
			isHigh = true
		case value <= plateau*toothBottom:
			lows++
			if isHigh {
				teeth = teeth + 1
				isHigh = false
			}
		}
	}
	count := float64(len(series.Values))
	if teeth < minTeeth || min(highs, lows) < count*minToothShare {
		return Reading{}
	}
	return Reading{Shape: Sawtooth, Series: series, Teeth: teeth, LowPct: 100 * lows / count, LostPct: 100 * max(1-Mean(series.Values)/plateau, 0)}
}
