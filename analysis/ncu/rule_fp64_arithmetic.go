package ncu

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cubin"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// minFP64Pct is the least load at which the pipe can matter when it is the busiest unit.
	minFP64Pct = 15
	// minStrayFP64Pct is lower, because doubles in a float kernel are a slip, and cheap to remove.
	minStrayFP64Pct = 5
	// A division takes about eight FP64 instructions, so at minDivisionShare they are a quarter of the work.
	minDivisionShare = 0.03
	// divisionOverhead is the share of the other pipes' work that such divisions bring along, in range checks and branches.
	divisionOverhead = 1.0 / 3
	doubleBytes      = 8
)

// fp64Arithmetic reports double precision where it limits the kernel or looks accidental. A double kernel that waits for DRAM is left alone.
var fp64Arithmetic = rule{
	id: "fp64_arithmetic", effort: analysis.LowEffort,
	expectedWhen: "The result needs double precision; then only doing fewer operations helps.",
	measured:     func(k *inspection) bool { return k.number(ncudata.FP64Pipe).Known },
	check:        checkFP64,
}

func checkFP64(k *inspection) *lead {
	pipe := k.number(ncudata.FP64Pipe)
	limits := pipe.AtLeast(wellUsedPct) || (pipe.AtLeast(minFP64Pct) && k.busiestPct().Below(pipe.Value+balancedGapPct))
	isStray := k.doublesLookAccidental()
	if !limits && (!isStray || pipe.Below(minStrayFP64Pct)) {
		return nil
	}
	instructions := k.executedOf("DFMA", "DADD", "DMUL", "DSETP")
	divisions := k.executedOf("MUFU.RCP64H")
	found := &lead{
		title: "double-precision arithmetic keeps the FP64 pipe " + percent(pipe) + " busy", confidence: phrase.HighIf(pipe.AtLeast(wellUsedPct)),
		evidence: evidence{}.add("fp64_pipe_pct", pipe, "%").add("fp64_instructions", instructions, "inst").
			add("fp64_reciprocals", ifPositive(divisions.Value), "inst").add("fp32_speed_ratio", k.gpu.fp32PerFP64, "x"),
	}
	found.location, _ = k.locate(only(cubin.FP64, executions))
	const useFloat = "give literals an f suffix (0.5f), call sqrtf, expf and powf, and check template arguments and accumulators"
	const avoidDivisions = "replace each division by a multiplication with a reciprocal that is computed once (x/12 by x*(1.0/12)), and small powers by products"
	divides := divisions.Over(instructions).AtLeast(minDivisionShare)
	switch {
	case isStray:
		found.action = "The data is not double, so compute in float: " + useFloat + "."
	case divides:
		found.action = "Much of it is division, which takes many FP64 instructions: " + avoidDivisions + ". Where float is accurate enough, use it."
	default:
		found.action = "Where float is accurate enough, use it: " + useFloat + ". Where it is not, " + avoidDivisions + "."
		found.confidence = analysis.Medium
	}
	stalled := []string{mathThrottle}
	relieved := []*unit{fp64}
	if ratio := k.gpu.fp32PerFP64; ratio.AtLeast(slowFP64Ratio) {
		found.action += fmt.Sprintf(" This GPU runs float at least %s times as fast.", phrase.Number(ratio.Value))
		// Its few units sit behind the queues for memory and texture instructions.
		stalled = append(stalled, texThrottle, shortScoreboard)
		relieved = append(relieved, mio, texture)
	}
	// The same work in float still takes its share of the time.
	fewer := relieving(1-min(ncudata.Measured(1).Over(k.gpu.fp32PerFP64).Value, 1), relieved...)
	if divides {
		fewer = anyOf(fewer, relieving(divisionOverhead, issue, alu, fp32, xu, branch))
	}
	found.gainPct = k.gain(fewer, k.stalls.pct(stalled...).Value)
	return found
}

// doublesLookAccidental reports whether the kernel computes in double on data that is narrower.
func (k *inspection) doublesLookAccidental() bool {
	var loadsNarrow, hasDoubleWide, hasWider bool
	for index := range k.listing.Instructions {
		if i := &k.listing.Instructions[index]; i.Sectors > 0 && i.AccessBytes > 0 {
			// A narrow result says nothing about the precision that leads to it.
			loadsNarrow = loadsNarrow || (i.AccessBytes < doubleBytes && !i.IsGlobalStore())
			hasDoubleWide = hasDoubleWide || i.AccessBytes == doubleBytes
			hasWider = hasWider || i.AccessBytes > doubleBytes
		}
	}
	// Sixteen bytes can be four floats or two doubles; only the conversions tell.
	converts := k.executedOf("F2F.F64.F32").Value > 0 && k.executedOf("F2F.F32.F64").Value > 0
	return !hasDoubleWide && ((loadsNarrow && !hasWider) || converts)
}
