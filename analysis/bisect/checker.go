package bisect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/run/runfolder"
	"gpudiag/analysis/internal/run/steps"
)

// Exit statuses with a meaning of their own. Shells, env and the dynamic loader use the last two.
const (
	exitCannotTell    = 125
	exitNotExecutable = 126
	exitNotFound      = 127
	// quotedOutput is how much of a line of the check's output an error repeats.
	quotedOutput = 300
)

var errOutOfRuns = errors.New("max_runs is used up")

// startFailure is what a wrapper prints when the program behind it did not start.
var startFailure = regexp.MustCompile(`(?i)not found|no such file|permission denied|cannot execute|exec format|bad interpreter|error while loading|symbol lookup error`)

// A checker runs the user's check, at most once on each list.
type checker struct {
	request Request
	folder  *runfolder.Folder
	journal journal
	runs    []Run
	byList  map[string]int // positions in runs, by the list's digest
	started int
	// lastLines has the last line that each run printed, by its number.
	lastLines map[int]string
}

func outcomeOf(exitStatus int) outcome {
	switch exitStatus {
	case 0:
		return good
	case exitCannotTell:
		return cannotTell
	}
	return bad
}

func (c *checker) names(positions []int) []string {
	names := make([]string, len(positions))
	for i, position := range positions {
		names[i] = c.request.Items[position]
	}
	return names
}

func (c *checker) list(positions []int) string {
	if len(positions) == 0 {
		return ""
	}
	return strings.Join(c.names(positions), "\n") + "\n"
}

// check returns the run on those items. doing tells the user how far the search has come.
func (c *checker) check(ctx context.Context, chosen []int, doing string) (Run, error) {
	list := c.list(chosen)
	key := digest(list)
	if at, ok := c.byList[key]; ok {
		return c.runs[at], nil
	}
	run := Run{Number: len(c.runs) + 1, ItemCount: len(chosen)}
	status, known := c.journal.ExitStatuses[key]
	if !known && c.request.MaxRuns > 0 && c.started == c.request.MaxRuns {
		return run, errOutOfRuns
	}
	err := c.write(run.name()+".txt", list)
	if err == nil && !known {
		status, err = c.execute(ctx, run, doing)
	}
	if err != nil {
		return run, err
	}
	run.Outcome = string(outcomeOf(status))
	run.Reused = known
	if status >= 0 {
		run.ExitStatus = &status
	}
	c.byList[key] = len(c.runs)
	c.runs = append(c.runs, run)
	c.journal.ExitStatuses[key] = status
	return run, c.journal.save(c.folder.Path)
}

func (c *checker) path(name string) string { return filepath.Join(c.folder.Path, name) }

func (c *checker) write(name, text string) error {
	return steps.WriteError(c.path(name), os.WriteFile(c.path(name), []byte(text), 0o666))
}

func (c *checker) execute(ctx context.Context, run Run, doing string) (status int, err error) {
	argv, err := c.argv(run)
	if err != nil {
		return 0, err
	}
	var complaint string
	step := steps.Step{
		Name: run.name(), Doing: fmt.Sprintf("run %d, on %s: %s", run.Number, phrase.Count(run.ItemCount, "item", "items"), doing),
		Argv: argv, Dir: c.request.Cwd, Env: steps.Env(c.request.Env).Entries(),
		EachLine: func(line string) {
			if startFailure.MatchString(line) {
				complaint = line
			}
			if strings.TrimSpace(line) != "" {
				c.lastLines[run.Number] = line
			}
		},
	}
	c.started++
	status, err = step.Run(ctx, c.folder)
	if err == nil && complaint != "" && (status == exitNotExecutable || status == exitNotFound) {
		return status, analysis.Errorf(analysis.ProgramFailed, "in run %d the check could not start a program (exit status %d: %q), which says nothing about the items. Fix that and search again. Log: %s",
			run.Number, status, phrase.Shorten(complaint, quotedOutput), step.Log(c.folder))
	}
	return status, err
}

// argv puts the run's list into the command. A word with spaces in it may be a script, which must not read a path as code.
func (c *checker) argv(run Run) ([]string, error) {
	absolute := c.path(run.name() + ".txt")
	isPlain := func(path string) bool { return phrase.ShellLine(filepath.ToSlash(path)) == filepath.ToSlash(path) }
	words := slices.Clone(c.request.Command)
	for i, word := range words {
		path := absolute
		if strings.Contains(word, placeholder) && strings.ContainsAny(word, " \t\n<") && !isPlain(path) {
			relative, err := filepath.Rel(c.request.Cwd, path)
			path = relative
			if err != nil || !isPlain(relative) {
				return nil, analysis.Errorf(analysis.InvalidArgument, `{items} stands inside a script, where the path %q would need quoting. Pass it as a word of its own, as in ["sh","-c","check \"$1\"","sh","{items}"].`, absolute)
			}
		}
		words[i] = strings.ReplaceAll(word, placeholder, path)
	}
	return slices.Concat(c.request.Launcher, words), nil
}
