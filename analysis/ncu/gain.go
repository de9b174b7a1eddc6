package ncu

import (
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// practicalPeakPct is the most that real kernels get out of a unit.
	practicalPeakPct = 92
	// symptomShare is how much of a stall a fix removes when the stall's cause stays: the loads still have to arrive.
	// It also ranks a measured cause, such as excess sectors, above the stall that it produces.
	symptomShare = 0.5
	// fixedCostNS is what an empty kernel takes under ncu. No change inside a kernel saves it.
	fixedCostNS = 2000
)

// A workReduction gives the share of each unit's work, from 0 to 1, that a fix removes.
type workReduction func(*unit) float64

// reduceBy removes the same share from each of those units, and nothing from the others.
func reduceBy(share float64, units ...*unit) workReduction {
	return func(u *unit) float64 {
		if slices.Contains(units, u) {
			return share
		}
		return 0
	}
}

// largestOf gives each unit the largest of the reductions.
func largestOf(reductions ...workReduction) workReduction {
	return func(u *unit) (share float64) {
		for _, reduction := range reductions {
			share = max(share, reduction(u))
		}
		return share
	}
}

// gain estimates the percentage of the launch's time that a fix saves, in whichever of two ways is worth more:
// by removing work from the busiest unit, or by removing stalledPct of the warps' time.
func (p *launchProfile) gain(reduction workReduction, stalledPct float64) ncudata.Number {
	byStalls := p.stallGain(stalledPct)
	if !byStalls.Known {
		return ncudata.Number{}
	}
	gainPct := max(p.throughputGain(reduction), byStalls.Value)

	// A small gain is a claim too, and needs the number that would have shown a large one.
	lacksLimiter := p.class == analysis.Memory && p.limit.unit == nil
	lacksStalls := p.busiestPct().Below(wellUsedPct) && !p.stalls.complete
	if gainPct < rules.WorthwhilePct && (lacksLimiter || lacksStalls) {
		return ncudata.Number{}
	}
	return ncudata.Measured(gainPct)
}

// throughputGain lets the time shrink until the busiest unit after the fix is as busy as the busiest was before.
func (p *launchProfile) throughputGain(reduction workReduction) float64 {
	var before, after float64
	for _, u := range p.utilizations {
		before = max(before, u.pct)
		after = max(after, u.pct*(1-reduction(u.unit)))
	}
	// A unit that is far from its peak is not what the kernel waits for, so less work there is worth less.
	return 100 * (before - after) / max(before, saturatedPct)
}

// stallGain is the gain of a fix that removes only waiting. It counts as far as no unit is at its peak.
func (p *launchProfile) stallGain(stalledPct float64) ncudata.Number {
	return p.headroomPct().Scaled(min(stalledPct, 100) / 100)
}

// headroomPct is the time that would go if the busiest unit ran at its practical peak.
func (p *launchProfile) headroomPct() ncudata.Number {
	return ncudata.Measured(100).Minus(p.busiestPct().Scaled(100.0 / practicalPeakPct))
}

// withinHeadroom caps a gain that comes from idle hardware.
func (p *launchProfile) withinHeadroom(pct float64) ncudata.Number {
	headroom := p.headroomPct()
	if headroom.AtLeast(pct) {
		return ncudata.Measured(pct)
	}
	return headroom
}

// variableShare is the part of the launch's time that its code decides.
func (p *launchProfile) variableShare() float64 {
	fixedShare := ncudata.Measured(fixedCostNS).Over(p.launch.DurationNS)
	return 1 - min(fixedShare.Value, 1)
}

// allUtilizations lists how busy each unit is. Where the file has no breakdown, a side's figure stands for its units.
func (p *launchProfile) allUtilizations() []utilization {
	metrics := p.results.Metrics
	isUnnamed := func(u utilization) bool { return u.unit == nil }

	smTop, _ := smLimiter(metrics, p.sm.Value, p.memory.Value)
	if smTop.unit == nil {
		smTop.unit = issue
	}
	sm := slices.DeleteFunc(breakdown(metrics, ncudata.SMThroughput, smContributors), isUnnamed)
	sm = append(sm, smTop)

	memory := slices.DeleteFunc(breakdown(metrics, ncudata.MemoryThroughput, memoryContributors), isUnnamed)
	if len(memory) == 0 || !accountsFor(memory[0].pct, p.memory.Value) {
		memoryTop := memoryLimiter(metrics, p.memory.Value)
		if memoryTop.unit == nil && smTop.unit == lsu {
			memoryTop.unit = lsu
		}
		l2Pct := min(p.number(ncudata.L2Throughput).Value, p.memory.Value)
		memory = append(memory,
			memoryTop,
			utilization{unit: dram, pct: p.dram.Value},
			utilization{unit: l2, pct: l2Pct},
		)
	}
	return append(sm, memory...)
}
