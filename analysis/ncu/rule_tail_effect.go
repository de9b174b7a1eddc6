package ncu

import (
	"fmt"
	"math"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncuseries"
)

const (
	// minIdlePct is more than the staggered end of any launch costs.
	minIdlePct = 10
	// manyWaves is where one partial wave stops mattering.
	manyWaves = 4
	// thinWavePct is a last wave too empty to hide its latency.
	thinWavePct = 50
	// explainedShare is how much of the idle time the grid's size has to account for to be called its cause.
	explainedShare = 0.6
)

// tailEffect goes by how long SMs really idled, and uses the grid's arithmetic to tell a partial wave from uneven blocks.
var tailEffect = rule{
	id: "tail_effect", effort: analysis.MediumEffort, needsLength: true,
	expectedWhen: "Work that is already sorted or packed, or a tail that the next kernel on another stream fills (ncu runs kernels alone).",
	nvidia:       []string{"WorkloadImbalance"},
	measured: func(k *inspection) bool {
		return k.idlePct().Known || k.waves.Known || k.hasIdleTail()
	},
	check: checkTail,
}

func checkTail(k *inspection) *lead {
	// In a grid of under a wave, idle SMs are small_grid's, unless each has a block and they were seen to idle.
	if k.gridIsSmall() && (!k.blocks.Over(k.sms).AtLeast(fullWaves) || !k.idlePct().Known) {
		return nil
	}
	predicted := k.roundingIdlePct()
	lostPct := k.idlePct().Or(predicted).Value
	confidence := analysis.Medium
	switch {
	case k.hasIdleTail():
		confidence = phrase.HighIf(lostPct >= minIdlePct)
		lostPct = max(lostPct, k.timeline.LostPct)
	case !k.idlePct().Known:
		confidence = analysis.Low
	}
	thinLoss := k.thinWaveLossPct()
	if max(lostPct, thinLoss) < minIdlePct {
		return nil
	}
	found := &lead{
		gainPct: k.withinHeadroom(max(lostPct, thinLoss)), confidence: confidence,
		evidence: evidence{}.add("sm_idle_pct", k.idlePct(), "%").add("waves", k.waves, "wave").add("last_wave_pct", k.lastWavePct(), "%").
			add("tail_pct", k.tailPct(), "%"),
	}
	if max(predicted.Value, thinLoss) >= lostPct*explainedShare {
		found.title = fmt.Sprintf("the blocks do not divide evenly over the SMs (%s), so the launch ends on a partly empty GPU", k.gridPhrase())
		found.action = fmt.Sprintf("Change the tile or block size so that the grid is a multiple of %s blocks or makes more than %d waves, or loop over the tiles in a persistent kernel.",
			phrase.Number(math.Round(k.blocksPerWave().Or(k.sms).Value)), manyWaves)
		return found
	}
	found.title = "some blocks run much longer than others, and " + phrase.Percent(lostPct) + " of the SMs' time is lost waiting for them"
	found.action = "Compare the largest block's work with the average; over 3 times is the cause. Start the longest items first, split them into chunks, or hand out work through an atomic counter."
	return found
}

// hasIdleTail reports whether the timeline's tail is of idle SMs or warps, and not a last phase such as an epilogue.
func (k *inspection) hasIdleTail() bool {
	isThroughput := k.timeline.Series.IsPercent()
	return k.timeline.Shape == ncuseries.LongTail && !k.timeline.SMsStayActive && (!isThroughput || !k.idlePct().Below(minIdlePct))
}

func (k *inspection) tailPct() ncudata.Number {
	return ncudata.Number{Value: k.timeline.LowPct, Known: k.hasIdleTail()}
}

// roundingIdlePct is the idle time to expect from equal blocks, when some SMs get one more than the others.
func (k *inspection) roundingIdlePct() ncudata.Number {
	perSM := k.blocks.Over(k.sms)
	return ncudata.Measured(100).Minus(perSM.PercentOf(ncudata.Measured(math.Ceil(perSM.Value))))
}

// thinWaveLossPct is for a kernel that waits on latency: its last wave takes as long as a full one, although no SM idles.
func (k *inspection) thinWaveLossPct() float64 {
	if k.class != analysis.Latency || !k.waves.AtLeast(1) || k.waves.AtLeast(manyWaves) || !k.lastWavePct().Below(thinWavePct) {
		return 0
	}
	return k.hiddenGain((100 - k.lastWavePct().Value) / math.Ceil(k.waves.Value)).Value
}
