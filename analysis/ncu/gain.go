package ncu

import (
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// practicalPeakPct is the most that real kernels get out of a unit.
	practicalPeakPct = 92
	// symptomShare is how much of a wait its cure removes when the wait's cause stays: the loads still have to arrive.
	// It also ranks a measured cause, such as wasted sectors, above the stall that it produces.
	symptomShare = 0.5
	// fixedCostNS is what an empty kernel takes under ncu. No change inside a kernel saves it.
	fixedCostNS = 2000
	// fetchedPerSector is the most that DRAM moves for one sector: it reads them in pairs, and reads again to write a part of one.
	fetchedPerSector = 4
)

// A relief gives the share of a unit's work, from 0 to 1, that a fix removes.
type relief func(*unit) float64

func relieving(share float64, units ...*unit) relief {
	return func(u *unit) float64 {
		if slices.Contains(units, u) {
			return share
		}
		return 0
	}
}

// anyOf gives each unit the largest of the reliefs.
func anyOf(reliefs ...relief) relief {
	return func(u *unit) (share float64) {
		for _, removes := range reliefs {
			share = max(share, removes(u))
		}
		return share
	}
}

// gain estimates the percentage of the launch's time that a fix saves, in whichever of two ways is worth more.
// If it relieves the busiest unit, the time shrinks until the next unit is as busy. If it removes stalledPct
// of the warps' time, that counts only as far as no unit is at its peak.
func (k *inspection) gain(removes relief, stalledPct float64) ncudata.Number {
	before := 0.0
	after := 0.0
	for _, l := range k.loads {
		before, after = max(before, l.pct), max(after, l.pct*(1-removes(l.unit)))
	}
	// A unit that is far from its peak is not what the kernel waits for, so its relief is worth less.
	byThroughput := 100 * (before - after) / max(before, saturatedPct)
	byStalls := k.hiddenGain(stalledPct)
	gain := ncudata.Number{Value: max(byThroughput, byStalls.Value), Known: byStalls.Known}
	// A small gain is a claim too, and needs the number that would have shown a large one.
	hidesLimiter := k.class == analysis.Memory && k.limit.unit == nil
	hidesStalls := k.busiestPct().Below(wellUsedPct) && !k.stalls.complete
	if gain.Below(worthwhilePct) && (hidesLimiter || hidesStalls) {
		return ncudata.Number{}
	}
	return gain
}

// hiddenGain is the gain of a fix that removes no work, and only waiting.
func (k *inspection) hiddenGain(stalledPct float64) ncudata.Number {
	return k.headroomPct().Scaled(min(stalledPct, 100) / 100)
}

// headroomPct is the time that would go if the busiest unit ran at its practical peak.
func (k *inspection) headroomPct() ncudata.Number {
	return ncudata.Measured(100).Minus(k.busiestPct().Scaled(100.0 / practicalPeakPct))
}

// withinHeadroom caps a gain that comes from idle hardware.
func (k *inspection) withinHeadroom(pct float64) ncudata.Number {
	headroom := k.headroomPct()
	return ncudata.Number{Value: min(pct, headroom.Value), Known: headroom.Known}
}

// variableShare is the part of the launch's time that its code decides.
func (k *inspection) variableShare() float64 {
	return 1 - min(ncudata.Measured(fixedCostNS).Over(k.launch.DurationNS).Value, 1)
}

// minTrafficShare is the part of all memory traffic below which a wasteful access is not worth a finding.
const minTrafficShare = 0.03

// allLoads lists how busy each unit is. Where the file has no breakdown, a side's figure stands for its units.
func (k *inspection) allLoads() []load {
	metrics := k.results.Metrics
	named := func(loads []load) []load { return slices.DeleteFunc(loads, func(l load) bool { return l.unit == nil }) }
	sm, _ := smLoads(metrics, k.sm.Value, k.memory.Value)
	if sm.unit == nil {
		sm.unit = issue
	}
	loads := append(named(breakdown(metrics, ncudata.SMThroughput, smContributors)), sm)
	memory := named(breakdown(metrics, ncudata.MemoryThroughput, memoryContributors))
	if len(memory) == 0 || !explains(memory[0].pct, k.memory.Value) {
		top := memoryLoad(metrics, k.memory.Value)
		if top.unit == nil && sm.unit == lsu {
			top.unit = lsu
		}
		memory = append(memory, top, load{unit: dram, pct: k.dram.Value}, load{unit: l2, pct: min(k.number(ncudata.L2Throughput).Value, k.memory.Value)})
	}
	return append(loads, memory...)
}

// sharedShareOfL1 is shared memory's part of the work in L1's data pipe, from 0 to 1.
func (k *inspection) sharedShareOfL1() float64 {
	// A wavefront moves up to four sectors.
	estimate := k.wavefronts.total.Over(k.wavefronts.total.Plus(ncudata.Measured(k.sectors.total.Value / 4)))
	return min(k.number(ncudata.SharedL1Wavefronts).Over(k.number(ncudata.L1Wavefronts)).Or(estimate).Value, 1)
}

// requestedSectors is what the global and local loads and stores ask for.
func (k *inspection) requestedSectors() float64 {
	return k.sectors.total.Value + k.number(ncudata.LocalSectors).Value
}

// shareOfTraffic is the part of the launch's memory traffic, from 0 to 1, that some of those sectors are.
// Texture fetches and TMA copies are not among the requested sectors, and show only in what L2 and DRAM moved.
func (k *inspection) shareOfTraffic(sectors float64) float64 {
	// L2 counts a sector again in each partition that it crosses, and when it is filled.
	const l2CountsPerSector = 3
	moved := max(k.number(ncudata.L2Sectors).Value/l2CountsPerSector, k.dramBytes().Value/sectorBytes/fetchedPerSector)
	return min(ncudata.Measured(sectors/max(k.requestedSectors(), moved)).Value, 1)
}

// fewerSectors is the relief from not requesting that many sectors. Caches absorb most repeated requests,
// so L2 and DRAM gain only as far as they moved more than the sectors that are left.
func (k *inspection) fewerSectors(saved float64) relief {
	share := k.shareOfTraffic(saved)
	beyond := func(moved ncudata.Number, unknown float64) float64 {
		surplus := moved.Minus(ncudata.Measured(k.requestedSectors() - saved)).Over(moved)
		return min(surplus.Or(ncudata.Measured(unknown)).Value, share)
	}
	inL2 := beyond(k.number(ncudata.L2Sectors), share)
	inDRAM := beyond(k.dramBytes().Scaled(1.0/sectorBytes), share*symptomShare)
	return func(u *unit) float64 {
		switch u {
		case l1, l1Texture:
			return share
		case l1OrShared:
			return share * (1 - k.sharedShareOfL1())
		case l2, l2OrBeyond:
			return inL2
		case dram, l2FromSystem:
			return inDRAM
		}
		return 0
	}
}

func (k *inspection) dramBytes() ncudata.Number {
	moved := k.number(ncudata.DRAMBytesRead).Plus(k.number(ncudata.DRAMBytesWritten))
	return moved.Or(k.number(ncudata.DRAMBytesPerSecond).Times(k.launch.DurationNS).Scaled(1e-9))
}
