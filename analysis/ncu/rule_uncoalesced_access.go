package ncu

import (
	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cubin"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

const (
	// minExcessSectorsPct keeps ragged tile edges and unaligned rows, which waste up to a fifth, from being reported.
	minExcessSectorsPct = 25
	// clearExcessPct is a stride of two or more.
	clearExcessPct = 45
	// A request for one word a thread needs wordSectors, and one for 16 bytes a thread needs vectorSectors.
	wordSectors, vectorSectors = 4, 16

	coalescingAdvice = "Make neighbouring threads access neighbouring addresses: let threadIdx.x walk the contiguous axis, " +
		"turn an array of structs into one array for each field, or transpose through shared memory."
)

// memoryStalls are the waits that fewer sectors shorten.
var memoryStalls = []string{longScoreboard, lgThrottle, drain}

// uncoalescedAccess compares the sectors requested with the fewest that would do.
// Sectors per request cannot tell: a perfect 16-byte load needs 16.
var uncoalescedAccess = rule{
	id: "uncoalesced_access", effort: analysis.MediumEffort,
	expectedWhen: "Gathers, scatters and graph walks, whose addresses come from the data.",
	nvidia:       []string{"UncoalescedGlobalAccess"},
	measured: func(k *inspection) bool {
		return k.sectors.pct().Known || k.provenLoadWastePct().AtLeast(minExcessSectorsPct)
	},
	check: checkCoalescing,
}

func checkCoalescing(k *inspection) *lead {
	excessPct := k.sectors.pct()
	if !excessPct.Known {
		return k.wasteInLoadCounters()
	}
	share := k.shareOfTraffic(k.sectors.excess.Value)
	if excessPct.Below(minExcessSectorsPct) || share < minTrafficShare {
		return nil
	}
	found := &lead{
		title: percent(excessPct) + " of the global-memory sectors are excess, from uncoalesced accesses", action: coalescingAdvice,
		evidence:   evidence{}.add("excess_sectors", k.sectors.excess, "sector").add("sectors", k.sectors.total, "sector"),
		gainPct:    k.gain(k.fewerSectors(k.sectors.excess.Value), k.stalls.pct(memoryStalls...).Value*share),
		confidence: phrase.HighIf(excessPct.AtLeast(clearExcessPct)),
	}
	var worst *ncusource.Instruction
	found.location, worst = k.locate(func(i *ncusource.Instruction) float64 { return i.ExcessSectors() })
	switch {
	case worst == nil:
	case worst.Operation == cubin.GlobalAtomic:
		found.action = "The excess is in atomics, whose addresses usually come from the data. Collect the updates in shared memory first, or sort the items by their key."
		found.confidence = analysis.Low
	case worst.Sectors < worst.ThreadsOn && k.launch.Block[0] >= warpSize && worst.Sectors < worst.IdealSectors*2*wordSectors:
		// The threads of a warp lie in one row and share sectors, so they are only a small struct or a few elements apart.
		found.action = "Each thread takes one field or element at a time from its own small run of memory. Index the data as a flat array so that threadIdx.x walks adjacent elements, " +
			"use one array for each field, or move the whole run with one aligned vector access."
	}
	return found
}

func (k *inspection) sectorsPerLoad() ncudata.Number {
	return k.number(ncudata.LoadSectors).Over(k.number(ncudata.LoadRequests)).Or(k.number(ncudata.SectorsPerLoad))
}

func (k *inspection) loadedBytesPerSector() ncudata.Number {
	return ifPositive(k.number(ncudata.LoadBytesPerSector).Or(k.number(ncudata.LoadSectorUse).Scaled(sectorBytes / 100.0)).Value)
}

// provenLoadWastePct is for a hand-picked list of metrics, which has no ideal count. It can prove waste, and never rule it out.
func (k *inspection) provenLoadWastePct() ncudata.Number {
	perLoad := k.sectorsPerLoad()
	bytes := k.loadedBytesPerSector()
	switch {
	case bytes.Known && perLoad.Value > wordSectors: // with fewer, the threads may all read one value
		return ncudata.Measured(100).Minus(bytes.Scaled(100.0 / sectorBytes))
	case k.gpu.isBefore(blackwell): // which added 32-byte loads
		return perLoad.Minus(ncudata.Measured(vectorSectors)).PercentOf(perLoad)
	}
	return ncudata.Number{}
}

func (k *inspection) wasteInLoadCounters() *lead {
	wastePct := k.provenLoadWastePct()
	share := wastePct.Value / 100
	return &lead{
		title: "global loads are uncoalesced, and waste at least " + percent(wastePct) + " of their sectors", action: coalescingAdvice, confidence: analysis.Medium,
		evidence: evidence{}.add("sectors_per_load", k.sectorsPerLoad(), "sector").add("loaded_bytes_per_sector", k.loadedBytesPerSector(), "byte"),
		gainPct:  k.gain(relieving(share*symptomShare, l1, l1OrShared, l2, l2OrBeyond, dram), k.stalls.pct(memoryStalls...).Value*share),
	}
}
