package cause

import (
	"fmt"
	"math"

	"gpudiag/analysis"
)

var offset = hypothesis{id: "offset", test: func(s *survey) fit {
	var sum float64
	for _, p := range s.finite {
		sum += p.candidate - p.reference
	}
	added := sum / float64(len(s.finite))
	// Any one value is another plus a constant. It takes a counter that is off by one, or the same gap at other steps.
	if len(s.finite) < minTelling-1 && s.Repeats == 0 && (!s.Stats.Integer || math.Abs(added) != 1) {
		return fit{notRun: "too few values"}
	}
	left := s.leftBy(func(p point) float64 { return p.reference + added })
	// A constant candidate far from the reference is nearly the reference plus a constant, and follows nothing.
	if s.error == 0 || !s.explainsWith(left, len(s.finite)-1) || (!s.varies() && left > s.noise) {
		return fit{}
	}
	found := fit{
		holds: true, left: left, undoing: "Subtracting that", explanation: fmt.Sprintf("is the reference plus %.6g", added),
		fix:      "Find that constant in what makes this tensor: a mean that is not subtracted, a bias, or a zero point.",
		evidence: []analysis.Evidence{{Name: "offset", Value: added}},
	}
	if s.Stats.Integer {
		found.fix = "Check how this index is counted: the past length, the first position, or a token offset."
	}
	if s.Repeats > 0 {
		found.explanation += fmt.Sprintf(", and is as far off at %d later steps", s.Repeats)
	}
	return found
}}
