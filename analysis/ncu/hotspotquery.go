package ncu

import (
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

// HotspotQuery says which places to list.
type HotspotQuery struct {
	Top, Offset int
	// RankBy is samples (the default), a stall reason, excess_sectors, excess_wavefronts, divergent_branches or instructions.
	RankBy string
	// ByInstruction lists single instructions even where there are source lines.
	ByInstruction bool
	// From and To keep a range of the code, both ends included. Each is an address or an offset in the kernel, in hexadecimal.
	From, To string
	// Disassemble allows running nvdisasm.
	Disassemble bool
}

// A ranking is a count to order places by.
type ranking struct {
	title  string
	weight func(*ncusource.Instruction) float64
	// isSampled is false for the counts that are exact.
	isSampled, wasCollected bool
}

func (k *inspection) rankingOf(name string) (ranking, error) {
	exact := func(title string, source ncudata.Quantity, weight func(*ncusource.Instruction) float64) (ranking, error) {
		return ranking{title: title, weight: weight, wasCollected: k.number(source).Known && len(k.listing.Instructions) > 0}, nil
	}
	switch name {
	case "samples":
		return ranking{title: "samples", weight: func(i *ncusource.Instruction) float64 { return i.Samples }, isSampled: true, wasCollected: k.wasSampled()}, nil
	case "excess_sectors":
		return exact("excess sectors", ncudata.IdealGlobalSectors, func(i *ncusource.Instruction) float64 { return i.ExcessSectors() })
	case "excess_wavefronts":
		return exact("excess wavefronts", ncudata.IdealSharedWavefronts, func(i *ncusource.Instruction) float64 { return i.ExcessWavefronts() })
	case "divergent_branches":
		return exact("divergent branches", ncudata.DivergentBranches, func(i *ncusource.Instruction) float64 { return i.DivergentBranches })
	case "instructions":
		return exact("executed instructions", ncudata.WarpExecutions, executions)
	}
	reason := ncudata.SampledStallReason(strings.TrimPrefix(name, "stall_"))
	if _, isKnown := stallMeanings[reason]; !isKnown && !slices.Contains(k.listing.Reasons, reason) {
		return ranking{}, analysis.Errorf(analysis.InvalidArgument, "rank_by is %q, which is not counted. Pass samples, excess_sectors, excess_wavefronts, divergent_branches, instructions, or a stall reason such as long_scoreboard or barrier.",
			phrase.Shorten(name, maxShortText))
	}
	return ranking{
		title: phrase.Shorten(reason, maxShortText) + " samples", isSampled: true, wasCollected: k.wasSampled(),
		weight: func(i *ncusource.Instruction) float64 { return k.listing.Stalled(&i.Counts, reason) },
	}, nil
}

// codeRange returns nil for the whole code.
func (k *inspection) codeRange(from, to string) (func(*ncusource.Instruction) bool, error) {
	if from == "" && to == "" {
		return nil, nil
	}
	// No kernel has this much code, and none is loaded this low.
	const largestOffset = 1 << 24
	bounds := [2]uint64{0, 1<<64 - 1}
	for i, given := range []string{from, to} {
		if given == "" {
			continue
		}
		value, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(given), "0x"), 16, 64)
		if err != nil {
			return nil, analysis.Errorf(analysis.InvalidArgument, "%q is not an address. Give from_address and to_address in hexadecimal, such as 0x1a0.", phrase.Shorten(given, maxShortText))
		}
		bounds[i] = value
		if value < largestOffset {
			bounds[i] += k.listing.Entry
		}
	}
	if bounds[0] > bounds[1] {
		return nil, analysis.Errorf(analysis.InvalidArgument, "from_address is after to_address. Swap them.")
	}
	return func(i *ncusource.Instruction) bool { return i.Address >= bounds[0] && i.Address <= bounds[1] }, nil
}
