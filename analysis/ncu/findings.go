package ncu

import (
	"cmp"
	"math"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// worthwhilePct is the smallest gain that shows reliably in a measurement.
	worthwhilePct = 5
	// lowConfidenceOdds turns the gain of a lead that may well be wrong into the gain to expect.
	lowConfidenceOdds = 0.5
)

// A rule looks for one pattern. Each is in a file of its own, with its thresholds.
type rule struct {
	id           string
	effort       analysis.Effort
	expectedWhen string
	// nvidia lists NVIDIA's rules for the same pattern, whose estimate is quoted as evidence.
	nvidia []string
	// needsLength is set if a short launch's start and drain would pass for the pattern.
	needsLength bool
	// measured reports whether the file can tell. Only then is check called.
	measured func(*inspection) bool
	// check returns nil if the pattern is not there.
	check func(*inspection) *lead
}

// playbook's order decides among findings of equal rank: causes come before their symptoms.
var playbook = []*rule{
	&debugBuild, &smallGrid, &fp64Arithmetic, &uncoalescedAccess, &sparseStores, &bankConflicts, &localMemory, &atomicContention,
	&branchDivergence, &tailEffect, &tensorCoresUnused, &barrierStalls, &lowOccupancy, &noOverlap, &memoryLatency, &bandwidthSaturated,
}

// A lead is what a rule found.
type lead struct {
	*rule
	// title is a clause that starts in lower case, unless with a name.
	title, action string
	evidence      evidence
	location      *analysis.Location
	confidence    analysis.Confidence
	gainPct       ncudata.Number
	// rank orders a lead whose gain has no estimate. By default it counts as just worthwhile.
	rank ncudata.Number
}

func (l *lead) worth() float64 { return l.gainPct.Or(l.rank).Or(ncudata.Measured(worthwhilePct)).Value }

// A review is the outcome of all the rules.
type review struct {
	leads []*lead // most valuable first
	// unchecked holds the ids of the rules whose numbers the file lacks.
	unchecked []string
	// skipped holds those of the rules that the launch is too short for.
	skipped []string
}

func (k *inspection) review() (r review) {
	for _, rule := range playbook {
		switch {
		case rule.needsLength && k.isShort():
			r.skipped = append(r.skipped, rule.id)
		case !rule.measured(k):
			r.unchecked = append(r.unchecked, rule.id)
		default:
			if found := rule.check(k); found != nil {
				found.rule = rule
				if found.confidence == analysis.Low {
					found.gainPct = found.gainPct.Scaled(lowConfidenceOdds)
				}
				r.leads = append(r.leads, found)
			}
		}
	}
	slices.SortStableFunc(r.leads, func(a, b *lead) int { return cmp.Compare(b.worth(), a.worth()) })
	return r
}

func (r review) has(id string) bool {
	return slices.ContainsFunc(r.leads, func(l *lead) bool { return l.id == id })
}

// judged reports whether the rule's silence means that its pattern is not there.
func (r review) judged(id string) bool {
	return !slices.Contains(r.unchecked, id) && !slices.Contains(r.skipped, id)
}

// best is the lead to act on, or nil if none is worth the work.
func (r review) best() *lead {
	if len(r.leads) == 0 || r.leads[0].worth() < worthwhilePct {
		return nil
	}
	return r.leads[0]
}

// impactPct is in whole percent, which is all that the estimate is good for. A short launch is mostly fixed cost, and gets none.
func (k *inspection) impactPct(l *lead) ncudata.Number {
	return ncudata.Number{Value: math.Round(l.gainPct.Value * k.variableShare()), Known: l.gainPct.Known && !k.isShort()}
}

func (k *inspection) finding(l *lead) analysis.Finding {
	finding := analysis.Finding{
		ID: l.id, Title: phrase.Capitalize(l.title), ImpactPct: rounded(k.impactPct(l)), Confidence: l.confidence, Effort: l.effort, Location: l.location,
		Evidence: slices.Concat(l.evidence, storedEstimate(k.results.Rules, l.nvidia)), Action: l.action, ExpectedWhen: l.expectedWhen,
	}
	if l.gainPct.Below(worthwhilePct) {
		finding.Action = "This is not what limits the kernel, so expect little. " + l.action
	}
	return finding
}
