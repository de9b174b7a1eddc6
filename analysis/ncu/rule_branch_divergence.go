package ncu

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

// minActiveThreads leaves alone bounds checks and the one lane that writes a warp's result.
const minActiveThreads = 24

// branchDivergence goes by how many threads each instruction served.
// Branch efficiency cannot tell: a divergent branch around two instructions costs nothing.
var branchDivergence = rule{
	id: "branch_divergence", effort: analysis.HighEffort,
	expectedWhen: "The last steps of a tree reduction, edge handling, and warps in which one thread issues copies or matrix instructions.",
	nvidia:       []string{"ThreadDivergence"},
	measured:     func(k *inspection) bool { return k.activeThreads().Known },
	check:        checkDivergence,
}

func (k *inspection) activeThreads() ncudata.Number {
	return ifPositive(k.number(ncudata.ThreadsPerWarp).Value).Or(ifPositive(k.number(ncudata.ThreadExecutions).Over(k.number(ncudata.WarpExecutions)).Value))
}

func checkDivergence(k *inspection) *lead {
	threads := k.activeThreads()
	// Tensor cores do a whole warp's work for one thread's instruction.
	if threads.AtLeast(minActiveThreads) || k.number(ncudata.TensorPipe).AtLeast(busyTensorPct) {
		return nil
	}
	idle := 1 - threads.Value/warpSize
	found := &lead{
		title:      fmt.Sprintf("only %s of a warp's 32 threads are active on average", phrase.Number(threads.Value)),
		evidence:   evidence{}.add("active_threads_per_warp", threads, "thread").add("branch_efficiency_pct", ifPositive(k.number(ncudata.BranchEfficiency).Value), "%"),
		action:     "Give the threads of a warp the same path and trip count: sort or bucket the items, branch on the warp and not on the thread, or compute both sides of a short branch and select.",
		confidence: phrase.HighIf(threads.Below(warpSize / 2)),
		gainPct:    k.gain(relieving(idle, issue, alu, fp32, fp64, fp16, xu, branch, adu, lsu, mio), 100*idle*symptomShare),
	}
	// A block that does not fill its last warp loses threads without any branch.
	if block := k.blockThreads(); block.Known {
		if atBest := block.Value / float64((int(block.Value)+warpSize-1)/warpSize); threads.AtLeast(atBest * minActiveThreads / warpSize) {
			found.evidence = found.evidence.add("threads_per_block", block, "thread")
			found.action = fmt.Sprintf("The cause is the block size, not a branch: %s threads leave part of a warp empty. Use a multiple of 32.", phrase.Number(block.Value))
			return found
		}
	}
	found.location, _ = k.locate(func(i *ncusource.Instruction) float64 { return i.DivergentBranches })
	if found.location == nil {
		found.location, _ = k.locate(func(i *ncusource.Instruction) float64 { return max(i.Executed*warpSize-i.Threads, 0) })
	}
	return found
}
