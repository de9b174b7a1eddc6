package ncu

import (
	"fmt"
	"math"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/occupancy"
)

const (
	// lowOccupancyPct is where too few warps are left to cover one another's waits.
	lowOccupancyPct = 40
	// reachedShare of the theoretical occupancy is what an even launch achieves at least.
	reachedShare = 0.6
	// spareWarpsPct of warp time spent ready but not chosen means that more warps would only queue.
	spareWarpsPct = 20
	// unknownWarpGain stands in where no change is known: one more block for two.
	unknownWarpGain = 1.0 / 3
)

// lowOccupancy speaks only for a kernel that waits. The fastest matrix products run at a quarter of the warps or less.
var lowOccupancy = rule{
	id: "low_occupancy", effort: analysis.MediumEffort, needsLength: true,
	expectedWhen: "Kernels that hide latency inside each thread, such as tiled matrix products; fewer registers can make those slower.",
	nvidia:       []string{"TheoreticalOccupancy", "AchievedOccupancy"},
	measured:     func(k *inspection) bool { return k.busiestPct().Known && k.number(ncudata.TheoreticalOccupancy).Known },
	check:        checkOccupancy,
}

func checkOccupancy(k *inspection) *lead {
	if k.class != analysis.Latency || k.stalls.pct(notSelected).AtLeast(spareWarpsPct) || k.waitsByDesign() {
		return nil
	}
	theoretical := k.number(ncudata.TheoreticalOccupancy)
	achieved := k.number(ncudata.AchievedOccupancy)
	found := &lead{
		evidence:   evidence{}.add("theoretical_pct", theoretical, "%").add("achieved_pct", achieved, "%"),
		confidence: analysis.Medium,
	}
	switch {
	case theoretical.Below(lowOccupancyPct):
		found.title = "occupancy is capped at " + percent(theoretical) + k.limitedByPhrase() + ", too few warps to hide latency"
		found.evidence = found.evidence.add("registers_per_thread", k.number(ncudata.Registers), "register").add("shared_bytes_per_block", k.sharedBytes(), "byte")
		var moreWarps float64
		found.action, moreWarps = k.occupancyAdvice()
		found.gainPct = k.hiddenGain(100 * moreWarps)
	case achieved.Below(min(lowOccupancyPct, theoretical.Value*reachedShare)):
		found.title = "only " + percent(achieved) + " of the warp slots are in use, although " + percent(theoretical) + " could be"
		found.action = "Registers and shared memory are not the cause. Warps end early or unevenly, or blocks end faster than new ones start: " +
			"give each thread more work (a grid-stride loop), and even out the work within a block. Fix any tail_effect first."
		found.gainPct = k.hiddenGain(100 * (1 - achieved.Value/theoretical.Value) * symptomShare)
	default:
		return nil
	}
	if k.usesTensorCores() {
		found.confidence = analysis.Low
	}
	return found
}

// occupancyAdvice returns the nearest change that gains a block, and the share of the new warps that it adds.
func (k *inspection) occupancyAdvice() (action string, moreWarps float64) {
	answer, ok := k.calculatedOccupancy()
	switch {
	case !ok:
		return "Fit more blocks on an SM by using less of what limits them. calc_occupancy gives the nearest change that does.", unknownWarpGain
	case len(answer.Changes) == 0:
		return answer.NextSteps[0], unknownWarpGain
	}
	change := answer.Changes[0]
	action = fmt.Sprintf("%s That fits %d blocks on an SM, for %.0f%% occupancy.", change.Action, change.BlocksPerSM, change.OccupancyPct)
	if change.RegistersPerThread != nil {
		action += " Check with -Xptxas -v that nothing spills."
	}
	return action, 1 - answer.OccupancyPct/change.OccupancyPct
}

// calculatedOccupancy is used only if it arrives at ncu's own figure. Clusters and an export's rounding can part the two.
func (k *inspection) calculatedOccupancy() (occupancy.Answer, bool) {
	threads := k.blockThreads()
	registers := k.number(ncudata.Registers)
	sharedBytes := k.sharedBytes()
	if !threads.Plus(registers).Plus(sharedBytes).Below(math.MaxInt32) {
		return occupancy.Answer{}, false
	}
	launch := occupancy.Launch{
		ComputeCapability: k.gpu.capabilityText(), ThreadsPerBlock: int(threads.Value), RegistersPerThread: int(registers.Value), SharedBytesPerBlock: int(sharedBytes.Value),
	}
	for _, carveOut := range []*int{nil, new(int(k.number(ncudata.SharedCarveOut).Value))} {
		launch.SharedBytesPerSM = carveOut
		answer, err := occupancy.Calculate(launch)
		if err == nil && answer.BlocksPerSM > 0 && math.Abs(answer.OccupancyPct-k.number(ncudata.TheoreticalOccupancy).Value) < 0.1 {
			return answer, true
		}
	}
	return occupancy.Answer{}, false
}

func (k *inspection) limitedByPhrase() string {
	_, limiters := k.blockLimit()
	if len(limiters) == 0 {
		return ""
	}
	words := strings.NewReplacer("shared_memory", "shared memory", "warps", "the SM's warp slots", "blocks", "the SM's block slots")
	return " by " + words.Replace(strings.Join(limiters, " and "))
}
