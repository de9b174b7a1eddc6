package ncu

import (
	"math"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// wellUsedPct is where a side starts to limit a kernel. NVIDIA's own rule draws the line here too.
	wellUsedPct = 60
	// saturatedPct is about what real kernels sustain, so the side's being the limit is beyond doubt.
	saturatedPct = 80
	// clearlyIdlePct leaves a margin below wellUsedPct.
	clearlyIdlePct = 50
	// balancedGapPct is the lead that one side needs; with less, relieving it only exposes the other.
	balancedGapPct = 10
	// fullWaves stays below 1 because persistent and cluster kernels leave a few SMs out by design.
	fullWaves = 0.85
	// clearlyFewWaves is a grid that could be doubled and still run at once.
	clearlyFewWaves = 0.5
	// maxBlocksPerSM and maxSMs are above any GPU's, for judging a grid when the waves are not known.
	maxBlocksPerSM = 32
	maxSMs         = 256
	// implausiblePct is more than replay noise adds to a unit at its peak.
	implausiblePct = 105
)

// figures are the numbers that a class is decided from.
type figures struct {
	sm, memory, dram   ncudata.Number
	waves, blocks, sms ncudata.Number
}

// A verdict is a class and how it came about.
type verdict struct {
	figures
	class      analysis.Class
	confidence analysis.Confidence
	// limit is the unit nearest its peak. It is zero for the classes in which none is near.
	limit load
	// dataPipe is set when the SM figure measures a memory pipe, and so was not counted as arithmetic.
	dataPipe *unit
	// arithmetic is then the busiest pipe that computes, if known.
	arithmetic *load
}

// judgeLaunch classifies a measured launch.
func judgeLaunch(launch *ncudata.Launch, results *ncudata.Results) verdict {
	metrics := results.Metrics
	v := verdict{figures: figures{
		sm: metrics.Number(ncudata.SMThroughput), memory: metrics.Number(ncudata.MemoryThroughput), dram: metrics.Number(ncudata.DRAMThroughput),
		waves: metrics.Number(ncudata.Waves), blocks: metrics.Number(ncudata.GridSize), sms: metrics.Number(ncudata.SMCount),
	}}
	v.blocks = volumeOf(launch.Grid).Or(v.blocks)
	if !v.waves.Known {
		v.waves = wavesInRules(results.Rules)
	}
	if !v.sm.Known || !v.memory.Known {
		return v.decide(load{}, load{})
	}
	memory := memoryLoad(metrics, v.memory.Value)
	compute, arithmetic := smLoads(metrics, v.sm.Value, v.memory.Value)
	// ncu counts the load/store pipe in "Compute (SM)". Taken at face value, a kernel that
	// does little but issue loads reads as compute-bound or balanced, and gets the wrong advice.
	if compute.unit.movesData() && math.Abs(memory.pct-compute.pct) < balancedGapPct {
		v.dataPipe = compute.unit
		v.arithmetic = arithmetic
		if memory.metric == "" && compute.unit == lsu && explains(compute.pct, memory.pct) {
			memory.unit = lsu
		}
		if compute.pct > memory.pct+printedStep {
			memory = compute
		}
		compute = (load{})
		if arithmetic != nil {
			compute = *arithmetic
		}
	}
	v = v.decide(compute, memory)
	// The arithmetic could be close behind, or the unit could be DRAM.
	if v.confidence == analysis.High && ((v.dataPipe != nil && v.arithmetic == nil) || v.limit.unit == l2OrBeyond) {
		v.confidence = analysis.Medium
	}
	return v
}

// decide sets the class from the two sides' loads.
func (v verdict) decide(compute, memory load) verdict {
	if !v.sm.Known || !v.memory.Known {
		v.class = analysis.Unknown
		v.confidence = analysis.Low
		return v
	}
	top := memory
	class := analysis.Memory
	if compute.pct > memory.pct {
		top = compute
		class = analysis.Compute
	}
	switch {
	case top.pct < wellUsedPct:
		v.class, v.confidence = v.idleClass(top.pct)
		v.dataPipe = nil
		v.arithmetic = nil
	case math.Abs(compute.pct-memory.pct) < balancedGapPct:
		v.class = analysis.Balanced
		v.limit = top
		v.confidence = phrase.HighIf(min(compute.pct, memory.pct) >= saturatedPct)
	default:
		v.class = class
		v.limit = top
		v.confidence = phrase.HighIf(top.pct >= saturatedPct)
	}
	if top.pct > implausiblePct {
		v.confidence = analysis.Low
	}
	return v
}

// idleClass tells why neither side is busy.
func (f figures) idleClass(topPct float64) (analysis.Class, analysis.Confidence) {
	switch {
	case f.gridIsSmall():
		return analysis.Underfilled, phrase.HighIf(topPct < clearlyIdlePct && f.mostWaves() <= clearlyFewWaves)
	case f.gridIsKnown():
		return analysis.Latency, phrase.HighIf(topPct < clearlyIdlePct)
	}
	return analysis.Latency, analysis.Low
}

// mostWaves is the measured waves, or else what they would be with one block on each SM.
func (f figures) mostWaves() float64 {
	switch {
	case f.waves.Known:
		return f.waves.Value
	case f.blocks.Known && f.sms.Value > 0:
		return f.blocks.Value / f.sms.Value
	}
	return math.Inf(1)
}

func (f figures) gridIsSmall() bool { return f.mostWaves() < fullWaves }

// gridIsKnown reports whether the file settles if the grid fills the GPU.
func (f figures) gridIsKnown() bool {
	sms := float64(maxSMs)
	if f.sms.Value > 0 {
		sms = f.sms.Value
	}
	return f.waves.Known || f.gridIsSmall() || f.blocks.Value >= sms*maxBlocksPerSM
}

func (v verdict) limiter() string {
	if v.limit.unit == nil {
		return ""
	}
	return v.limit.unit.limiter
}
