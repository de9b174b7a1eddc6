package ncu

import (
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// usualNoiseShare and usualNoiseNS are what two captures of unchanged code differ by, whichever is more.
	usualNoiseShare, usualNoiseNS = 0.02, 1500
	// repeatFactor parts a repeat from a launch with other work: a persistent kernel has one shape for every input.
	repeatFactor = 1.25
	// enoughRepeats on each side make even a small difference certain, if their ranges do not overlap.
	enoughRepeats = 3
)

// noise says why the difference in time cannot be trusted, or returns "".
func (c comparison) noise() string {
	if !c.speedup().Known {
		return ""
	}
	before := c.before.repeats()
	after := c.after.repeats()
	was := c.before.launch.DurationNS.Value
	is := c.after.launch.DurationNS.Value
	spread := max(slices.Max(before)-before[0], slices.Max(after)-after[0])
	overlap := before[0] <= slices.Max(after) && after[0] <= slices.Max(before)
	switch {
	case !overlap && min(len(before), len(after)) >= enoughRepeats:
		return ""
	case len(before)+len(after) > 2 && (overlap || math.Abs(was-is) <= spread):
		return fmt.Sprintf("The change is within the spread of repeated launches: the baseline has %s, and the candidate %s.", describeRepeats(before), describeRepeats(after))
	case math.Abs(was-is) <= max(was*usualNoiseShare, usualNoiseNS):
		return "The change is no more than two captures of the same code usually differ by (2%, or 1.5 us)."
	}
	return ""
}

// alike lists the durations of the kernel's launches with this one's shape, in ascending order.
func (s side) alike() (durations []float64) {
	for i := range s.report.Launches {
		if other := &s.report.Launches[i]; other.Name == s.launch.Name && sameShape(other, s.launch) && other.DurationNS.Known {
			durations = append(durations, other.DurationNS.Value)
		}
	}
	slices.Sort(durations)
	return durations
}

// repeats are those of them that plausibly did the same work. It needs this launch to be timed, and then holds it.
func (s side) repeats() []float64 {
	own := s.launch.DurationNS.Value
	return slices.DeleteFunc(s.alike(), func(ns float64) bool { return ns > own*repeatFactor || ns < own/repeatFactor })
}

// medianClause speaks up when the two launches are not typical of their kernels, as a slow first launch is not.
func (c comparison) medianClause() string {
	before := c.before.alike()
	after := c.after.alike()
	if !c.speedup().Known || min(len(before), len(after)) < enoughRepeats {
		return ""
	}
	typical := ifPositive(before[len(before)/2]).Over(ifPositive(after[len(after)/2]))
	if off := typical.Over(c.speedup()); !off.AtLeast(repeatFactor) && !off.Below(1/repeatFactor) {
		return ""
	}
	return fmt.Sprintf("; but by the medians of its %d and %d launches, the speed-up is %.2f", len(before), len(after), typical.Value)
}

func describeRepeats(durations []float64) string {
	if len(durations) == 1 {
		return "1 of " + phrase.Duration(durations[0])
	}
	return fmt.Sprintf("%d from %s to %s", len(durations), phrase.Duration(durations[0]), phrase.Duration(slices.Max(durations)))
}
