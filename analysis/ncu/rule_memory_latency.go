package ncu

import (
	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// minLatencyPct is a share of warp time at which loads are the main wait.
	minLatencyPct = 40
	// minLatencyCycles for each instruction is more than a scheduler's other warps usually cover.
	minLatencyCycles = 3
	// roomyOccupancyPct leaves enough warp slots to be worth filling.
	roomyOccupancyPct = 60
)

// memoryLatency is for warps that wait for loads while bandwidth is left. At a unit's peak the same stall is only its queue.
var memoryLatency = rule{
	id: "memory_latency", effort: analysis.MediumEffort, needsLength: true,
	expectedWhen: "Pointer chasing, where each address needs the previous load; and data that is in L2 in the real program, since ncu empties the caches.",
	measured: func(k *inspection) bool {
		return k.busiestPct().Known && (k.stalls.pct(longScoreboard).Known || k.stalls.rulesOut(minLatencyPct))
	},
	check: checkLatency,
}

func checkLatency(k *inspection) *lead {
	waitingPct := k.stalls.pct(longScoreboard)
	cycles := k.stalls.cycles.Times(waitingPct).Scaled(0.01)
	if !waitingPct.AtLeast(minLatencyPct) || cycles.Below(minLatencyCycles) || k.busiestPct().AtLeast(saturatedPct) || k.waitsByDesign() {
		return nil
	}
	action := "Keep more loads in flight: unroll so that several independent loads come before their first use, load 16 bytes at a time, or fetch ahead with " + k.gpu.earlyLoads() + "."
	if k.copiesEarly() {
		action = "The kernel already copies asynchronously, so keep more copies in flight: add a pipeline stage, or use larger tiles."
	} else if k.number(ncudata.AchievedOccupancy).Below(roomyOccupancyPct) {
		action += " More resident warps help too."
	}
	found := &lead{
		title: "warps spend " + percent(waitingPct) + " of their time waiting for loads, and no unit is at its peak", action: action, location: k.locateStall(longScoreboard),
		evidence: evidence{}.add("long_scoreboard_stall_pct", waitingPct, "%").add("stall_cycles_per_instruction", cycles, "cycle").
			add("dram_pct", k.dram, "%").add("l2_hit_pct", k.number(ncudata.L2HitRate), "%"),
		gainPct: k.hiddenGain(waitingPct.Value * symptomShare), confidence: phrase.HighIf(k.busiestPct().Below(clearlyIdlePct)),
	}
	if found.location != nil {
		found.action += " The location is where a loaded value is first needed."
	}
	if !k.dram.Known {
		found.confidence = analysis.Low // on Jetson, DRAM may be saturated unseen
	}
	return found
}
