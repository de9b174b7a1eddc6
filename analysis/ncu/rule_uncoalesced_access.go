package ncu

import (
	"gpudiag/analysis"
	"gpudiag/analysis/internal/ncusource"
)

const (
	// minExcessSectorsPct keeps ragged tile edges and unaligned rows, which waste up to a fifth, from being reported.
	minExcessSectorsPct = 25
	// clearExcessPct is a stride of two or more.
	clearExcessPct = 45
)

// memoryStalls are the waits that fewer sectors shorten.
var memoryStalls = []string{longScoreboard, lgThrottle, drain}

// uncoalescedAccess compares the sectors requested with the fewest that would do.
// Sectors per request cannot tell: a perfect 16-byte load needs 16.
var uncoalescedAccess = rule{
	id: "uncoalesced_access", effort: analysis.MediumEffort,
	expectedWhen: "Gathers, scatters and graph walks, whose addresses come from the data.",
	nvidia:       []string{"UncoalescedGlobalAccess"},
	measured:     func(k *inspection) bool { return k.sectors.pct().Known },
	check:        checkCoalescing,
}

func checkCoalescing(k *inspection) *lead {
	excessPct := k.sectors.pct()
	if !excessPct.AtLeast(minExcessSectorsPct) {
		return nil
	}
	location, worst := k.locate(func(i *ncusource.Instruction) float64 { return i.ExcessSectors() })
	action := "Make neighbouring threads access neighbouring addresses: let threadIdx.x walk the contiguous axis, turn an array of structs into one array for each field, or transpose through shared memory."
	if worst != nil && worst.Sectors < worst.ThreadsOn {
		// Threads share sectors, so they are only a small struct or a few elements apart.
		action = "Each thread takes one field or element at a time from its own small run of memory. Index the data as a flat array so that neighbouring threads are adjacent, " +
			"use one array for each field, or move the whole run with one aligned vector access."
	}
	return &lead{
		title: percent(excessPct) + " of the global-memory sectors are excess, from uncoalesced accesses", location: location, action: action,
		evidence:   evidence{}.add("excess_sectors", k.sectors.excess, "sector").add("sectors", k.sectors.total, "sector"),
		gainPct:    k.gain(k.fewerSectors(k.sectors.excess.Value), k.stalls.pct(memoryStalls...).Value*excessPct.Value/100),
		confidence: highIf(excessPct.AtLeast(clearExcessPct)),
	}
}
