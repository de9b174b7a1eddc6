package mismatch

import (
	"fmt"

	"gpudiag/analysis/internal/answer/phrase"
)

// needsReview closes every doubt about a gate. We show the evidence, and never a value that would pass.
const needsReview = " The verdict stands; changing the gate needs its owner's review."

// reviewGate warns of a gate that can hardly fail, and of NaN that it lets pass.
func (c *comparison) reviewGate() {
	var keys, blind []string
	for _, t := range c.gate.Thresholds {
		if t.Checkable() && t.Vacuous() {
			keys = append(keys, t.String())
		}
	}
	if len(keys) > 0 {
		c.warn("The gate looks vacuous in part: unrelated or all-zero values would meet " + phrase.List(keys, len(keys)) + "." + needsReview)
	}
	var floats, nans int
	var last, firstNaN *boundary
	for _, b := range c.boundaries {
		if b.outcome.Ratio != nil && b.stats.MaxReference > 0 {
			floats = floats + 1
			last = b
			if c.gate.PassesZeros(&b.stats, b.roles) {
				blind = append(blind, c.label(b.key))
			}
		}
		if b.stats.BothNaN > 0 && !b.fails() {
			nans++
			if firstNaN == nil {
				firstNaN = b
			}
		}
	}
	// A few small intermediate tensors are under any atol. The last tensor, or most of them, should not be.
	if len(blind) > 0 && (2*len(blind) > floats || blind[len(blind)-1] == c.label(last.key)) && len(keys) == 0 {
		c.warn(fmt.Sprintf("The gate looks vacuous: an all-zero candidate would pass it at %d of %d float tensors (%s).%s", len(blind), floats, listNames(blind), needsReview))
	}
	if nans > 0 {
		c.warn(fmt.Sprintf("Both sides have NaN at the same places in %s, first in %s. That passes only because the gate sets equal_nan.", phrase.Count(nans, "tensor", "tensors"), c.label(firstNaN.key)))
	}
}

// reviewTightness warns if rounding alone could fail the gate at a boundary, and reports whether it did.
func (c *comparison) reviewTightness(b *boundary) bool {
	evidence := c.gate.TighterThanRounding(&b.stats, b.roles)
	if evidence != "" {
		c.warn(fmt.Sprintf("The gate is tighter than the precision of %s can be expected to meet: %s.%s", c.label(b.key), evidence, needsReview))
	}
	if evidence != "" && (b.Candidate.SixDigits || b.Reference.SixDigits) {
		c.suggest("Dump with trtexec --dumpRawBindingsToFile, which keeps every bit; --exportOutput prints six digits.")
	}
	return evidence != ""
}
