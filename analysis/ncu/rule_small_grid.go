package ncu

import (
	"fmt"
	"math"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// smallGrid counts waves and not blocks: an SM needs several blocks to be full. The class draws the same line, at fullWaves.
var smallGrid = rule{
	id: "small_grid", effort: analysis.MediumEffort,
	expectedWhen: "Batch-1 decoding, the last stage of a reduction, a test-sized input, or a kernel that shares the GPU with other streams.",
	nvidia:       []string{"LaunchConfiguration"},
	measured:     func(k *inspection) bool { return k.gridIsKnown() },
	check:        checkGridSize,
}

func checkGridSize(k *inspection) *lead {
	smsWithBlocks := k.blocks.Over(k.sms)
	leavesSMsIdle := smsWithBlocks.Below(fullWaves)
	if !k.gridIsSmall() || (k.busiestPct().AtLeast(saturatedPct) && !leavesSMsIdle) {
		return nil
	}
	found := &lead{
		title: "the grid is too small to fill the GPU (" + k.gridPhrase() + ")", evidence: k.gridEvidence(), action: k.gridAdvice(),
		confidence: phrase.HighIf(leavesSMsIdle || k.mostWaves() <= clearlyFewWaves),
	}
	// Idle SMs are lost outright. Empty slots on a busy SM cost only as far as it waits.
	idlePct := ncudata.Measured(1).Minus(smsWithBlocks).Value * 100
	found.gainPct = k.withinHeadroom(max(idlePct, k.hiddenGain(100*(1-k.mostWaves())).Value))
	return found
}

func (k *inspection) gridAdvice() string {
	how := "give each block less work, or spread another loop over the grid"
	if k.isNamedLikeMatrixWork() {
		how = "use smaller tiles, or split the K dimension over blocks (split-K)"
	}
	more := "more blocks"
	if perWave := k.blocksPerWave(); perWave.Known {
		more = fmt.Sprintf("about %s blocks or more", phrase.Number(math.Round(perWave.Value)))
	}
	if k.isShort() {
		return "The launch is mostly fixed cost: fuse it with a neighbour, or batch several calls into one. If the real input is larger, profile that; it needs " + more + "."
	}
	return "Launch " + more + ": " + how + ". If there is no more work to split, batch several calls, or fuse the kernel with a neighbour."
}
