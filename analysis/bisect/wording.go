package bisect

import (
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
)

// namedInSummary is how many culprits or endings a sentence spells out.
const namedInSummary = 4

func (c *checker) quoted(position int) string {
	return fmt.Sprintf("%q", phrase.Shorten(c.request.Items[position], shownName))
}

func (c *checker) summary(s search, stoppedBy string) string {
	runs := phrase.Count(len(c.runs), "run", "runs")
	total := len(c.request.Items)
	stopped := fmt.Sprintf("Not settled: the search was stopped (%s) after %s.", stoppedBy, runs)
	if s == nil {
		return stopped + " Both ends are not verified yet, so nothing is known about the items."
	}
	if stoppedBy == string(cannotTell) {
		stopped = fmt.Sprintf("Not settled after %s: the check could not judge the lists that would decide it.", runs)
	}
	suspects := s.suspects()
	first := suspects[0]
	last := suspects[len(suspects)-1]
	switch {
	case c.request.Mode == Prefix && s.settled():
		return fmt.Sprintf("%s, item %d of %d, turns the check from good to bad: it is good with the %s before it (run %d) and bad with it added (run %d). The search took %s.",
			c.quoted(first), first+1, total, phrase.Count(first, "item", "items"), c.runOn(span(0, first)).Number, c.runOn(span(0, first+1)).Number, runs)
	case c.request.Mode == Prefix:
		return fmt.Sprintf("%s It turns from good to bad at one of the %d items from %s to %s.", stopped, len(suspects), c.quoted(first), c.quoted(last))
	case !s.settled():
		return fmt.Sprintf("%s The smallest good set so far has %d of the %d items (run %d), and some of those may not be needed.", stopped, len(suspects), total, c.runOn(suspects).Number)
	}
	var names []string
	for _, position := range suspects {
		names = append(names, c.quoted(position))
	}
	return fmt.Sprintf("The check turns from bad to good with %d of the %d items: %s. It is good with these alone (run %d), and bad if any one is dropped. The search took %s.",
		len(suspects), total, phrase.List(names, namedInSummary), c.runOn(suspects).Number, runs)
}

func (c *checker) nextSteps(s search, stoppedBy string) []string {
	switch {
	case stoppedBy == string(cannotTell):
		return []string{"Read the logs of the runs that are cannot_tell, make the check give a verdict on those lists, and search again without resume."}
	case stoppedBy != "":
		return []string{fmt.Sprintf("To go on, call bisect_command again with the same arguments and resume %q. Finished runs are not repeated, and max_runs and timeout_s start anew.", c.folder.Path)}
	}
	suspects := s.suspects()
	if c.request.Mode == Subset {
		return c.confirmation("good", suspects)
	}
	return slices.Concat(c.confirmation("good", span(0, suspects[0])), c.confirmation("bad", span(0, suspects[0]+1)))
}

func (c *checker) confirmation(expected string, chosen []int) []string {
	argv, err := c.argv(c.runOn(chosen))
	if err != nil {
		return nil // only if every run was reused, and the new folder's path does not suit the command
	}
	with := ""
	if len(c.request.Env) > 0 {
		with = ", with the same env"
	}
	return []string{fmt.Sprintf("Confirm that this is %s every time%s: cd %s && %s", expected, with, phrase.ShellLine(c.request.Cwd), phrase.ShellLine(argv...))}
}

// doubts are the ways in which the runs could have misled the search.
func (c *checker) doubts(s search) (warnings []string) {
	var endings []string
	reused := 0
	abnormal := false
	for _, run := range c.runs {
		if run.Reused {
			reused++
		}
		if run.is(bad) && !slices.Contains(endings, run.ending()) {
			endings = append(endings, run.ending())
			abnormal = abnormal || run.ExitStatus == nil || *run.ExitStatus > exitCannotTell
		}
	}
	if len(endings) > 1 || abnormal {
		warnings = append(warnings, fmt.Sprintf("These endings all counted as bad: %s. If one is a crash or a lack of memory and not the failure sought, the result may be wrong: make the check exit with 125 there.",
			phrase.List(endings, namedInSummary)))
	}
	if reused > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the outcomes come from the resumed search. They hold only if the check and its files have not changed since.", reused))
	}
	switch {
	case s == nil:
	case c.request.Mode == Prefix:
		warnings = append(warnings, "Each list ran once, so a check that varies between runs misleads the search. If a bad list can turn good again with more items, an earlier item may turn it bad too.")
	default:
		warnings = append(warnings, "Each list ran once, so a check that varies between runs misleads the search. Another set, even a smaller one, may be good too.")
	}
	return warnings
}
