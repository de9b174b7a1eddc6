package rules

import (
	"fmt"

	"gpudiag/analysis/internal/answer/phrase"
)

// minChange is the share by which a pattern must shrink to count as resolved.
// With less, it has only crossed a threshold, or something else now hides it.
const minChange = 0.2

// Changes sorts the ids of the findings of two outcomes, each list in the rules' order.
type Changes struct {
	Resolved   []string
	Introduced []string
	// Remaining are found on both sides.
	Remaining []string
	// Undecided are found on one side, and cannot be checked or measured on the other.
	Undecided []string
	// Unmoved are found on one side, although the other has about as much of the pattern.
	Unmoved []string
}

// Diff compares two outcomes of the same rules.
// A finding is resolved or introduced only if its rule was checked on both sides and its size moved.
func Diff(before, after Outcome) Changes {
	var changes Changes
	for _, rule := range before.sizes {
		was := before.Has(rule.id)
		is := after.Has(rule.id)
		switch {
		case was && is:
			changes.Remaining = append(changes.Remaining, rule.id)
		case was:
			changes.addOneSided(rule.id, before, after, &changes.Resolved)
		case is:
			changes.addOneSided(rule.id, after, before, &changes.Introduced)
		}
	}
	return changes
}

// addOneSided files a finding that only one outcome has. It goes to moved if the other has clearly less of it.
func (c *Changes) addOneSided(id string, with, without Outcome, moved *[]string) {
	larger, largerKnown := with.size(id)
	smaller, smallerKnown := without.size(id)
	switch {
	case !largerKnown || !smallerKnown:
		c.Undecided = append(c.Undecided, id)
	case smaller < larger*(1-minChange):
		*moved = append(*moved, id)
	default:
		c.Unmoved = append(c.Unmoved, id)
	}
}

func (o Outcome) size(id string) (size float64, known bool) {
	for _, rule := range o.sizes {
		if rule.id == id && o.Checked(id) {
			return rule.measure()
		}
	}
	return 0, false
}

// Warnings explain the findings that one side has, and that are neither resolved nor introduced.
func (c Changes) Warnings() (warnings []string) {
	if len(c.Undecided) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"Neither resolved nor introduced, because only one side can be checked: %s.", phrase.Series(c.Undecided)))
	}
	if len(c.Unmoved) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"Neither resolved nor introduced, because the side without the finding measures much the same "+
				"or worse: %s.",
			phrase.Series(c.Unmoved)))
	}
	return warnings
}
