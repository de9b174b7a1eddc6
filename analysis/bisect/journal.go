package bisect

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/runfolder"
	"gpudiag/analysis/internal/run/steps"
)

const (
	journalName    = "bisect.json"
	journalVersion = 1
	// maxJournalBytes holds over 100,000 runs.
	maxJournalBytes = 16 << 20
)

// A journal holds the outcomes for resume. It is saved after each run, since a client that cancels gets no answer.
type journal struct {
	FormatVersion int `json:"format_version"`
	// Check is a digest of the command, the launcher, cwd and env.
	Check string `json:"check"`
	// ExitStatuses are keyed by the digest of each run's list of items.
	ExitStatuses map[string]int `json:"exit_statuses"`
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// digestOfCheck is stored, so its input must keep this form.
func digestOfCheck(request Request) string {
	parts := [][]string{request.Launcher, request.Command, {request.Cwd}, steps.Env(request.Env).Entries()}
	return digest(fmt.Sprintf("%q", parts))
}

// openJournal starts empty, or from the search that the request resumes.
func openJournal(ctx context.Context, request Request) (journal, error) {
	check := digestOfCheck(request)
	if request.Resume == "" {
		return journal{FormatVersion: journalVersion, Check: check, ExitStatuses: map[string]int{}}, nil
	}
	earlier, err := readJournal(ctx, filepath.Join(request.Resume, journalName))
	if err != nil {
		return journal{}, err
	}
	if earlier.Check != check {
		return journal{}, analysis.Errorf(analysis.InvalidArgument,
			"the search in %s used a different command, launcher, cwd or env, so its outcomes cannot be reused. "+
				"Pass the same ones, or leave resume out.",
			request.Resume)
	}
	return earlier, nil
}

func readJournal(ctx context.Context, path string) (journal, error) {
	file, err := input.Open(ctx, path)
	if err != nil {
		return journal{}, err
	}
	defer file.Close()
	text, err := file.ReadText(ctx, maxJournalBytes)
	if err != nil {
		return journal{}, err
	}
	if len(text) > maxJournalBytes {
		return journal{}, analysis.Errorf(analysis.TooLarge,
			"%s is over %d MiB, more than any search writes. Leave resume out.", path, maxJournalBytes>>20)
	}

	var stored journal
	err = json.Unmarshal(text, &stored)
	if err != nil || stored.FormatVersion != journalVersion || stored.ExitStatuses == nil {
		return journal{}, analysis.Errorf(analysis.Malformed,
			"%s is damaged, or is not of format version %d. Leave resume out.", path, journalVersion)
	}
	return stored, nil
}

func (j journal) save(folder *runfolder.Folder) error {
	text, err := json.MarshalIndent(j, "", "  ")
	if err != nil {
		return err
	}
	err = folder.Replace(journalName, append(text, '\n'))
	return steps.WriteError(filepath.Join(folder.Path, journalName), err)
}
