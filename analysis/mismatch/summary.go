package mismatch

import (
	"fmt"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/tensors/cause"
)

func (c *comparison) summarise(first *boundary, origin *lead) {
	compared := phrase.Count(c.answer.Compared, "tensor", "tensors")
	switch c.answer.Verdict {
	case Mismatch:
		c.answer.Summary = fmt.Sprintf("Mismatch: the gate fails %d of %s, first %s, where %s. %s", *c.answer.Failing, compared, c.label(first.key), first.outcome.Failure, c.originSentence(origin, first))
	case Match:
		c.answer.Summary = fmt.Sprintf("Match: every tensor of the reference passes the gate (%d compared). %s", c.answer.Compared, c.closestSentence())
	case PartialMatch:
		c.answer.Summary = fmt.Sprintf("Partial match: nothing fails the gate among the %s compared, but not_checked lists what was left out, so this is no pass. %s", compared, c.closestSentence())
		c.suggest("Dump what not_checked lists, or check it by the project's own test, before calling this a match.")
	case NoGate:
		lead := "No gate was given"
		if c.answer.Gate != nil {
			lead = "None of the gate's thresholds applies to these tensors"
		}
		c.answer.Summary = fmt.Sprintf("%s, so nothing passes or fails among the %s compared. ", lead, compared)
		if origin != nil {
			c.answer.Summary += c.originSentence(origin, nil)
		} else {
			c.answer.Summary += c.largestSentence()
		}
		c.suggest("For a verdict, pass the project's own gate: its file as gate, or its atol, rtol or cosine. Do not choose one to fit these errors.")
	}
	if c.passed() && origin.isFault() {
		c.answer.Summary += fmt.Sprintf(" But the error at %s is no rounding: see warnings.", c.label(origin.key))
	}
	c.answer.Summary = strings.TrimSpace(c.answer.Summary)
	if nan := firstOf(c.boundaries, func(b *boundary) bool { return b.stats.BothNaN > 0 }); nan != nil && c.answer.Verdict == NoGate {
		c.warn("Both sides have NaN, first in " + c.label(nan.key) + ".")
	}
	if c.passed() && c.dumpsIntermediates() {
		c.warn("Dumping intermediate tensors changes how TensorRT fuses layers, so this does not clear an engine that is built without them.")
	}
}

func (c *comparison) originSentence(origin *lead, first *boundary) string {
	place := "at " + c.label(origin.key)
	switch {
	case origin.boundary == first:
		place = "there"
	case first != nil:
		place = "earlier and inside the gate, " + place
	}
	if node := c.answer.Origin.Node; node != nil {
		place += " (" + node.Op + ")"
	}
	if undumped := len(c.undumpedBefore(origin.boundary)); undumped > 0 {
		place += " or in the " + phrase.Count(undumped, "undumped tensor", "undumped tensors") + " before it"
	} else if c.fewDumped() {
		place += " or anywhere before it"
	}
	found := c.answer.Cause
	hedge := map[analysis.Confidence]string{analysis.High: "the cause is", analysis.Medium: "the likely cause is", analysis.Low: "a possible cause is"}[found.Confidence]
	if found.ID == cause.Unknown {
		hedge = "the cause is"
	}
	explanation, _, _ := strings.Cut(found.Explanation, ". ")
	return fmt.Sprintf("The error begins %s; %s %s. %s.", place, hedge, found.ID, strings.TrimSuffix(explanation, "."))
}

func (c *comparison) closestSentence() string {
	var closest *boundary
	for _, b := range c.boundaries {
		if ratio := b.outcome.Ratio; ratio != nil && *ratio > 0 && (closest == nil || *ratio > *closest.outcome.Ratio) {
			closest = b
		}
	}
	if closest == nil {
		return c.largestSentence()
	}
	return fmt.Sprintf("The closest, %s, uses %s of what it allows.", c.label(closest.key), phrase.Percent(100**closest.outcome.Ratio))
}

func (c *comparison) largestSentence() string {
	var largest *boundary
	for _, b := range c.boundaries {
		if !b.stats.Identical() && (largest == nil || b.stats.RelativeL2() > largest.stats.RelativeL2()) {
			largest = b
		}
	}
	if largest == nil {
		return "Their values are identical."
	}
	return fmt.Sprintf("The largest relative error is %.2g, at %s.", largest.stats.RelativeL2(), c.label(largest.key))
}

// dumpsIntermediates reports whether more than inputs and outputs was compared, as far as we can tell.
func (c *comparison) dumpsIntermediates() bool {
	if c.graph == nil {
		return len(c.candidate.names) > 4*fewTensors
	}
	return len(c.graphNames) > len(c.graph.Inputs)+len(c.graph.Outputs)
}
