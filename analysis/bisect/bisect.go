// Package bisect finds the items, such as layers, that decide a user's own check, by running it on chosen lists of them.
package bisect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/runfolder"
	"gpudiag/analysis/internal/run/steps"
)

// Search verifies both ends and then narrows down the items, in a new run folder.
// If it is stopped after any run has finished, the answer says what is known and the error is nil.
func Search(ctx context.Context, request Request) (Answer, error) {
	request, err := request.checked(ctx)
	if err != nil {
		return Answer{}, err
	}
	cache, err := openJournal(ctx, request)
	if err != nil {
		return Answer{}, err
	}
	folder, err := runfolder.Create(request.Cwd, cmp.Or(input.ExpandHome(request.RunDir), "bisect_"+string(request.Mode)), runfolder.Record{
		Tool: "bisect_command", Versions: map[string]string{}, Cwd: request.Cwd, EnvNames: steps.Env(request.Env).Names(),
	})
	if err != nil {
		return Answer{}, err
	}
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, request.Timeout)
		defer cancel()
	}
	c := &checker{request: request, folder: folder, journal: cache, byList: map[string]int{}, lastLines: map[int]string{}}
	if err := c.verifyEnds(ctx); err != nil {
		return c.conclude(nil, err)
	}

	var narrowing search = &prefixSearch{badLength: len(request.Items)}
	if request.Mode == Subset {
		narrowing = &subsetSearch{goodSet: span(0, len(request.Items))}
	}
	err = narrowing.narrow(func(chosen []int) (outcome, error) {
		run, err := c.check(ctx, chosen, phrase.Count(len(narrowing.suspects()), "candidate", "candidates")+" left")
		return outcome(run.Outcome), err
	})
	return c.conclude(narrowing, err)
}

// verifyEnds refuses a check that does not differ between no items and all: any culprit would be an accident of the search.
func (c *checker) verifyEnds(ctx context.Context) error {
	const doing = "verifying both ends"
	none, err := c.check(ctx, nil, doing)
	if err != nil {
		return err
	}
	all, err := c.check(ctx, span(0, len(c.request.Items)), doing)
	if err != nil {
		return err
	}
	goodEnd := none
	badEnd := all
	needs := "good with no items and bad with all"
	otherMode := Subset
	if c.request.Mode == Subset {
		goodEnd = all
		badEnd = none
		needs = "bad with no items and good with all"
		otherMode = Prefix
	}
	code := analysis.InvalidArgument
	wrong := goodEnd
	remedy := ""
	switch {
	case goodEnd.is(good) && badEnd.is(bad):
		return nil
	case goodEnd.is(bad) && badEnd.is(good):
		remedy = fmt.Sprintf("That is the reverse: pass mode %s, or invert the check.", otherMode)
	case goodEnd.is(bad):
		code = analysis.ProgramFailed
		remedy = "Either the check itself is broken, or the cause is not among the items."
	case badEnd.is(good):
		wrong = badEnd
		remedy = "The failure does not show: make sure that the check reads the list, and exits with 1 when the result is wrong."
	default:
		remedy = "Make the check give a verdict on that list."
		if goodEnd.is(good) {
			wrong = badEnd
		}
	}
	return analysis.Errorf(code, "mode %s needs a check that is %s, but it is %s with none and %s with all %d. Nothing was searched. %s%s",
		c.request.Mode, needs, none.describe(), all.describe(), all.ItemCount, remedy, c.evidence(wrong))
}

// evidence quotes how a run ended. A run that was reused has its log in the earlier folder.
func (c *checker) evidence(run Run) string {
	if run.Reused {
		return " That outcome is from the resumed search: leave resume out once the check is fixed."
	}
	quote := ""
	if line := c.lastLines[run.Number]; line != "" {
		quote = fmt.Sprintf(" It printed last: %q.", phrase.Shorten(line, quotedOutput))
	}
	return quote + " Log: " + c.path(run.name()+".log")
}

// stopReason names an error that ends a search early without voiding what it has learned.
func stopReason(err error) (reason string, ok bool) {
	switch {
	case errors.Is(err, errOutOfRuns):
		return "max_runs", true
	case errors.Is(err, context.DeadlineExceeded):
		return string(analysis.Timeout), true
	case errors.Is(err, context.Canceled):
		return string(analysis.Cancelled), true
	}
	return "", err == nil
}
