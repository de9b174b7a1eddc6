package ncu

import (
	"gpudiag/analysis"
	"gpudiag/analysis/internal/ncudata"
)

const (
	// minMultiplyAddPct of the instructions is the inner loop of a register-tiled matrix product, or of a long polynomial.
	minMultiplyAddPct = 60
	// busyFMAPct stands in for that share where the report lacks it.
	busyFMAPct = 50
	// movedToTensor is a modest guess at the work that goes. Tensor cores are at least four times as fast,
	// but a rewrite meets limits in loading its tiles that the old kernel's counters cannot show.
	movedToTensor = 0.5
)

// tensorCoresUnused needs a sign of matrix work, from the name or the instruction mix. No counter proves that, so it is never sure.
var tensorCoresUnused = rule{
	id: "tensor_cores_unused", effort: analysis.HighEffort,
	expectedWhen: "Work that is not a matrix product, dimensions under 32, or results that need full FP32 inputs.",
	measured:     func(k *inspection) bool { return k.number(ncudata.TensorPipe).Known || k.gpu.lacksTensorCores() },
	check:        checkTensorCores,
}

func checkTensorCores(k *inspection) *lead {
	// Few GPUs have tensor cores for doubles, so such a kernel is left to fp64_arithmetic.
	if k.usesTensorCores() || k.gpu.lacksTensorCores() || k.number(ncudata.FP64Pipe).AtLeast(minFP64Pct) {
		return nil
	}
	mixPct, pipePct := k.multiplyAddPct(), k.number(ncudata.FMAPipe)
	// A matrix product keeps its tiles in shared memory. An element-wise polynomial has none.
	stagesTiles := k.sharedBytes().Value > 0
	byMix, byName := stagesTiles && (mixPct.AtLeast(minMultiplyAddPct) || (!mixPct.Known && pipePct.AtLeast(busyFMAPct))), k.isNamedLikeMatrixWork()
	if (!byMix && !byName) || k.dram.AtLeast(wellUsedPct) || k.isShort() {
		return nil
	}
	found := &lead{
		title:      "the kernel looks like a matrix product and does not use the tensor cores",
		evidence:   evidence{}.add("tensor_pct", k.number(ncudata.TensorPipe), "%").add("fma_pipe_pct", pipePct, "%").add("multiply_add_share_pct", mixPct, "%"),
		action:     "Time cuBLAS, cuDNN or CUTLASS on the same shapes first. To keep your own kernel, move its inner product to " + k.gpu.matrixInstructions() + ".",
		gainPct:    k.gain(relieving(movedToTensor, fp32, fp16, alu, issue, lsu, mio, shared, l1OrShared), 0),
		confidence: analysis.Low,
	}
	if k.gpu.capability >= ampere {
		found.action += " A library's FP32 product uses them only if TF32 is allowed."
	}
	if byMix && byName {
		found.confidence = analysis.Medium
	}
	return found
}

// multiplyAddPct is FFMA's share of the instructions.
func (k *inspection) multiplyAddPct() ncudata.Number {
	const schedulersPerSM = 4
	issuedPerCycle := k.number(ncudata.IssueActive).Scaled(schedulersPerSM / 100.0).Times(k.sms)
	fromRates := k.number(ncudata.Operations("ffma", perCycle)).Scaled(1.0 / warpSize).PercentOf(issuedPerCycle)
	return k.executedOf("FFMA", "FFMA2", "HFMA2").PercentOf(k.executed(func(string) bool { return true })).Or(fromRates)
}
