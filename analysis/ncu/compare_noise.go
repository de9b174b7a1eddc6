package ncu

import (
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// usualNoiseShare and usualNoiseNS are what two captures of unchanged code differ by, whichever is more.
	usualNoiseShare = 0.02
	usualNoiseNS    = 1500
	// repeatFactor separates a repeat from a launch with other work: a persistent kernel has one shape for every input.
	repeatFactor = 1.25
	// enoughRepeats on each side make even a small difference certain, if their ranges do not overlap.
	enoughRepeats = 3
)

// durations are in nanoseconds, in ascending order. Their methods need at least one.
type durations []float64

func (d durations) shortest() float64 { return d[0] }
func (d durations) longest() float64  { return d[len(d)-1] }
func (d durations) median() float64   { return d[len(d)/2] }
func (d durations) spread() float64   { return d.longest() - d.shortest() }

func (d durations) overlap(other durations) bool {
	return d.shortest() <= other.longest() && other.shortest() <= d.longest()
}

func (d durations) String() string {
	if len(d) == 1 {
		return "1 at " + phrase.Duration(d.shortest())
	}
	return fmt.Sprintf("%d from %s to %s", len(d), phrase.Duration(d.shortest()), phrase.Duration(d.longest()))
}

// sameShapeDurations are those of the kernel's launches with this one's grid and block.
func (d diagnosis) sameShapeDurations() (all durations) {
	for i := range d.report.Launches {
		other := &d.report.Launches[i]
		if other.Name == d.launch.Name && sameShape(other, d.launch) && other.DurationNS.Known {
			all = append(all, other.DurationNS.Value)
		}
	}
	slices.Sort(all)
	return all
}

// repeats are those of them that plausibly did the same work. They include this launch, which must have been timed.
func (d diagnosis) repeats() durations {
	own := d.launch.DurationNS.Value
	didOtherWork := func(ns float64) bool { return ns > own*repeatFactor || ns < own/repeatFactor }
	return slices.DeleteFunc(d.sameShapeDurations(), didOtherWork)
}

// noiseWarning says why the difference in time cannot be trusted, or returns "".
func (c comparison) noiseWarning() string {
	if !c.speedup().Known {
		return ""
	}
	before := c.before.repeats()
	after := c.after.repeats()
	overlap := before.overlap(after)
	if !overlap && min(len(before), len(after)) >= enoughRepeats {
		return ""
	}

	baselineNS := c.before.launch.DurationNS.Value
	changeNS := math.Abs(baselineNS - c.after.launch.DurationNS.Value)
	hasRepeats := len(before) > 1 || len(after) > 1
	isWithinSpread := overlap || changeNS <= max(before.spread(), after.spread())
	switch {
	case hasRepeats && isWithinSpread:
		return fmt.Sprintf("The change is within the spread of repeated launches (baseline: %s; candidate: %s).",
			before, after)
	case changeNS <= max(baselineNS*usualNoiseShare, usualNoiseNS):
		return fmt.Sprintf("The change is within the usual noise between two captures of the same code (%.0f%% or %s).",
			100*usualNoiseShare, phrase.Duration(usualNoiseNS))
	}
	return ""
}

// medianClause is for two launches that are not typical of their kernels, such as a slow first launch.
func (c comparison) medianClause() string {
	before := c.before.sameShapeDurations()
	after := c.after.sameShapeDurations()
	if !c.speedup().Known || min(len(before), len(after)) < enoughRepeats {
		return ""
	}
	medianSpeedup := ifPositive(before.median()).Over(ifPositive(after.median()))
	disagreement := medianSpeedup.Over(c.speedup())
	if !disagreement.AtLeast(repeatFactor) && !disagreement.Below(1/repeatFactor) {
		return ""
	}
	return fmt.Sprintf(", but the medians of %d and %d launches give a %.2fx speedup",
		len(before), len(after), medianSpeedup.Value)
}
