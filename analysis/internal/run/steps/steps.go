// Package steps runs a program as one step of a run folder: recorded in run.json, logged, and with progress reports.
package steps

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/run/process"
	"gpudiag/analysis/internal/run/runfolder"
	"gpudiag/internal/loader"
)

// Step is one run of a program.
type Step struct {
	// Name is that of the step in run.json, and of its log.
	Name string
	// Doing is the line for progress reports, unless there is a Status, which is called from another goroutine.
	Doing  string
	Status func() string
	Argv   []string
	Dir    string
	Env    []string
	// EachLine sees the program's output.
	EachLine func(line string)
}

// Log is the path of the step's log.
func (s Step) Log(folder *runfolder.Folder) string { return filepath.Join(folder.Path, s.Name+".log") }

// Run returns the exit status and the error of process.Run.
func (s Step) Run(ctx context.Context, folder *runfolder.Folder) (status int, err error) {
	loader.Release(ctx) // the program may run for hours, and other calls must not wait for it to read
	record := &folder.Record
	record.Steps = append(record.Steps, runfolder.Step{
		Name: s.Name, Argv: s.Argv, CommandLine: phrase.ShellLine(s.Argv...), Log: filepath.Base(s.Log(folder)), Outcome: "running",
	})
	if err := folder.Save(); err != nil {
		return -1, err
	}
	status, err = s.runLogged(ctx, folder)
	if last := &record.Steps[len(record.Steps)-1]; err != nil {
		last.Outcome = string(analysis.Coded(err).Code)
	} else {
		last.Outcome = "exited"
		last.ExitStatus = new(status)
	}
	return status, cmp.Or(err, folder.Save())
}

func (s Step) runLogged(ctx context.Context, folder *runfolder.Folder) (status int, err error) {
	log, err := folder.CreateLog(filepath.Base(s.Log(folder)))
	if err != nil {
		return -1, err
	}
	kept := &process.Bounded{To: log}
	lines := &process.Lines{Each: s.EachLine}
	if s.Status == nil {
		s.Status = func() string { return s.Doing }
	}
	defer Heartbeat(ctx, s.Status)()
	status, err = process.Run(ctx, process.Command{Argv: s.Argv, Dir: s.Dir, Env: s.Env, Output: io.MultiWriter(kept, lines)})
	lines.Flush()
	return status, cmp.Or(err, WriteError(s.Log(folder), errors.Join(kept.Flush(), log.Close())))
}

// WriteError gives a code and a remedy to a failure to write into a run folder. It passes nil on.
func WriteError(path string, err error) error {
	if err == nil {
		return nil
	}
	return analysis.Errorf(analysis.InvalidArgument, "%s could not be written (%v). Pass a run_dir where there is room.", path, err)
}
