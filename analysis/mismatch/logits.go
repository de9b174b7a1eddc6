package mismatch

import (
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/tensors/gate"
	"gpudiag/analysis/internal/tensors/tensordiff"
)

const (
	// trendPoints is how many figures show the error's course.
	trendPoints = 16
	// A trend has to change the error by trendFactor, since noise alone doubles it from step to step. A jump is sudden, and more.
	trendFactor, jumpFactor = 3, 10
)

// judgeLogits compares the logits row by row, and applies the thresholds over all rows. It returns the keys that it could not apply.
func (c *comparison) judgeLogits() (skipped []string, err error) {
	logits := c.logitBoundaries()
	rows, err := tensordiff.Rows(c.ctx, pairsOf(logits))
	if err != nil {
		return nil, err
	}
	all := slices.Concat(rows...)
	if len(all) > 1 {
		c.describeLogits(logits, rows, all)
	}
	if len(all) == 0 || c.holders[gate.Logits] == "" {
		for _, t := range c.gate.Thresholds {
			if t.OverRows() {
				skipped = append(skipped, t.Key)
			}
		}
		return skipped, nil
	}
	outcome := c.gate.JudgeLogits(all)
	if outcome.Undecided != "" {
		c.leftUnchecked("In the logits, " + outcome.Undecided + ". The gate's alternative to that needs a stable_margin, which it lacks, so the family's own test has to decide.")
	}
	blamed := false
	for i, b := range logits {
		b.outcome.Checked = b.outcome.Checked || outcome.Checked
		if outcome.Failure != "" && (slices.ContainsFunc(rows[i], outcome.Blames) || (!blamed && i == len(logits)-1)) {
			blamed = true
			if !b.fails() {
				b.outcome.Failure = outcome.Failure
				b.outcome.Ratio = nil // the ratio was to thresholds that hold
			}
		}
	}
	return outcome.Unchecked, nil
}

// logitBoundaries is the logits at each step. Without a hint, the last float tensor of a dump with steps stands in for the report alone.
func (c *comparison) logitBoundaries() (logits []*boundary) {
	name := c.holders[gate.Logits]
	for _, b := range c.boundaries {
		if c.holders[gate.Logits] == "" && c.hasSteps() && !b.stats.Integer && b.Reference.Shape.Count() == b.Reference.Shape.Row() {
			name = b.name
		}
	}
	var rows int64
	for _, b := range c.boundaries {
		if size := b.Reference.Shape.Row(); b.name == name && !b.stats.ShapesDiffer && b.stats.Count > 0 {
			rows += b.stats.Count / size
			if size < 2 || size > tensordiff.MaxRowElements || rows > tensordiff.MaxRows {
				return nil
			}
			logits = append(logits, b)
		}
	}
	return logits
}

func (c *comparison) describeLogits(logits []*boundary, rows [][]tensordiff.Row, all []tensordiff.Row) {
	described := &Logits{Name: shortName(logits[0].name), Rows: len(all)}
	agreeing := 0
	for i, b := range logits {
		for j, row := range rows[i] {
			if row.ReferenceTop == row.CandidateTop {
				agreeing++
			} else if described.FirstFlipRow == nil {
				described.FirstFlipStep, described.FirstFlipRow, described.FirstFlipMargin = c.stepOf(b.key), &j, figure(row.Margin)
			}
		}
	}
	described.Top1AgreementPct = phrase.Round(100 * float64(agreeing) / float64(len(all)))
	points := min(len(all), trendPoints)
	for i := range points {
		largest := 0.0
		for _, row := range all[i*len(all)/points : (i+1)*len(all)/points] {
			largest = max(largest, row.RelativeL2)
		}
		if figure(largest) == nil { // float64 logits whose squares overflow
			return
		}
		described.RelativeL2 = append(described.RelativeL2, phrase.Round(largest))
	}
	described.Trend = trendOf(described.RelativeL2, logits[0].stats.Roundoff())
	c.answer.Logits = described
}

// trendOf names the course of two or more errors. Those under the floor count as equal.
func trendOf(errors []float64, floor float64) string {
	third := max(len(errors)/3, 1)
	start := max(slices.Max(errors[:third]), floor)
	end := max(slices.Max(errors[len(errors)-third:]), floor)
	for i := 1; i < len(errors); i++ {
		if errors[i] > jumpFactor*max(slices.Max(errors[:i]), floor) {
			if errors[len(errors)-1]*jumpFactor < errors[i] {
				return "spikes"
			}
			return "jumps"
		}
	}
	switch {
	case end > trendFactor*start:
		return "growing"
	case start > trendFactor*end:
		return "shrinking"
	}
	return "flat"
}
