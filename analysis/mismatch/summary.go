package mismatch

import (
	"fmt"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/tensors/cause"
)

// summary needs the rest of the answer. origin and firstFailing may be nil.
func (c *comparison) summary(origin *originCandidate, firstFailing *boundary) string {
	sentences := []string{c.verdictSentence(firstFailing)}
	switch {
	case c.passed():
		sentences = append(sentences, c.closestSentence())
		if origin != nil && origin.isFault() {
			sentences = append(sentences, fmt.Sprintf("But the error at %s is no rounding: see warnings.", c.label(origin.key)))
		}
	case origin != nil:
		sentences = append(sentences, c.originSentence(origin.boundary, firstFailing), c.causeSentence())
	default:
		sentences = append(sentences, c.largestSentence())
	}
	return strings.Join(sentences, " ")
}

func (c *comparison) verdictSentence(firstFailing *boundary) string {
	compared := countTensors(c.answer.Compared)
	switch {
	case c.answer.Verdict == Mismatch:
		return fmt.Sprintf("Mismatch: the gate fails %d of %s, first %s, where %s.",
			*c.answer.Failing, compared, c.label(firstFailing.key), firstFailing.outcome.Failure)
	case c.answer.Verdict == Match:
		return fmt.Sprintf("Match: every tensor of the reference passes the gate (%d compared).", c.answer.Compared)
	case c.answer.Verdict == PartialMatch:
		return fmt.Sprintf("Partial match: nothing fails the gate among the %s compared, "+
			"but not_checked lists what was left out, so this is no pass.", compared)
	case c.answer.Gate != nil:
		return fmt.Sprintf("None of the gate's thresholds applies to these tensors, "+
			"so nothing passes or fails among the %s compared.", compared)
	}
	return fmt.Sprintf("No gate was given, so nothing passes or fails among the %s compared.", compared)
}

func (c *comparison) originSentence(origin, firstFailing *boundary) string {
	place := "at " + c.label(origin.key)
	switch {
	case origin == firstFailing:
		place = "there"
	case firstFailing != nil:
		place = "earlier and inside the gate, " + place
	}
	if node := c.answer.Origin.Node; node != nil {
		place += " (" + node.Op + ")"
	}
	if undumped := c.undumpedBefore(origin); len(undumped) > 0 {
		place += " or in the " + countUndumped(len(undumped)) + " before it"
	} else if c.seemsOutputsOnly() {
		place += " or anywhere before it"
	}
	return "The error begins " + place + ";"
}

func (c *comparison) causeSentence() string {
	found := c.answer.Cause
	opening := "a possible cause is"
	switch {
	case found.Confidence == analysis.High, found.ID == cause.Unknown:
		opening = "the cause is"
	case found.Confidence == analysis.Medium:
		opening = "the likely cause is"
	}
	firstSentence, _, _ := strings.Cut(found.Explanation, ". ")
	return fmt.Sprintf("%s %s. %s.", opening, found.ID, strings.TrimSuffix(firstSentence, "."))
}

// closestSentence names the tensor that comes nearest to failing.
func (c *comparison) closestSentence() string {
	var closest *boundary
	var largestRatio float64
	for _, b := range c.boundaries {
		if ratio := b.outcome.Ratio; ratio != nil && *ratio > largestRatio {
			closest = b
			largestRatio = *ratio
		}
	}
	if closest == nil {
		return c.largestSentence()
	}
	return fmt.Sprintf("The closest, %s, uses %s of what it allows.", c.label(closest.key), phrase.Percent(100*largestRatio))
}

func (c *comparison) largestSentence() string {
	var largest *boundary
	for _, b := range c.boundaries {
		if b.stats.Identical() {
			continue
		}
		if largest == nil || b.stats.RelativeL2() > largest.stats.RelativeL2() {
			largest = b
		}
	}
	if largest == nil {
		return "Their values are identical."
	}
	return fmt.Sprintf("The largest relative error is %.2g, at %s.", largest.stats.RelativeL2(), c.label(largest.key))
}
