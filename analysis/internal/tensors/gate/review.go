package gate

import (
	"fmt"

	"gpudiag/analysis/internal/tensors/tensordiff"
)

// Vacuous reports whether the threshold's value alone shows that unrelated or all-zero values would pass it.
func (t Threshold) Vacuous() bool {
	switch {
	case t.measure == nil || t.measure == classCosine:
		return false
	case t.measure.atLeast:
		return *t.Limit <= 0
	}
	return t.measure.relative && *t.Limit >= 1
}

// PassesZeros reports whether a candidate of all zeros would pass in place of this one, although the reference is not zero.
func (g *Gate) PassesZeros(stats *tensordiff.Stats, roles Role) bool {
	if stats.ShapesDiffer || stats.Integer || stats.MaxReference == 0 {
		return false
	}
	zeros := tensordiff.Stats{Count: stats.Count, Finite: stats.Finite, ReferenceSquares: stats.ReferenceSquares, ErrorSquares: stats.ReferenceSquares, MaxError: stats.MaxReference}
	if tolerance, _ := g.Tolerance(); stats.MaxReference > tolerance.Allowed(stats.MaxReference) {
		zeros.Outside = 1
	}
	outcome := g.Judge(&zeros, roles)
	return outcome.Checked && outcome.Failure == ""
}

// TighterThanRounding gives the evidence that one rounding, to the coarser side's precision, can break the gate. It is empty otherwise.
func (g *Gate) TighterThanRounding(stats *tensordiff.Stats, roles Role) string {
	precision := stats.Coarser()
	if stats.ShapesDiffer || stats.Integer || stats.MaxReference == 0 {
		return ""
	}
	// Rounding errs by up to half a step, and on average by about a third of the roundoff.
	halfStep := precision.HalfStep(stats.MaxReference)
	typical := precision.Roundoff / 3
	if tolerance, set := g.Tolerance(); set && halfStep > tolerance.Allowed(stats.MaxReference) {
		return fmt.Sprintf("rounding a value of %.4g to %s errs by up to %.2g, where the gate allows %.2g", stats.MaxReference, precision.Name, halfStep, tolerance.Allowed(stats.MaxReference))
	}
	rounded := *stats
	rounded.MaxError = halfStep
	rounded.ErrorSquares = stats.ReferenceSquares * typical * typical
	rounded.Products = stats.ReferenceSquares
	rounded.CandidateSquares = stats.ReferenceSquares + rounded.ErrorSquares
	for _, threshold := range g.Thresholds {
		if threshold.Checkable() && threshold.measure.of != nil && threshold.role&roles != 0 {
			if value := threshold.measure.of(&rounded); !threshold.holds(value) {
				return fmt.Sprintf("after nothing but one rounding to %s, %s", precision.Name, threshold.failure(value))
			}
		}
	}
	return ""
}
