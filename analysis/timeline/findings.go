package timeline

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gpudiag/analysis"
)

// worthwhilePct is the smallest gain that shows reliably in a measurement.
const worthwhilePct = 5

// A rule looks for one pattern. Each is in a file of its own, with its thresholds.
type rule struct {
	id           string
	effort       analysis.Effort
	expectedWhen string
	// check returns nil if the pattern is not there.
	check func(*inspection) *lead
}

// playbook's order decides among findings of equal rank: causes come before their symptoms.
var playbook = []*rule{
	&straggler, &hostGaps, &allocationChurn, &blockingSync, &tinyKernels, &unifiedMemoryMigration, &pageableCopies, &noCopyOverlap, &exposedCommunication, &dominantKernel,
}

// A lead is what a rule found.
type lead struct {
	*rule
	// title is a clause that starts in lower case.
	title, action string
	evidence      []analysis.Evidence
	confidence    analysis.Confidence
	// gainPct is the share of the window that the fix can win. With isGuess it only ranks the lead.
	gainPct float64
	isGuess bool
}

func (k *inspection) review() (leads []*lead) {
	if k.class == analysis.Unknown && k.why != dependency { // in any other doubtful window, the shares mean nothing
		return nil
	}
	for _, rule := range playbook {
		if found := rule.check(k); found != nil {
			found.rule = rule
			if k.confidence == analysis.Low {
				found.confidence = analysis.Low
			}
			leads = append(leads, found)
		}
	}
	return ranked(leads)
}

func ranked(leads []*lead) []*lead {
	slices.SortStableFunc(leads, func(a, b *lead) int { return cmp.Compare(b.gainPct, a.gainPct) })
	return leads
}

func (l *lead) finding() analysis.Finding {
	finding := analysis.Finding{
		ID: l.id, Title: strings.ToUpper(l.title[:1]) + l.title[1:], Confidence: l.confidence, Effort: l.effort, Evidence: l.evidence, Action: l.action, ExpectedWhen: l.expectedWhen,
	}
	if !l.isGuess {
		finding.ImpactPct = new(math.Round(l.gainPct))
	}
	return finding
}

// place words where most of a cause's idle time fell, to follow a clause.
func (r *reading) place(why cause) string {
	var places []string
	if call := r.causes.mainCall(why); call != "" {
		places = append(places, call)
	}
	if where, _ := r.causes.mainRange(why); where != "" {
		places = append(places, `"`+where+`"`)
	}
	if len(places) == 0 {
		return ""
	}
	return ", the largest share of it in " + strings.Join(places, " within ")
}
