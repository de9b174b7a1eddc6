package mismatch

import (
	"fmt"
	"slices"
)

// vacuousTensorShare of the float tensors may pass as zeros without a warning. A few small ones are under any atol.
const vacuousTensorShare = 0.5

// needsReview closes every doubt about a gate. An answer shows the evidence, and never a value that would pass.
const needsReview = " The verdict stands. Changing the gate needs its owner's review."

// warnOfVacuousGate warns of a gate that can hardly fail.
func (c *comparison) warnOfVacuousGate() {
	var keys []string
	for _, t := range c.gate.Thresholds {
		if t.Checkable() && t.Vacuous() {
			keys = append(keys, t.String())
		}
	}
	if len(keys) > 0 {
		c.warn(fmt.Sprintf("Part of the gate looks too loose: unrelated or all-zero values would meet %s.%s",
			listAll(keys), needsReview))
		return
	}

	floats := 0
	lastPassesZeros := false
	var passingZeros []string
	for _, b := range c.boundaries {
		if b.outcome.Ratio == nil || b.stats.MaxReference == 0 {
			continue
		}
		floats++
		lastPassesZeros = c.gate.PassesZeros(&b.stats, b.roles)
		if lastPassesZeros {
			passingZeros = append(passingZeros, c.label(b.key))
		}
	}
	if lastPassesZeros || float64(len(passingZeros)) > vacuousTensorShare*float64(floats) {
		c.warn(fmt.Sprintf("The gate looks too loose: all zeros would pass in %d of %d float tensors (%s).%s",
			len(passingZeros), floats, listNames(passingZeros), needsReview))
	}
}

// warnOfPassingNaN warns of NaN that equal_nan lets pass.
func (c *comparison) warnOfPassingNaN() {
	withNaN := slices.DeleteFunc(slices.Clone(c.boundaries), func(b *boundary) bool {
		return b.stats.BothNaN == 0 || b.fails()
	})
	if len(withNaN) > 0 {
		c.warn(fmt.Sprintf("Both sides have NaN in the same elements of %s, first in %s. "+
			"That passes only because the gate sets equal_nan.", countTensors(len(withNaN)), c.label(withNaN[0].key)))
	}
}

// warnOfTightGate warns if rounding alone could fail the gate at a boundary, and reports whether it could.
func (c *comparison) warnOfTightGate(b *boundary) (isTight bool) {
	evidence := c.gate.TighterThanRounding(&b.stats, b.roles)
	if evidence == "" {
		return false
	}
	c.warn(fmt.Sprintf("The gate looks too tight for the precision of %s: %s.%s",
		c.label(b.key), evidence, needsReview))
	if b.Candidate.SixDigits || b.Reference.SixDigits {
		c.suggest("Dump with trtexec --dumpRawBindingsToFile, which is exact. --exportOutput prints only six digits.")
	}
	return true
}
