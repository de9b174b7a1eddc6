package bisect

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/steps"
)

const (
	journalName    = "bisect.json"
	journalVersion = 1
	// maxJournalBytes holds over 100,000 runs.
	maxJournalBytes = 16 << 20
)

// A journal is the cache of a search. It is saved after each run, since a client that cancels gets no answer.
type journal struct {
	FormatVersion int `json:"format_version"`
	// Check is a digest of all that the outcomes depend on and that we can see.
	Check string `json:"check"`
	// ExitStatuses are keyed by the digest of each run's list of items.
	ExitStatuses map[string]int `json:"exit_statuses"`
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// openJournal starts empty, or from the search that the request resumes.
func openJournal(ctx context.Context, request Request) (journal, error) {
	check := digest(fmt.Sprintf("%q", [][]string{request.Launcher, request.Command, {request.Cwd}, steps.Env(request.Env).Entries()}))
	if request.Resume == "" {
		return journal{FormatVersion: journalVersion, Check: check, ExitStatuses: map[string]int{}}, nil
	}
	earlier, err := readJournal(ctx, filepath.Join(request.Resume, journalName))
	if err == nil && earlier.Check != check {
		err = analysis.Errorf(analysis.InvalidArgument, "the search in %s had another command, launcher, cwd or env, so its outcomes do not carry over. Pass the same ones, or leave resume out.", request.Resume)
	}
	return earlier, err
}

func readJournal(ctx context.Context, path string) (read journal, err error) {
	file, err := input.Open(ctx, path)
	if err != nil {
		return read, err
	}
	defer file.Close()
	text, err := file.ReadText(ctx, maxJournalBytes)
	switch {
	case err != nil:
		return read, err
	case len(text) > maxJournalBytes:
		return read, analysis.Errorf(analysis.TooLarge, "%s is over %d MiB, more than any search writes. Leave resume out.", path, maxJournalBytes>>20)
	case json.Unmarshal(text, &read) != nil || read.FormatVersion != journalVersion || read.ExitStatuses == nil:
		return read, analysis.Errorf(analysis.Malformed, "%s is damaged, or is not of format version %d. Leave resume out.", path, journalVersion)
	}
	return read, nil
}

// save replaces the file in one step, so that it is whole whenever gpudiag is stopped.
func (j journal) save(folder string) error {
	text, err := json.MarshalIndent(j, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(folder, journalName)
	if err = os.WriteFile(path+".new", append(text, '\n'), 0o666); err == nil {
		err = os.Rename(path+".new", path)
	}
	return steps.WriteError(path, err)
}
