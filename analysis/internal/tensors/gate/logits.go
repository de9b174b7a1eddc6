package gate

import (
	"math"
	"slices"

	"gpudiag/analysis/internal/tensors/tensordiff"
)

// These are part of TensorRT-Model-Connect's definitions.
const (
	// topTokens is the k of unstable_topk_hit_rate.
	topTokens = 5
	// cosineQuantile is that of logit_cosine_p5, and errorQuantile that of logit_rel_l2_p95.
	cosineQuantile = 0.05
	errorQuantile  = 0.95
)

// LogitOutcome is the judgement of all steps' logits together.
type LogitOutcome struct {
	// Checked is false if no threshold could be evaluated.
	Checked bool
	Failure string
	// RowFails tells the rows that a failure is due to.
	RowFails func(tensordiff.Row) bool
	// Unchecked lists the keys that need a stable_margin which the gate lacks.
	Unchecked []string
	// Undecided is a failure that one of those might excuse.
	Undecided string
}

// A clause is a threshold, or a combination of them, evaluated. The zero clause is one that the gate lacks.
type clause struct {
	isSet    bool
	failure  string
	rowFails func(tensordiff.Row) bool
}

// JudgeLogits applies (cosine or relative L2) and (agreement or (stable steps and unstable steps)).
// It leaves out the keys that the gate lacks.
func (g *Gate) JudgeLogits(rows []tensordiff.Row) LogitOutcome {
	closeness := anyOf(
		g.quantileClause(keyCosineP5, rows, cosineQuantile, cosineOfRow),
		g.quantileClause(keyRelativeP95, rows, errorQuantile, errorOfRow),
	)
	tokens := g.shareClause(keyAgreement, rows, hasSameTop)
	var outcome LogitOutcome
	if margin := g.find(keyStableMargin); margin != nil {
		tokens = anyOf(tokens, g.marginClause(rows, *margin.Limit))
	} else {
		outcome.Unchecked = slices.DeleteFunc([]string{keyStableMatch, keyUnstableHit}, func(key string) bool {
			return g.find(key) == nil
		})
	}
	outcome.Checked = closeness.isSet || tokens.isSet

	if len(outcome.Unchecked) > 0 { // the alternative that cannot be evaluated might hold
		outcome.Undecided = tokens.failure
		tokens = clause{}
	}
	whole := allOf(closeness, tokens)
	outcome.Failure = whole.failure
	outcome.RowFails = whole.rowFails
	return outcome
}

func cosineOfRow(row tensordiff.Row) float64 { return row.Cosine }

func errorOfRow(row tensordiff.Row) float64 { return row.RelativeL2 }

func hasSameTop(row tensordiff.Row) bool { return row.ReferenceTop == row.CandidateTop }

func isInTopTokens(row tensordiff.Row) bool { return row.Rank < topTokens }

// marginClause asks less of the rows whose two best tokens are closer than the margin.
func (g *Gate) marginClause(rows []tensordiff.Row, margin float64) clause {
	stable := slices.DeleteFunc(slices.Clone(rows), func(row tensordiff.Row) bool { return row.Margin < margin })
	unstable := slices.DeleteFunc(slices.Clone(rows), func(row tensordiff.Row) bool { return row.Margin >= margin })
	return allOf(
		g.shareClause(keyStableMatch, stable, hasSameTop),
		g.shareClause(keyUnstableHit, unstable, isInTopTokens),
	)
}

// quantileClause evaluates a key that bounds a quantile of one figure of the rows.
func (g *Gate) quantileClause(key string, rows []tensordiff.Row, q float64, of func(tensordiff.Row) float64) clause {
	threshold := g.find(key)
	if threshold == nil {
		return clause{}
	}
	values := make([]float64, len(rows))
	for i, row := range rows {
		values[i] = of(row)
	}
	return clause{
		isSet:    true,
		failure:  threshold.failure(quantile(values, q)),
		rowFails: func(row tensordiff.Row) bool { return !threshold.holds(of(row)) },
	}
}

// shareClause evaluates a key that bounds the share of the rows that pass a test. That of no rows is 1.
func (g *Gate) shareClause(key string, rows []tensordiff.Row, passes func(tensordiff.Row) bool) clause {
	threshold := g.find(key)
	if threshold == nil {
		return clause{}
	}
	passing := 0
	for _, row := range rows {
		if passes(row) {
			passing++
		}
	}
	share := 1.0
	if len(rows) > 0 {
		share = float64(passing) / float64(len(rows))
	}
	return clause{
		isSet:    true,
		failure:  threshold.failure(share),
		rowFails: func(row tensordiff.Row) bool { return !hasSameTop(row) },
	}
}

// anyOf holds if either clause does. One that is not set does not count.
func anyOf(a, b clause) clause {
	switch {
	case !a.isSet:
		return b
	case !b.isSet:
		return a
	case a.failure == "" || b.failure == "":
		return clause{isSet: true}
	}
	a.failure += ", and " + b.failure
	return a
}

// allOf holds if both clauses do. One that is not set does not count.
func allOf(a, b clause) clause {
	if a.failure != "" || !b.isSet {
		return a
	}
	return b
}

// quantile interpolates as numpy.quantile does. It sorts the values.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	if len(values) == 0 || math.IsNaN(values[0]) {
		return math.NaN()
	}
	below, fraction := math.Modf(q * float64(len(values)-1))
	low := values[int(below)]
	high := values[min(int(below)+1, len(values)-1)]
	return low + fraction*(high-low)
}
