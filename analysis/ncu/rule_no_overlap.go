package ncu

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncuseries"
)

const (
	// minPhasePct is the least that each side needs for overlapping them to be worth it.
	minPhasePct = 30
	// serialPct is the most that the two sides add up to if they take turns.
	serialPct = 105
	// A loop that loads a tile, waits and then computes shows at least these stalls.
	minLoadWaitPct, minTileBarrierPct = 25, 10
)

// noOverlap trusts a sawtooth in the timeline. Without one it needs every sign of a tiled loop with one buffer.
var noOverlap = rule{
	id: "no_overlap", effort: analysis.HighEffort,
	expectedWhen: "Phases that depend on each other across the whole grid, such as the steps of a persistent solver.",
	measured: func(k *inspection) bool {
		return k.busiestPct().Known && (k.timeline.Shape == ncuseries.Sawtooth || k.stalls.complete)
	},
	check: checkOverlap,
}

func checkOverlap(k *inspection) *lead {
	if k.busiestPct().AtLeast(saturatedPct) {
		return nil
	}
	// With perfect overlap, the shorter phase hides behind the longer.
	shorter := min(k.sm.Value, k.dram.Value)
	isTiledLoop := k.sharedBytes().Value > 0 && k.stalls.pct(longScoreboard).AtLeast(minLoadWaitPct) && k.stalls.pct(barrier).AtLeast(minTileBarrierPct)
	found := &lead{evidence: evidence{}.add("sm_pct", k.sm, "%").add("dram_pct", k.dram, "%").add("long_scoreboard_stall_pct", k.stalls.pct(longScoreboard), "%")}
	switch {
	case k.timeline.Shape == ncuseries.Sawtooth:
		found.title = fmt.Sprintf("throughput rises and falls %d times, as when loading and computing take turns", k.timeline.Teeth)
		found.evidence = found.evidence.add("time_at_low_throughput_pct", ncudata.Measured(k.timeline.LowPct), "%")
		found.gainPct = k.withinHeadroom(k.timeline.LostPct)
		found.confidence = analysis.Medium
	case isTiledLoop && !k.copiesEarly() && k.dram.Known && shorter >= minPhasePct && k.sm.Value+k.dram.Value <= serialPct:
		found.title = "SM and DRAM are each busy part of the time, as when loading a tile and computing on it take turns"
		found.gainPct = k.withinHeadroom(shorter)
		found.confidence = analysis.Low
	default:
		return nil
	}
	found.location = k.locateStall(longScoreboard)
	found.action = "Double-buffer the tiles: fetch the next with " + k.gpu.earlyLoads() + " while computing on the current one."
	if k.copiesEarly() {
		found.action = "The kernel already copies asynchronously. Add a pipeline stage, and overlap one tile's epilogue with the next tile's loads."
	}
	return found
}
