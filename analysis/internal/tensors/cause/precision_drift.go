package cause

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// maxDrift is the relative error that some layers of bf16, or many of fp16, come to.
	maxDrift = 2e-2
	// A product of inputs rounded to the 11 bits of TF32 or fp16 errs by about 3e-4.
	minTF32Error, maxTF32Error = 5e-5, 2e-3
	// maxDriftConcentration is the most of the squared error that the worst hundredth of the elements may hold. Normal noise puts 8% there.
	maxDriftConcentration = 0.6
)

// DriftFix is the smallest experiment that tells rounding from a fault.
const DriftFix = "Build once with --noTF32 and without --fp16 or --bf16. If the error goes, it is rounding: find the fewest layers to keep in FP32 with bisect_command."

// accumulates reports whether an operator multiplies and sums, which is where an engine picks a precision of its own.
func accumulates(op string) bool {
	return slices.ContainsFunc([]string{"MatMul", "Gemm", "Conv", "Einsum", "Attention", "Reduce", "AveragePool", "Norm", "Softmax", "CumSum", "LSTM", "GRU", "RNN"},
		func(part string) bool { return strings.Contains(op, part) })
}

var precisionDrift = hypothesis{id: PrecisionDrift, test: func(s *survey) fit {
	size := s.Stats.RelativeL2()
	if s.Stats.Broken() || s.Stats.Integer || size == 0 || size > maxDrift || (s.Op != "" && !accumulates(s.Op)) {
		return fit{}
	}
	if s.concentration() > maxDriftConcentration || s.shareByValue() > structuredShare || s.hotSlice() != "" || s.turnedHead() > 0 {
		return fit{}
	}
	precision := "fp32 sums in another order"
	switch {
	case size > maxTF32Error:
		precision = "bf16, or of fp16 over many layers"
	case size >= minTF32Error:
		precision = "TF32 or fp16"
	}
	found := fit{
		holds: true, fix: DriftFix, ceiling: analysis.Low, evidence: []analysis.Evidence{measured("relative_l2", size), measured("relative_noise_expected", s.Noise)},
		explanation: fmt.Sprintf("has an unstructured relative error of %.2g, the size of %s", size, precision),
	}
	if s.Op == "" {
		found.explanation += "; a small fault in an operation that is not seen here would look the same"
		return found
	}
	found.explanation += ", that begins at a " + quoted(s.Op)
	if size <= maxTF32Error {
		found.ceiling = analysis.Medium
	}
	return found
}}

// unlessRoundedConstants keeps a mean or a gain that was only rounded, as in an fp16 engine's fp32 layers, from being called a wrong one.
func (s *survey) unlessRoundedConstants(f fit) fit {
	const cancelling = 2 // subtracting a mean leaves values smaller than the constant whose rounding they carry
	size := s.Stats.RelativeL2()
	switch {
	case f.id != scale.id && f.id != offset.id && f.id != affinePerChannel.id, s.Stats.Integer:
	case size <= cancelling*s.Coarsest:
		f.explanation += fmt.Sprintf(": a relative error of %.2g, which rounding such constants to the candidate's narrowest type gives", size)
		f.id = PrecisionDrift
		f.fix = DriftFix
		f.ceiling = analysis.Medium
	case size <= tensor.Float16.Roundoff():
		f.explanation += "; constants that were only rounded to fp16 would look the same"
		f.ceiling = analysis.Medium
	}
	return f
}
