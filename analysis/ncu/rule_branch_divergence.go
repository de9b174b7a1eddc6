package ncu

import (
	"fmt"
	"math"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

const (
	// minActiveThreads leaves alone bounds checks and the one lane that writes a warp's result.
	minActiveThreads = 24
	// clearlyDivergedThreads is half a warp.
	clearlyDivergedThreads = 16
)

// branchDivergence goes by how many threads each instruction served.
// Branch efficiency cannot tell: a divergent branch around two instructions costs nothing.
var branchDivergence = &rule{
	ID:     "branch_divergence",
	Effort: analysis.HighEffort,
	ExpectedWhen: "The last steps of a tree reduction, edge handling, " +
		"and warps in which one thread issues copies or matrix instructions.",
	Measured: func(p *launchProfile) bool { return p.activeThreads().Known },
	Check:    checkDivergence,
	Size:     sizeFrom(inactiveLaneCount),
}

// activeThreads is how many of a warp's threads execute the average instruction.
func (p *launchProfile) activeThreads() ncudata.Number {
	stored := p.number(ncudata.ThreadsPerWarp)
	derived := p.number(ncudata.ThreadExecutions).Over(p.number(ncudata.WarpExecutions))
	return ifPositive(stored.Value).Or(ifPositive(derived.Value))
}

// inactiveLaneCount sums the inactive lanes over all executed instructions.
func inactiveLaneCount(p *launchProfile) ncudata.Number {
	perInstruction := ncudata.Measured(warpSize).Minus(p.activeThreads())
	return p.scaleSize(perInstruction, storedMetric(ncudata.Instructions))
}

func inactiveLanes(i *ncusource.Instruction) float64 { return max(i.Executed*warpSize-i.Threads, 0) }

func checkDivergence(p *launchProfile) *rules.Result {
	threads := p.activeThreads()
	// Tensor cores do a whole warp's work for one thread's instruction.
	if threads.AtLeast(minActiveThreads) || p.number(ncudata.TensorPipe).AtLeast(busyTensorPct) {
		return nil
	}
	result := &rules.Result{
		Title: fmt.Sprintf("only %s of 32 threads per warp are active on average", phrase.Number(threads.Value)),
		Evidence: evidence{}.
			add("active_threads_per_warp", threads, "thread").
			add("branch_efficiency_pct", ifPositive(p.number(ncudata.BranchEfficiency).Value), "%"),
		Confidence: phrase.HighIf(threads.Below(clearlyDivergedThreads)),
	}
	if p.blockSizeExplains(threads) {
		block := p.blockThreads()
		addEvidence(result, "threads_per_block", block, "thread")
		result.Action = fmt.Sprintf(
			"The cause is the block size, not a branch: a block of %s leaves part of a warp empty. "+
				"Use a multiple of 32 threads.",
			phrase.Number(block.Value))
	} else {
		result.Action = "Give a warp's threads the same path and trip count: " +
			"sort or bucket the items, branch per warp instead of per thread, " +
			"or compute both sides of a short branch and select."
		result.Location = p.locate(divergentBranches)
		if result.Location == nil {
			result.Location = p.locate(inactiveLanes)
		}
	}

	inactiveShare := 1 - threads.Value/warpSize
	reduction := reduceBy(inactiveShare, issue, alu, fp32, fp64, fp16, xu, branch, adu, lsu, mio)
	return withGain(result, p.gain(reduction, 100*inactiveShare*symptomShare))
}

// blockSizeExplains reports whether the lanes are lost to a block that does not fill its last warp, without any branch.
func (p *launchProfile) blockSizeExplains(activeThreads ncudata.Number) bool {
	block := p.blockThreads()
	warps := math.Ceil(block.Value / warpSize)
	threadsPerWarp := block.Value / warps
	return block.Known && activeThreads.AtLeast(threadsPerWarp*minActiveThreads/warpSize)
}
