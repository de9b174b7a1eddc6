package ncu

import (
	"regexp"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// minMultiplyAddPct of the instructions is the inner loop of a register-tiled matrix product, or of a long polynomial.
	minMultiplyAddPct = 60
	// busyFMAPct stands in for that share where the report lacks it.
	busyFMAPct = 50
	// minNamedMultiplyPct is less than the most naive product has, and more than a kernel that only moves a product's data.
	minNamedMultiplyPct = 4
	// movedToTensor is the work that goes: the slowest tensor cores are about four times as fast, and read shared memory as much less.
	movedToTensor = 0.75
)

var libraryKernel = regexp.MustCompile(`^((maxwell|volta|turing|ampere|hopper)_s|sm\d+_xmma_\w+_f32f32|cutlass::Kernel2?<cutlass_\d+_simt_s|implicit_convolve_sgemm|(\w+::)*(cublas|cudnn))`)

// tensorCoresUnused needs a sign of matrix work, from the name or the instruction mix. No counter proves that, so it is never sure.
var tensorCoresUnused = rule{
	id: "tensor_cores_unused", effort: analysis.HighEffort, needsLength: true,
	expectedWhen: "Work that is not a matrix product, dimensions under 32, or results that need full FP32 inputs.",
	measured:     func(k *inspection) bool { return k.number(ncudata.TensorPipe).Known || k.gpu.lacksTensorCores() },
	check:        checkTensorCores,
}

func checkTensorCores(k *inspection) *lead {
	// Few GPUs have tensor cores for doubles, so such a kernel is left to fp64_arithmetic.
	if k.usesTensorCores() || k.gpu.lacksTensorCores() || k.number(ncudata.FP64Pipe).AtLeast(minFP64Pct) {
		return nil
	}
	mixPct := k.multiplyAddPct()
	pipePct := k.number(ncudata.FMAPipe)
	// A matrix product keeps its tiles in shared memory. An element-wise polynomial has none.
	stagesTiles := k.sharedBytes().Value > 0
	byMix := stagesTiles && (mixPct.AtLeast(minMultiplyAddPct) || (!mixPct.Known && pipePct.AtLeast(busyFMAPct)))
	byName := k.isNamedLikeMatrixWork() && !mixPct.Below(minNamedMultiplyPct)
	if (!byMix && !byName) || k.dram.AtLeast(wellUsedPct) {
		return nil
	}
	found := &lead{
		title:      "the kernel looks like a matrix product and does not use the tensor cores",
		evidence:   evidence{}.add("tensor_pct", k.number(ncudata.TensorPipe), "%").add("fma_pipe_pct", pipePct, "%").add("multiply_add_share_pct", mixPct, "%"),
		action:     "Time cuBLAS, cuDNN or CUTLASS on the same shapes first. To keep your own kernel, move its inner product to " + k.gpu.matrixInstructions() + ".",
		confidence: analysis.Low,
	}
	// Elsewhere the kernel's counters say nothing about the rewritten one, so it gets no estimate and follows the measured defects.
	if k.class == analysis.Compute {
		found.gainPct = k.gain(relieving(movedToTensor, fp32, fp16, alu, issue, lsu, mio, shared, l1OrShared), 0)
	} else if k.class != analysis.Unknown {
		found.rank = ncudata.Measured(worthwhilePct)
	}
	if libraryKernel.MatchString(k.launch.PlainName()) {
		found.action = "This is a library's kernel for plain FP32. Pass it FP16 data."
		if k.gpu.capability >= ampere {
			found.action = "This is a library's kernel for plain FP32. Allow TF32 (CUBLAS_TF32_TENSOR_OP_MATH, or torch.set_float32_matmul_precision(\"high\")), or pass it BF16 or FP16 data."
		}
	}
	if byMix && byName {
		found.confidence = analysis.Medium
	}
	return found
}

// multiplyAddPct is the multiply-adds' share of the instructions.
func (k *inspection) multiplyAddPct() ncudata.Number {
	const schedulersPerSM = 4
	issuedPerCycle := k.number(ncudata.IssueActive).Scaled(schedulersPerSM / 100.0).Times(k.sms)
	fromRates := k.number(ncudata.Operations("ffma", perCycle)).Scaled(1.0 / warpSize).PercentOf(issuedPerCycle)
	if fromRates.Below(minNamedMultiplyPct) {
		fromRates = ncudata.Number{} // the rates count only FP32, and the product may be of halves or integers
	}
	return k.executedOf("FFMA", "FFMA2", "HFMA2", "IDP").PercentOf(k.executed(func(string) bool { return true })).Or(fromRates)
}
