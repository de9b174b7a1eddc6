// Package bisect finds the items, such as layers, that decide a user's own check.
// It runs the check on chosen lists of them, as git bisect run does with commits.
package bisect

import (
	"cmp"
	"context"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/runfolder"
	"gpudiag/analysis/internal/run/steps"
)

// Search verifies both ends and then narrows down the items, in a new run folder.
// If it is stopped after any run has finished, the answer says what is known and the error is nil.
func Search(ctx context.Context, request Request) (Answer, error) {
	whole, err := searchInFull(ctx, request)
	if err != nil {
		return Answer{}, err
	}
	return whole.firstPage(), nil
}

// searchInFull is Search without the limits on an answer's size.
func searchInFull(ctx context.Context, request Request) (Answer, error) {
	request, err := request.validated(ctx)
	if err != nil {
		return Answer{}, err
	}
	journal, err := openJournal(ctx, request)
	if err != nil {
		return Answer{}, err
	}
	folder, err := createFolder(request)
	if err != nil {
		return Answer{}, err
	}

	ctx, cancel := steps.WithTimeout(ctx, request.Timeout)
	defer cancel()
	checker := newChecker(request, folder, journal)
	if err := checker.verifyEnds(ctx); err != nil {
		return checker.answer(nil, err)
	}

	search := newSearch(request.Mode, len(request.Items))
	err = search.narrow(func(chosen []int) (outcome, error) {
		left := phrase.Count(len(search.candidates()), "candidate", "candidates")
		run, err := checker.check(ctx, chosen, left+" left")
		return outcome(run.Outcome), err
	})
	return checker.answer(search, err)
}

func createFolder(request Request) (*runfolder.Folder, error) {
	name := cmp.Or(input.ExpandHome(request.RunDir), "bisect_"+string(request.Mode))
	return runfolder.Create(request.Cwd, name, runfolder.Record{
		Tool:     "bisect_command",
		Cwd:      request.Cwd,
		EnvNames: steps.Env(request.Env).Names(),
	})
}
