package ncu

import (
	"fmt"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// StallDimension says what the warps wait for.
type StallDimension struct {
	Dimension
	Reasons              []Stall  `json:"reasons,omitempty"`
	IssuingPct           *float64 `json:"issuing_pct,omitempty" jsonschema_description:"The share of cycles in which a scheduler issues an instruction."`
	CyclesPerInstruction *float64 `json:"cycles_per_instruction,omitempty" jsonschema_description:"Of one warp."`
	WarpLifetimeUS       *float64 `json:"warp_lifetime_us,omitempty" jsonschema_description:"Those cycles times a warp's instructions. Near duration_us, one warp's chain of waits is the whole launch."`
}

// Stall is one stall reason's share of warp time, or of a line's samples.
type Stall struct {
	Reason   string  `json:"reason"`
	SharePct float64 `json:"share_pct"`
}

const (
	shownStalls = 4
	// minShownStallPct leaves out the reasons that every kernel has a little of.
	minShownStallPct = 3
	// hiddenStallsPct of cycles with an instruction issued means that other warps cover the waits.
	hiddenStallsPct = 60
)

func listStalls(shares []stall) (listed []Stall) {
	for _, share := range shares[:min(len(shares), shownStalls)] {
		if share.pct >= minShownStallPct {
			listed = append(listed, Stall{Reason: phrase.Shorten(share.reason, maxShortText), SharePct: phrase.Round(share.pct)})
		}
	}
	return listed
}

// worstStall is the largest share that is a real wait.
func worstStall(shares []stall) (stall, bool) {
	for _, share := range shares {
		if share.reason != selected && share.reason != notSelected && share.pct > 0 {
			return share, true
		}
	}
	return stall{}, false
}

func (k *inspection) stallDimension() StallDimension {
	issuing := k.number(ncudata.IssueActive)
	warps := k.blocks.Times(k.blockThreads()).Scaled(1.0 / warpSize)
	d := StallDimension{
		Reasons: listStalls(k.stalls.shares), IssuingPct: rounded(issuing), CyclesPerInstruction: rounded(k.stalls.cycles),
		WarpLifetimeUS: rounded(k.stalls.cycles.Times(k.number(ncudata.Instructions)).Over(warps).Over(k.number(ncudata.SMClock)).Scaled(1e6)),
	}
	worst, found := worstStall(k.stalls.shares)
	if !found {
		d.Dimension = k.missing("WarpStateStats")
		return d
	}
	d.Reading = fmt.Sprintf("For %s of their time warps %s", phrase.Percent(worst.pct), meaningOf(worst.reason))
	switch {
	case issuing.AtLeast(hiddenStallsPct):
		d.Reading += "; other warps cover that."
	case k.busiestPct().AtLeast(saturatedPct):
		d.Reading += "; with a unit at its peak, that is its queue."
	default:
		d.Reading += "."
	}
	if !k.stalls.complete {
		d.MissingSection = "WarpStateStats"
	}
	return d
}
