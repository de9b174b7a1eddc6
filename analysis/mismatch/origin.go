package mismatch

import (
	"cmp"
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/tensors/cause"
	"gpudiag/analysis/internal/tensors/tensordiff"
)

// How far an error rises above the noise decides how much more it takes to believe in a fault there.
const (
	// weakRise is more than clean layers add. It counts if the error has a structure.
	weakRise = 2.5
	// suspectRise counts without one, if nothing better is found.
	suspectRise = 4
	// strongRise counts by itself.
	strongRise = 8
	// certainRise is more than any layer amplifies, so it overrules a small fault before it.
	certainRise = 30
	// grossError is a relative error after which nothing downstream can be blamed.
	grossError = 0.05
	// maxRisesTested bounds the extra passes over tensors.
	maxRisesTested = 8
	// roundingShare is the part of the roundoff that one rounding gives at the least, as a relative error.
	roundingShare = 0.125
)

// A lead is a boundary where the error rises, with what the hypotheses made of it.
type lead struct {
	*boundary
	rise    float64
	finding cause.Finding
}

// findOrigin looks at what the target depends on, or at everything if there is none. It returns nil if there is neither a target nor a rise.
func (c *comparison) findOrigin(target *boundary) (*lead, error) {
	scope := c.boundaries
	if target != nil {
		scope = c.boundaries[:target.position+1]
	}
	if err := c.traceLevels(len(scope) - 1); err != nil {
		return nil, err
	}
	if gross := slices.IndexFunc(scope, func(b *boundary) bool { return b.stats.Broken() }); target == nil && gross >= 0 {
		target = scope[gross]
	}
	var flipped *boundary
	if target != nil {
		logits, err := c.argmaxSource(target)
		if err != nil {
			return nil, err
		}
		if logits != nil {
			flipped = target
			target = logits
		}
		scope = c.ancestry(target)
	}
	leads := c.rises(scope)
	if c.passed() { // only a strong rise is worth a warning then, and each test is another pass
		leads = slices.DeleteFunc(leads, func(l *lead) bool { return l.rise < strongRise })
	}
	best, err := c.bestLead(leads)
	if err != nil || best != nil || target == nil {
		return best, err
	}
	// One noisy tensor raises what all later ones seem to inherit. A structure that explains nearly all of the error still counts.
	if last := (&lead{boundary: target, rise: target.riseOver(level{})}); len(leads) == 0 || leads[len(leads)-1].boundary != target {
		last.finding, err = cause.Explain(c.ctx, c.caseOf(target))
		if err != nil || (last.finding.Structured() && last.finding.Confidence == analysis.High) {
			last.finding.Confidence = analysis.Medium
			return last, err
		}
	}
	return c.drift(scope, target, flipped), nil
}

// ancestry is the target and the boundaries that it may depend on, in order.
func (c *comparison) ancestry(target *boundary) []*boundary {
	scope := c.boundaries[:target.position+1]
	name, known := c.graphNames[target.name]
	if !known {
		return scope
	}
	above := map[string]bool{name: true}
	c.graph.Upstream(name, func(ancestor string) bool {
		above[ancestor] = true
		return true
	})
	return slices.DeleteFunc(slices.Clone(scope), func(b *boundary) bool {
		return b.step == target.step && c.graphNames[b.name] != "" && !above[c.graphNames[b.name]]
	})
}

// argmaxSource finds the float tensor of which both sides' integers are the argmax. The integers then only pass its error on.
func (c *comparison) argmaxSource(b *boundary) (*boundary, error) {
	if !b.stats.Integer || b.stats.ShapesDiffer || b.stats.Count > tensordiff.MaxRows {
		return nil, nil
	}
	for _, parent := range c.parents(b) {
		if row := parent.Reference.Shape.Row(); !parent.stats.Integer && !parent.stats.ShapesDiffer && row > 1 && row <= tensordiff.MaxRowElements && parent.stats.Count == row*b.stats.Count {
			if is, err := tensordiff.IsArgmax(c.ctx, b.Pair, parent.Pair); is || err != nil {
				return parent, err
			}
		}
	}
	return nil, nil
}

// rises lists the largest rises in order, up to the first gross one.
func (c *comparison) rises(scope []*boundary) (leads []*lead) {
	coarsest := coarsestRoundoff(scope)
	var strongest level // a branch beside an earlier rise, as K beside Q, has to rise above that too
	for _, b := range scope {
		rise := b.riseOver(strongest)
		op := c.opOf(b)
		if b.inherited.norm > 0 && slices.Contains(deciders, op) {
			rise = min(rise, suspectRise)
		}
		// What a later rounding drowns cannot be why the gate fails.
		if rise >= weakRise && max(b.own.norm, b.own.peak) >= roundingShare*coarsest {
			leads = append(leads, &lead{boundary: b, rise: rise})
			if rise < strongRise {
				continue
			}
			strongest = strongest.max(b.own)
			if b.own.norm >= grossError {
				break
			}
		}
	}
	slices.SortStableFunc(leads, func(a, b *lead) int { return cmp.Compare(b.rise, a.rise) })
	leads = leads[:min(len(leads), maxRisesTested)]
	slices.SortFunc(leads, func(a, b *lead) int { return a.position - b.position })
	return leads
}

func coarsestRoundoff(scope []*boundary) (coarsest float64) {
	for _, b := range scope {
		if b.stats.MaxError > 0 {
			coarsest = max(coarsest, b.stats.Roundoff())
		}
	}
	return coarsest
}

// bestLead takes the earliest rise that counts, unless a later one is too large to be its consequence.
func (c *comparison) bestLead(leads []*lead) (best *lead, err error) {
	var suspect *lead
	for _, l := range leads {
		l.finding, err = cause.Explain(c.ctx, c.caseOf(l.boundary))
		if err != nil {
			return nil, err
		}
		structured := l.finding.Structured()
		if !structured && slices.Contains(amplifiers, c.opOf(l.boundary)) && l.inherited.norm > 0 {
			l.rise /= amplification
		}
		switch {
		case l.rise < strongRise && (best != nil || !structured):
			if l.rise >= suspectRise && (suspect == nil || l.rise > suspect.rise) {
				suspect = l
			}
		case best == nil, l.rise >= certainRise, best.rise < strongRise, best.finding.ID == cause.PrecisionDrift && l.finding.ID != cause.PrecisionDrift,
			structured && !best.finding.Structured():
			best = l
		}
	}
	if best == nil && suspect != nil {
		suspect.finding.Confidence = analysis.Low
		return suspect, nil
	}
	return best, nil
}

// drift is the lead when no layer adds more than rounding: the first boundary that has the rounding of the coarsest precision.
func (c *comparison) drift(scope []*boundary, target, flipped *boundary) *lead {
	floor := min(roundingShare*coarsestRoundoff(scope), target.own.norm)
	start := cmp.Or(firstOf(scope, func(b *boundary) bool { return b.own.norm > 0 && b.own.norm >= floor }), target)
	size := target.stats.RelativeL2()
	finding := cause.Finding{
		ID: cause.PrecisionDrift, Confidence: analysis.Medium, Fix: cause.DriftFix,
		Explanation: fmt.Sprintf("No compared tensor adds much more error than rounding to %s does: the relative error builds up from %.2g here to %.2g at %s.",
			target.stats.Coarser().Name, start.stats.RelativeL2(), size, c.label(target.key)),
		Evidence: evidence(map[string]float64{"relative_l2_at_origin": start.stats.RelativeL2(), "relative_l2_at_end": size, "roundoff": target.stats.Roundoff()}),
		NotRun:   []string{"the other causes: no tensor's error stands out from the noise, so a fault as small as the rounding would not show"},
	}
	if start == target {
		finding.Explanation = fmt.Sprintf("Its relative error of %.2g is no more than a few roundings to %s give.", size, target.stats.Coarser().Name)
	}
	if flipped != nil {
		finding.Explanation += fmt.Sprintf(" That is enough to change its argmax, %s.", c.label(flipped.key))
	}
	found := &lead{boundary: start, finding: finding}
	// Over layers that were not dumped, a small fault and much rounding grow alike.
	if size > grossError || (c.hiddenBefore(target) && size > suspectRise*target.stats.Roundoff()) {
		found.finding.Confidence = analysis.Low
		found.finding.Explanation += " A fault that hides in that noise, or between the compared tensors, would look the same."
	}
	return found
}

func firstOf(boundaries []*boundary, holds func(*boundary) bool) *boundary {
	if i := slices.IndexFunc(boundaries, holds); i >= 0 {
		return boundaries[i]
	}
	return nil
}
