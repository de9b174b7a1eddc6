package ncu

import (
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cubin"
	"gpudiag/analysis/internal/kernel/ncusource"
)

const (
	// minExcessWavefrontsPct is a two-way conflict on every fourth access.
	minExcessWavefrontsPct = 20
	bankBytes              = 4
)

// twoByteTypes are how kernel names spell them.
var twoByteTypes = []string{"half", "bfloat16", "bf16", "fp16", "f16", "short"}

// bankConflicts compares the wavefronts made with the fewest that would do.
// The hardware's conflict counter cannot tell: it also counts arbitration, and is far from 0 in conflict-free kernels.
var bankConflicts = rule{
	id: "bank_conflicts", effort: analysis.LowEffort,
	expectedWhen: "Table look-ups and histograms, whose indices come from the data.",
	nvidia:       []string{"UncoalescedSharedAccess"},
	measured:     func(k *inspection) bool { return k.wavefronts.pct().Known },
	check:        checkBanks,
}

func checkBanks(k *inspection) *lead {
	excessPct := k.wavefronts.pct()
	if !excessPct.AtLeast(minExcessWavefrontsPct) {
		return nil
	}
	location, worst := k.locate(func(i *ncusource.Instruction) float64 { return i.ExcessWavefronts() })
	found := &lead{
		title: percent(excessPct) + " of the shared-memory wavefronts are excess, from bank conflicts", location: location,
		evidence:   evidence{}.add("excess_wavefronts", k.wavefronts.excess, "wavefront").add("wavefronts", k.wavefronts.total, "wavefront"),
		confidence: phrase.HighIf(excessPct.AtLeast(clearExcessPct)),
	}
	accessBytes := 0
	if worst != nil {
		accessBytes = worst.AccessBytes
		found.evidence = found.evidence.add("conflict_ways", ifPositive(worst.Wavefronts).Over(ifPositive(worst.IdealWavefronts)), "way")
	}
	found.action = k.bankAdvice(accessBytes)
	if worst != nil && worst.Operation == cubin.SharedAtomic {
		found.action = "The conflicts are between atomics, which no layout parts when they share an address. Give each warp its own copy of the counters, or combine a warp's updates first."
		found.confidence = analysis.Low
	}
	share := excessPct.Value / 100
	found.gainPct = k.gain(relieving(share*k.sharedShareOfL1(), l1OrShared, shared), k.stalls.pct(shortScoreboard, mioThrottle).Value*share)
	return found
}

// bankAdvice pads only 4-byte elements. One more 2-byte element shifts a row by half a bank, and breaks the alignment of wide loads.
func (k *inspection) bankAdvice(accessBytes int) string {
	name := strings.ToLower(k.launch.Name)
	hasTwoByteType := slices.ContainsFunc(twoByteTypes, func(spelling string) bool { return strings.Contains(name, spelling) })
	const swizzle = "XOR the column with the low bits of the row"
	switch {
	case accessBytes > bankBytes:
		return "Swizzle the tile in 16-byte chunks (" + swizzle + "), so that wide accesses stay aligned and reach different banks."
	case accessBytes > 0 && accessBytes < bankBytes, hasTwoByteType:
		return "Narrow elements share a 4-byte bank: access them in 4-byte groups (such as half2), and swizzle the groups (" + swizzle + ")."
	case accessBytes == bankBytes:
		return "Pad each row of the shared array by one element (tile[32][33] for tile[32][32]), or swizzle it (" + swizzle + ")."
	}
	return "Swizzle the shared array (" + swizzle + "). If its elements have 4 bytes, one more element in each row does the same."
}
