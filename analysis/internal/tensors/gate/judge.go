package gate

import (
	"fmt"
	"math"

	"gpudiag/analysis/internal/tensors/tensordiff"
)

// Outcome is a gate's judgement of one tensor.
type Outcome struct {
	// Checked is false if no threshold applies to the tensor and it differs.
	Checked bool
	// Failure says how the tensor fails. It is empty if it does not.
	Failure string
	// Ratio is the error as a multiple of what the tightest threshold allows, if one applies.
	Ratio *float64
}

// Judge applies the thresholds of a tensor's roles, and the rules that hold under every gate.
func (g *Gate) Judge(stats *tensordiff.Stats, roles Role) Outcome {
	outcome := Outcome{Checked: true, Failure: g.breach(stats)}
	if stats.ShapesDiffer || stats.Integer {
		return outcome
	}
	note := func(ratio float64, passes bool, failure func() string) {
		if outcome.Ratio == nil || ratio > *outcome.Ratio {
			outcome.Ratio = &ratio
		}
		if !passes && outcome.Failure == "" {
			outcome.Failure = failure()
		}
	}
	if _, set := g.Tolerance(); set {
		note(stats.WorstRatio, stats.Outside == 0, func() string {
			return fmt.Sprintf("%d of %d elements are outside the tolerance, with errors up to %.3g", stats.Outside, stats.Count, stats.MaxError)
		})
	}
	for _, threshold := range g.Thresholds {
		if threshold.Checkable() && threshold.measure.of != nil && threshold.role&roles != 0 {
			value := threshold.measure.of(stats)
			note(threshold.ratio(value), threshold.holds(value), func() string { return threshold.failure(value) })
		}
	}
	outcome.Checked = outcome.Ratio != nil || outcome.Failure != "" || stats.Identical()
	return outcome
}

// breach describes a difference that no threshold excuses.
func (g *Gate) breach(stats *tensordiff.Stats) string {
	switch {
	case stats.ShapesDiffer:
		return "the shapes differ"
	case stats.NewNonFinite > 0:
		return fmt.Sprintf("%d of %d elements are NaN or inf in the candidate only", stats.NewNonFinite, stats.Count)
	case stats.OtherNonFinite > 0:
		return fmt.Sprintf("%d of %d elements are NaN or inf in the reference and something else in the candidate", stats.OtherNonFinite, stats.Count)
	case stats.BothNaN > 0 && !g.EqualNaN:
		return fmt.Sprintf("%d of %d elements are NaN on both sides", stats.BothNaN, stats.Count)
	case stats.Integer && stats.Outside > 0:
		return fmt.Sprintf("%d of %d integers differ", stats.Outside, stats.Count)
	}
	return ""
}

func (t Threshold) limit() float64 {
	if t.measure == classCosine {
		return max(*t.Limit, classCosineFloor)
	}
	return *t.Limit
}

// holds is false for NaN, which a sum that overflowed can give.
func (t Threshold) holds(value float64) bool {
	if t.measure.atLeast {
		return value >= t.limit()
	}
	return value <= t.limit()
}

func (t Threshold) ratio(value float64) float64 {
	allowed := t.limit()
	if t.measure.atLeast {
		value = 1 - value
		allowed = 1 - allowed
	}
	switch {
	case value == 0:
		return 0
	case math.IsNaN(value):
		return math.Inf(1)
	}
	return value / allowed
}

func (t Threshold) failure(value float64) string {
	return fmt.Sprintf("the %s is %.7g against %s %v", t.measure.name, value, t.Key, t.limit())
}
