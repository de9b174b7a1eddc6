package bisect

import (
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
)

// listedInSentence is how many culprits or exit statuses a sentence names.
const listedInSentence = 4

func countItems(count int) string { return phrase.Count(count, "item", "items") }

func (c *checker) countRuns() string { return phrase.Count(len(c.runs), "run", "runs") }

func (c *checker) quoted(position int) string {
	return fmt.Sprintf("%q", phrase.Shorten(c.request.Items[position], maxQuotedItem))
}

// summary takes a nil search if the ends were not verified.
func (c *checker) summary(s search, stoppedBy string) string {
	switch {
	case s == nil:
		return c.stopSummary(stoppedBy) + " The two ends are not both verified yet, " +
			"so nothing is known about the items."
	case !s.finished():
		return c.stopSummary(stoppedBy) + " " + c.candidatesSummary(s.candidates())
	case c.request.Mode == Prefix:
		return c.prefixSummary(s.candidates()[0])
	}
	return c.subsetSummary(s.candidates())
}

func (c *checker) stopSummary(stoppedBy string) string {
	if stoppedBy == string(cannotTell) {
		return fmt.Sprintf(
			"Inconclusive after %s: the check returned cannot_tell on the lists that would decide it.", c.countRuns())
	}
	return fmt.Sprintf("Incomplete: stopped (%s) after %s.", stoppedBy, c.countRuns())
}

func (c *checker) candidatesSummary(candidates []int) string {
	if c.request.Mode == Prefix {
		first := c.quoted(candidates[0])
		last := c.quoted(candidates[len(candidates)-1])
		return fmt.Sprintf("The first bad item is one of the %d from %s to %s.",
			len(candidates), first, last)
	}
	return fmt.Sprintf(
		"The smallest good set so far has %d of %d items (run %d). Some of them may not be needed.",
		len(candidates), len(c.request.Items), c.runOn(candidates).Number)
}

func (c *checker) prefixSummary(culprit int) string {
	without := c.runOn(positions(0, culprit))
	with := c.runOn(positions(0, culprit+1))
	return fmt.Sprintf(
		"First bad item: %s (%d of %d). "+
			"The check is good with the %s before it (run %d), and bad with it added (run %d). The search took %s.",
		c.quoted(culprit), culprit+1, len(c.request.Items),
		countItems(culprit), without.Number, with.Number, c.countRuns())
}

func (c *checker) subsetSummary(culprits []int) string {
	var names []string
	for _, position := range culprits {
		names = append(names, c.quoted(position))
	}
	return fmt.Sprintf(
		"Minimal good set (%d of %d items): %s. "+
			"The check is good with only these (run %d), and bad without any one of them. The search took %s.",
		len(culprits), len(c.request.Items), phrase.List(names, listedInSentence),
		c.runOn(culprits).Number, c.countRuns())
}

func (c *checker) nextSteps(s search, stoppedBy string) []string {
	switch {
	case stoppedBy == string(cannotTell):
		return []string{
			"Read the logs of the cannot_tell runs. " +
				"Make the check return good or bad on those lists, then search again without resume.",
		}
	case stoppedBy != "":
		return []string{fmt.Sprintf(
			"To continue, call bisect_command with the same arguments and resume %q. "+
				"Finished runs are reused, and max_runs and timeout_s start again.",
			c.folder.Path)}
	case c.request.Mode == Subset:
		return c.confirmationStep(good, s.candidates())
	}
	culprit := s.candidates()[0]
	return slices.Concat(
		c.confirmationStep(good, positions(0, culprit)),
		c.confirmationStep(bad, positions(0, culprit+1)))
}

// confirmationStep gives the command that repeats the run on those items, as a list of one step or none.
func (c *checker) confirmationStep(expected outcome, chosen []int) []string {
	argv, err := c.argv(c.runOn(chosen))
	if err != nil {
		return nil // only if every run was reused, and the new folder's path does not suit the command
	}
	envNote := ""
	if len(c.request.Env) > 0 {
		envNote = ", with the same env"
	}
	return []string{fmt.Sprintf("Confirm that this is %s every time%s: cd %s && %s",
		expected, envNote, phrase.ShellLine(c.request.Cwd), phrase.ShellLine(argv...))}
}

// exitWarnings says if some bad runs may have failed for a reason other than the one that the user is after.
func (c *checker) exitWarnings() []string {
	var exits []string
	crashed := false
	for _, run := range c.runs {
		if !run.is(bad) || slices.Contains(exits, run.exit()) {
			continue
		}
		exits = append(exits, run.exit())
		crashed = crashed || run.mayHaveCrashed()
	}
	if len(exits) <= 1 && !crashed {
		return nil
	}
	return []string{fmt.Sprintf(
		"Counted as bad: %s. If one of these is a crash or out of memory, and not the failure you are after, "+
			"the result may be wrong. Make the check exit with 125 in that case.",
		phrase.List(exits, listedInSentence))}
}

func (c *checker) reuseWarnings() []string {
	reused := 0
	for _, run := range c.runs {
		if run.Reused {
			reused++
		}
	}
	if reused == 0 {
		return nil
	}
	return []string{fmt.Sprintf(
		"Reused %s from the resumed search. That is valid only if the check and its files have not changed.",
		phrase.Count(reused, "outcome", "outcomes"))}
}

// caveat states what any search in this mode assumes.
func (m Mode) caveat() string {
	const ranOnce = "Each list ran once, so a flaky check can give a wrong result. "
	if m == Prefix {
		return ranOnce + "If more items can turn a bad list good again, an earlier item may also be bad."
	}
	return ranOnce + "Other good sets may exist, including smaller ones."
}
