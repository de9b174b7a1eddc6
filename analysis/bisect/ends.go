package bisect

import (
	"context"
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// verifyEnds runs the check with no items and with all. Unless they differ as the mode needs,
// any culprit would be an accident of the search.
func (c *checker) verifyEnds(ctx context.Context) error {
	const activity = "verifying both ends"
	none, err := c.check(ctx, nil, activity)
	if err != nil {
		return err
	}
	all, err := c.check(ctx, positions(0, len(c.request.Items)), activity)
	if err != nil {
		return err
	}

	var fault *endsFault
	if c.request.Mode == Prefix {
		fault = findEndsFault(none, all, Subset)
	} else {
		fault = findEndsFault(all, none, Prefix)
	}
	if fault == nil {
		return nil
	}
	return analysis.Errorf(fault.code,
		"mode %s needs a check that is %s. This one is %s with none and %s with all %d, so nothing was searched. %s%s",
		c.request.Mode, c.request.Mode.requirement(), none.describe(), all.describe(), all.ItemCount,
		fault.remedy, c.evidence(fault.run))
}

func (m Mode) requirement() string {
	if m == Prefix {
		return "good with no items and bad with all"
	}
	return "bad with no items and good with all"
}

// An endsFault is why two ends cannot be searched between.
type endsFault struct {
	code analysis.Code
	// run is the one whose outcome is wrong.
	run    Run
	remedy string
}

// findEndsFault returns nil if the run that must be good is good, and the one that must be bad is bad.
func findEndsFault(goodEnd, badEnd Run, otherMode Mode) *endsFault {
	const giveVerdict = "Make the check return good or bad on that list."
	fault := &endsFault{code: analysis.InvalidArgument, run: goodEnd}
	switch {
	case goodEnd.is(good) && badEnd.is(bad):
		return nil
	case goodEnd.is(bad) && badEnd.is(good):
		fault.remedy = fmt.Sprintf("The outcomes are reversed: pass mode %s, or invert the check.", otherMode)
	case goodEnd.is(bad):
		fault.code = analysis.ProgramFailed
		fault.remedy = "Either the check itself is broken, or the cause is not among the items."
	case badEnd.is(good):
		fault.run = badEnd
		fault.remedy = "The failure does not reproduce. " +
			"Make sure that the check reads the list, and exits with 1 when the result is wrong."
	case goodEnd.is(cannotTell):
		fault.remedy = giveVerdict
	default:
		fault.run = badEnd
		fault.remedy = giveVerdict
	}
	return fault
}

// evidence quotes the end of a run's output. A reused run has its log in the earlier folder.
func (c *checker) evidence(run Run) string {
	if run.Reused {
		return " That outcome is from the resumed search: leave resume out once the check is fixed."
	}
	log := " Log: " + c.path(run.name()+".log")
	if line := c.lastLines[run.Number]; line != "" {
		return fmt.Sprintf(" Last output: %q.%s", phrase.Shorten(line, maxQuotedOutput), log)
	}
	return log
}
