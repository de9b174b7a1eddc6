package ncu

import (
	"fmt"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	maxListedStalls = 4
	// minListedStallPct leaves out the reasons that every kernel has a little of.
	minListedStallPct = 3
	// hiddenStallsPct of cycles with an instruction issued means that other warps hide the stalls.
	hiddenStallsPct = 60
)

// StallDimension says what the warps wait for.
type StallDimension struct {
	Dimension
	Reasons              []Stall  `json:"reasons,omitempty"`
	IssuingPct           *float64 `json:"issuing_pct,omitempty" jsonschema_description:"The share of cycles in which a scheduler issues an instruction."`
	CyclesPerInstruction *float64 `json:"cycles_per_instruction,omitempty" jsonschema_description:"Per warp."`
	WarpLifetimeUS       *float64 `json:"warp_lifetime_us,omitempty" jsonschema_description:"How long the average warp runs. If close to duration_us, one warp's latency sets the kernel's time."`
}

// Stall is one stall reason's share of warp time, or of a line's samples.
type Stall struct {
	Reason   string  `json:"reason"`
	SharePct float64 `json:"share_pct"`
}

// mainStalls lists the largest of the sorted shares.
func mainStalls(shares []stallShare) (rows []Stall) {
	for _, share := range page.First(shares, maxListedStalls) {
		if share.pct >= minListedStallPct {
			rows = append(rows, share.row())
		}
	}
	return rows
}

func (p *launchProfile) stallDimension() StallDimension {
	issuingPct := p.number(ncudata.IssueActive)
	dimension := StallDimension{
		Reasons:              mainStalls(p.stalls.shares),
		IssuingPct:           rounded(issuingPct),
		CyclesPerInstruction: rounded(p.stalls.cycles),
		WarpLifetimeUS:       rounded(p.warpLifetimeUS()),
	}
	top, found := topStall(p.stalls.shares)
	if !found {
		dimension.Dimension = p.missing("WarpStateStats")
		return dimension
	}
	dimension.Reading = fmt.Sprintf("Top stall: %s.", top.describe("warp time"))
	switch {
	case issuingPct.AtLeast(hiddenStallsPct):
		dimension.Reading += " Other warps hide it."
	case p.isSaturated():
		dimension.Reading += " Expected, since a unit is saturated."
	}
	if !p.stalls.complete {
		dimension.MissingSection = "WarpStateStats"
	}
	return dimension
}

func (p *launchProfile) warpLifetimeUS() ncudata.Number {
	warps := p.blocks.Times(p.blockThreads()).Scaled(1.0 / warpSize)
	cyclesPerWarp := p.stalls.cycles.Times(p.number(ncudata.Instructions)).Over(warps)
	return cyclesPerWarp.Over(p.number(ncudata.SMClock)).Scaled(1e6)
}
