package cause

import (
	"fmt"

	"gpudiag/analysis"
)

var newNaN = hypothesis{id: "nan", test: func(s *survey) fit {
	stats := s.Stats
	switch {
	case stats.NewNonFinite > 0:
		found := fit{
			holds: true, evidence: []analysis.Evidence{counted("new_nan", stats.NewNonFinite-s.infs), counted("new_inf", s.infs)},
			explanation: fmt.Sprintf("has %d NaN and %d inf where the reference is finite", stats.NewNonFinite-s.infs, s.infs),
			fix:         "Run this layer in FP32. If that cures it, look for a constant outside the fp16 range (0 * -inf is NaN), exp without the maximum subtracted, or an epsilon that rounds to 0.",
		}
		if index := s.firstNew(); index >= 0 {
			found.explanation += fmt.Sprintf(", as at %v", s.Reference.Shape.Position(index))
		}
		return found
	case stats.OtherNonFinite > 0:
		return fit{
			holds: true, yieldsTo: everyOther, ceiling: analysis.Medium, evidence: []analysis.Evidence{counted("reference_nan_or_inf", stats.OtherNonFinite)},
			explanation: fmt.Sprintf("has something else at %d places where the reference itself is NaN or inf", stats.OtherNonFinite),
			fix:         "Check the reference first. If these are mask values, make both sides use the same constant.",
		}
	case stats.BothNaN > 0 && stats.RelativeL2() <= noiseSlack*s.Noise:
		return fit{
			holds: true, yieldsTo: everyOther, stage: Contract, evidence: []analysis.Evidence{counted("nan_on_both_sides", stats.BothNaN)},
			explanation: fmt.Sprintf("is NaN at the same %d places as the reference, and otherwise agrees, so the NaN comes from the model or its input", stats.BothNaN),
			fix:         "Find out why the reference gives NaN here; a fully masked row before a softmax is the usual reason.",
		}
	}
	return fit{}
}}

func (s *survey) firstNew() int64 {
	for _, p := range s.points {
		if isFinite(p.reference) && !isFinite(p.candidate) {
			return p.index
		}
	}
	return -1
}
