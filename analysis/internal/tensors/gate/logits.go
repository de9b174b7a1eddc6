package gate

import (
	"math"
	"slices"
	"strings"

	"gpudiag/analysis/internal/tensors/tensordiff"
)

// topTokens is the k of unstable_topk_hit_rate.
const topTokens = 5

// LogitOutcome is the judgement of all steps' logits together.
type LogitOutcome struct {
	// Checked is false if no threshold could be evaluated.
	Checked bool
	Failure string
	// Blames tells the rows that a failure is due to.
	Blames func(tensordiff.Row) bool
	// Unchecked lists the keys that need a stable_margin which the gate lacks.
	Unchecked []string
	// Undecided is a failure that one of those might excuse.
	Undecided string
}

// A clause is one threshold, evaluated.
type clause struct {
	failure string
	blames  func(tensordiff.Row) bool
}

// OverRows reports whether the threshold is about all steps' logits together.
func (t Threshold) OverRows() bool { return t.Checkable() && t.measure.of == nil && t.role == Logits }

// JudgeLogits applies (cosine or relative L2) and (agreement or (clear steps and close steps)), leaving out the keys that the gate lacks.
func (g *Gate) JudgeLogits(rows []tensordiff.Row) (outcome LogitOutcome) {
	evaluate := func(key string, value float64, blames func(Threshold, tensordiff.Row) bool) []clause {
		threshold := g.find(key)
		if threshold == nil {
			return nil
		}
		outcome.Checked = true
		if threshold.holds(value) {
			return []clause{{}}
		}
		return []clause{{threshold.failure(value), func(row tensordiff.Row) bool { return blames(*threshold, row) }}}
	}
	agrees := func(row tensordiff.Row) bool { return row.ReferenceTop == row.CandidateTop }
	disagrees := func(_ Threshold, row tensordiff.Row) bool { return !agrees(row) }
	closeness := slices.Concat(
		evaluate(keyCosineP5, percentile(rows, 0.05, func(row tensordiff.Row) float64 { return row.Cosine }),
			func(t Threshold, row tensordiff.Row) bool { return !t.holds(row.Cosine) }),
		evaluate(keyRelativeP95, percentile(rows, 0.95, func(row tensordiff.Row) float64 { return row.RelativeL2 }),
			func(t Threshold, row tensordiff.Row) bool { return !t.holds(row.RelativeL2) }))
	tokens := evaluate(keyAgreement, share(rows, agrees), disagrees)
	if margin := g.find(keyStableGap); margin != nil {
		clearRows := slices.DeleteFunc(slices.Clone(rows), func(row tensordiff.Row) bool { return row.Margin < *margin.Limit })
		closeRows := slices.DeleteFunc(slices.Clone(rows), func(row tensordiff.Row) bool { return row.Margin >= *margin.Limit })
		tokens = append(tokens, both(slices.Concat(
			evaluate(keyStableMatch, share(clearRows, agrees), disagrees),
			evaluate(keyUnstableHit, share(closeRows, func(row tensordiff.Row) bool { return row.Rank < topTokens }), disagrees)))...)
	} else {
		for _, key := range []string{keyStableMatch, keyUnstableHit} {
			if g.find(key) != nil {
				outcome.Unchecked = append(outcome.Unchecked, key)
			}
		}
		if len(outcome.Unchecked) > 0 && len(tokens) > 0 && tokens[0].failure != "" { // the alternative that cannot be evaluated might hold
			outcome.Undecided = tokens[0].failure
			tokens = nil
		}
	}
	if failed := both(slices.Concat(either(closeness), either(tokens))); len(failed) > 0 {
		outcome.Failure = failed[0].failure
		outcome.Blames = failed[0].blames
	}
	return outcome
}

// either is one clause that holds if any does, or none if there are none.
func either(clauses []clause) []clause {
	var failures []string
	for _, c := range clauses {
		if c.failure == "" {
			return []clause{{}}
		}
		failures = append(failures, c.failure)
	}
	if len(clauses) == 0 {
		return nil
	}
	return []clause{{strings.Join(failures, ", and "), clauses[0].blames}}
}

// both is one clause that holds if all do, or none if there are none.
func both(clauses []clause) []clause {
	for _, c := range clauses {
		if c.failure != "" {
			return []clause{c}
		}
	}
	return clauses[:min(len(clauses), 1)]
}

// percentile interpolates as numpy.percentile does.
func percentile(rows []tensordiff.Row, fraction float64, of func(tensordiff.Row) float64) float64 {
	values := make([]float64, len(rows))
	for i, row := range rows {
		values[i] = of(row)
	}
	slices.Sort(values)
	if len(values) == 0 || math.IsNaN(values[0]) {
		return math.NaN()
	}
	below, part := math.Modf(fraction * float64(len(values)-1))
	low := values[int(below)]
	high := values[min(int(below)+1, len(values)-1)]
	return low + part*(high-low)
}

// share is 1 of no rows.
func share(rows []tensordiff.Row, holds func(tensordiff.Row) bool) float64 {
	if len(rows) == 0 {
		return 1
	}
	held := 0
	for _, row := range rows {
		if holds(row) {
			held++
		}
	}
	return float64(held) / float64(len(rows))
}

// Parameter reports whether the key only steers other thresholds.
func (t Threshold) Parameter() bool { return t.Key == keyStableGap }

// CanEvaluate reports whether tensors can show that one of the gate's thresholds holds, given the gate's parameters.
func (g *Gate) CanEvaluate(t Threshold) bool {
	return t.Checkable() && ((t.Key != keyStableMatch && t.Key != keyUnstableHit) || g.find(keyStableGap) != nil)
}
