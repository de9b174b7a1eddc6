package gate

import (
	"fmt"

	"gpudiag/analysis/internal/tensors/tensordiff"
)

// typicalRoundingShare of the roundoff is the relative error that one rounding gives on average.
const typicalRoundingShare = 1.0 / 3

// Vacuous reports whether the threshold's value alone shows that unrelated or all-zero values would pass it.
func (t Threshold) Vacuous() bool {
	switch {
	case t.metric == nil || t.metric == classCosine:
		return false
	case t.metric.isSimilarity:
		return *t.Limit <= 0
	}
	return t.metric.isRelative && *t.Limit >= 1
}

// PassesZeros reports whether a candidate of all zeros would pass in place of this one, where the reference is not.
func (g *Gate) PassesZeros(stats *tensordiff.Stats, roles Role) bool {
	if !hasFloatValues(stats) {
		return false
	}
	zeros := tensordiff.Stats{
		Count:            stats.Count,
		Finite:           stats.Finite,
		ReferenceSquares: stats.ReferenceSquares,
		ErrorSquares:     stats.ReferenceSquares,
		MaxError:         stats.MaxReference,
	}
	if tolerance, _ := g.Tolerance(); stats.MaxReference > tolerance.Allowed(stats.MaxReference) {
		zeros.Outside = 1
	}
	outcome := g.Judge(&zeros, roles)
	return outcome.Checked && outcome.Failure == ""
}

// TighterThanRounding gives the evidence that one rounding, to the coarser side's precision, can break the gate.
// It is empty otherwise.
func (g *Gate) TighterThanRounding(stats *tensordiff.Stats, roles Role) string {
	if !hasFloatValues(stats) {
		return ""
	}
	precision := stats.Coarser()
	halfStep := precision.HalfStep(stats.MaxReference)
	tolerance, hasTolerance := g.Tolerance()
	allowed := tolerance.Allowed(stats.MaxReference)
	if hasTolerance && halfStep > allowed {
		return fmt.Sprintf("rounding a value of %.4g to %s gives an error of up to %.2g, but the gate allows %.2g",
			stats.MaxReference, precision.Name, halfStep, allowed)
	}

	// These are the figures of a candidate that is the reference, rounded once.
	typical := typicalRoundingShare * precision.Roundoff
	rounded := *stats
	rounded.MaxError = halfStep
	rounded.ErrorSquares = stats.ReferenceSquares * typical * typical
	rounded.Products = stats.ReferenceSquares
	rounded.CandidateSquares = stats.ReferenceSquares + rounded.ErrorSquares
	for _, threshold := range g.Thresholds {
		if !threshold.appliesTo(roles) {
			continue
		}
		if failure := threshold.failure(threshold.metric.of(&rounded)); failure != "" {
			return fmt.Sprintf("after a single rounding to %s, %s", precision.Name, failure)
		}
	}
	return ""
}

// hasFloatValues reports whether floats were compared, against a reference that is not all zero.
func hasFloatValues(stats *tensordiff.Stats) bool {
	return !stats.ShapesDiffer && !stats.Integer && stats.MaxReference != 0
}
