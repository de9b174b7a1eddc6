package cause

import (
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis"
)

// maxUnfollowedShare is how much of the candidate a fit may leave. Small unrelated values are not the reference times nearly nothing.
const maxUnfollowedShare = 0.25

var scale = hypothesis{id: "scale", test: func(s *survey) fit {
	if !slices.ContainsFunc(s.finite, func(p point) bool { return p.reference != s.finite[0].reference }) {
		return fit{notRun: "too few different values"}
	}
	var products, referenceSquares, candidateSquares float64
	for _, p := range s.finite {
		products = products + p.reference*p.candidate
		referenceSquares = referenceSquares + p.reference*p.reference
		candidateSquares = candidateSquares + p.candidate*p.candidate
	}
	factor := products / referenceSquares
	left := s.leftBy(func(p point) float64 { return factor * p.reference })
	if factor == 0 || s.error == 0 || !s.explainsWith(left, len(s.finite)-1) || left > maxUnfollowedShare*rootMean(candidateSquares, len(s.finite)) {
		return fit{}
	}
	explanation := fmt.Sprintf("is the reference times %.6g", factor)
	if math.Abs(factor) < 0.9 {
		explanation += fmt.Sprintf(" (1/%.5g)", 1/factor)
	}
	return fit{
		holds: true, left: left, undoing: "Dividing by that", explanation: explanation, evidence: []analysis.Evidence{{Name: "factor", Value: factor}},
		fix: "Find that factor in what makes this tensor: a pixel range (255), 1/sqrt(head size), a Q/DQ scale, or a weight that is scaled twice or not at all.",
	}
}}

// explainsWith asks more of a fit that has few values to spare, which halves an error by chance.
func (s *survey) explainsWith(left float64, spare int) bool {
	const ample = 32
	if spare < minTelling-1 && left > noiseSlack*s.noise {
		return false
	}
	return s.explains(left) && (spare >= ample || left <= clearShare*s.error)
}
