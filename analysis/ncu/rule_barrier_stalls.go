package ncu

import (
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cubin"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

const (
	// minBarrierPct is more than a tiled loop with even work spends at its barriers.
	minBarrierPct = 20
	// splitWarpThreads is an average at which warps clearly reach a barrier in parts.
	splitWarpThreads = 28
)

// barrierStalls covers waits within a block and between blocks. At a unit's peak they are only where the queue shows.
var barrierStalls = rule{
	id: "barrier_stalls", effort: analysis.HighEffort,
	expectedWhen: "Warp-specialised kernels, whose producer warps wait by design.",
	measured: func(k *inspection) bool {
		return k.busiestPct().Known && (k.stalls.pct(barrier).Known || k.stalls.rulesOut(minBarrierPct))
	},
	check: checkBarriers,
}

func checkBarriers(k *inspection) *lead {
	atBarriers := k.stalls.pct(barrier)
	betweenBlocks := k.stalls.pct(membar, sleeping)
	if max(atBarriers.Value, betweenBlocks.Value) < minBarrierPct || k.busiestPct().AtLeast(saturatedPct) || k.waitsByDesign() {
		return nil
	}
	found := &lead{
		title:      "warps spend " + percent(atBarriers) + " of their time waiting at barriers",
		evidence:   evidence{}.add("barrier_stall_pct", atBarriers, "%").add("barriers", k.executedOf("BAR"), "inst").add("threads_per_block", k.blockThreads(), "thread"),
		action:     "Find what the last warp does before that barrier and even it out. Use warp shuffles for steps within a warp, drop barriers by double-buffering, or use smaller blocks so that others run meanwhile.",
		gainPct:    k.hiddenGain((atBarriers.Value + betweenBlocks.Value) * symptomShare),
		confidence: phrase.HighIf(atBarriers.AtLeast(2 * minBarrierPct)),
	}
	// A barrier's samples land on the instruction after it.
	found.location, _ = k.locate(k.waitsAt(cubin.Barrier, barrier))
	if found.location == nil {
		found.location = k.locateStall(barrier)
	}
	const handOver = "A hand-over between blocks takes about 1 us: poll with one lane, give each flag its own 128-byte line, put the flag in the same word as the data, and hand over less often."
	switch {
	case betweenBlocks.Value > atBarriers.Value:
		found.title, found.location = "warps spend "+percent(betweenBlocks)+" of their time in memory fences and sleeping", k.locateStall(membar, sleeping)
		found.evidence = found.evidence.add("fence_and_sleep_stall_pct", betweenBlocks, "%")
		found.action = handOver + " Use the narrowest fence that is correct."
		found.confidence = analysis.Medium
	case k.arrivesSplit():
		found.evidence = found.evidence.add("threads_at_barriers", k.threadsAtBarriers(), "thread").add("collective_warp_syncs", k.executedOf("WARPSYNC.COLLECTIVE"), "inst")
		found.action = "Warps reach the barrier in parts, which takes a slow path. Reconverge first (__syncwarp), and build any grid barrier on __syncthreads, with one thread polling between two of them."
	case k.mayPoll():
		found.evidence = found.evidence.add("uncached_loads", k.uncached("LD"), "inst")
		found.action += " It also loads and stores past L1, so that warp may be polling a flag. " + handOver
	}
	return found
}

func (k *inspection) arrivesSplit() bool {
	hasWholeWarps := int(k.blockThreads().Value)%warpSize == 0
	return (hasWholeWarps && k.threadsAtBarriers().Below(splitWarpThreads)) || k.executedOf("WARPSYNC.COLLECTIVE").Value > 0
}

func (k *inspection) threadsAtBarriers() ncudata.Number {
	threads := k.listing.Sum(only(cubin.Barrier, func(i *ncusource.Instruction) float64 { return i.Threads }))
	return ifPositive(threads).Over(ifPositive(k.listing.Sum(only(cubin.Barrier, executions))))
}

// uncached counts the loads ("LD") or stores ("ST") that bypass L1: volatile and acquire or release accesses, but also __ldcg and __stcg.
func (k *inspection) uncached(kind string) ncudata.Number {
	return k.executed(func(opcode string) bool {
		return strings.HasPrefix(opcode, kind) && (strings.Contains(opcode, ".STRONG.GPU") || strings.Contains(opcode, ".STRONG.SYS"))
	})
}

// mayPoll needs both sides of a hand-over between blocks.
func (k *inspection) mayPoll() bool {
	return k.uncached("LD").Value > 0 && k.uncached("ST").Value+k.executedOf("MEMBAR", "NANOSLEEP").Value > 0
}
