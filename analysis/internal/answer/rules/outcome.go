package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
)

// defaultFindings is as many as can be tried in one sitting.
const defaultFindings = 5

// SeeNotChecked ends a warning about rules that could not run. A report puts their ids in its place.
const SeeNotChecked = "See not_checked."

// An Outcome is what all of a subject's rules made of one input.
type Outcome struct {
	// Results has the largest gain first.
	Results []*Result
	// NotChecked has the ids of the rules that can say nothing: the unmeasured, and then those that do not apply.
	NotChecked []string
	// Unmeasured has the ids of the rules that a fuller capture would let run.
	Unmeasured []string

	// sizes has an entry for every rule, in the rules' order.
	sizes []patternSize
}

type patternSize struct {
	id      string
	measure func() (size float64, known bool)
}

// Result is what one rule found, or nil.
func (o Outcome) Result(id string) *Result {
	for _, result := range o.Results {
		if result.ID == id {
			return result
		}
	}
	return nil
}

// Has reports whether the rule found its pattern.
func (o Outcome) Has(id string) bool { return o.Result(id) != nil }

// Checked reports whether the rule ran, so that its silence means that the pattern is not there.
func (o Outcome) Checked(id string) bool { return !slices.Contains(o.NotChecked, id) }

// Distinct is the results as an answer lists them: those that ask for the same change become one.
func (o Outcome) Distinct() []*Result {
	var distinct []*Result
	for _, result := range o.Results {
		at := slices.IndexFunc(distinct, result.hasSameAction)
		if at < 0 {
			distinct = append(distinct, result)
		} else {
			distinct[at] = distinct[at].covering(result)
		}
	}
	return distinct
}

func (r *Result) hasSameAction(other *Result) bool {
	return r.Action == other.Action || (r.Remedy != "" && r.Remedy == other.Remedy)
}

// covering is a copy that also states a lesser result's facts. Gains overlap, so the larger one stands.
func (r *Result) covering(lesser *Result) *Result {
	merged := *r
	merged.Title += "; " + lesser.Title
	merged.Covers = append(slices.Clip(r.Covers), lesser.ID)
	merged.Location = cmp.Or(r.Location, lesser.Location)
	if len(r.Items) == 0 {
		merged.Items = lesser.Items
	}
	merged.Evidence = slices.Clip(r.Evidence)
	for _, fact := range lesser.Evidence {
		hasSameName := func(known analysis.Evidence) bool { return known.Name == fact.Name }
		if !slices.ContainsFunc(r.Evidence, hasSameName) {
			merged.Evidence = append(merged.Evidence, fact)
		}
	}
	return &merged
}

// Top keeps the first findings of a whole answer, and warns of the rest. A limit of 0 is the default.
func Top[Finding any](findings []Finding, limit int, idOf func(Finding) string) (kept []Finding, warnings []string) {
	if limit <= 0 {
		limit = defaultFindings
	}
	if len(findings) <= limit {
		return slices.Clone(findings), nil
	}
	var leftOut []string
	for _, finding := range findings[limit:] {
		leftOut = append(leftOut, idOf(finding))
	}
	warning := fmt.Sprintf("findings lists %d of %d. Left out: %s. Raise max_findings to see them.",
		limit, len(findings), strings.Join(leftOut, ", "))
	return slices.Clone(findings[:limit]), []string{warning}
}

// IDOf is the idOf for plain findings.
func IDOf(finding analysis.Finding) string { return finding.ID }
