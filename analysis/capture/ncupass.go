package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/nculog"
	"gpudiag/analysis/internal/phrase"
	"gpudiag/analysis/internal/process"
	"gpudiag/analysis/internal/runfolder"
)

// ncuRun is what the passes of one capture share.
type ncuRun struct {
	ncu    string // its path
	target Target
	folder *runfolder.Folder
}

// A pass is one finished run of ncu.
type pass struct {
	commandLine string
	logPath     string
	log         nculog.Log
	status      int
	// outlasted is set if the time limit stopped the program.
	outlasted bool
	// reports has one file for each ncu that the launcher started and that profiled something.
	reports []string
}

// pass runs the target under ncu once. name is that of the step, its log and its report.
func (r *ncuRun) pass(ctx context.Context, name, doing string, ncuOptions options) (*pass, error) {
	// ncu expands % in this path. Host and process id keep the ranks of a launcher apart.
	export := strings.ReplaceAll(filepath.Join(r.folder.Reports(), name), "%", "%%")
	if len(r.target.Launcher) > 0 {
		export += "_%h_%p"
	}
	argv := slices.Concat(r.target.Launcher, []string{r.ncu}, ncuOptions.with("--export", export).words(), r.target.Command)
	p := &pass{commandLine: phrase.ShellLine(argv...), logPath: filepath.Join(r.folder.Path, name+".log")}

	record := &r.folder.Record
	record.Steps = append(record.Steps, runfolder.Step{Name: name, Argv: argv, CommandLine: p.commandLine, Log: name + ".log", Outcome: "running"})
	if err := r.folder.Save(); err != nil {
		return nil, err
	}
	err := r.runLogged(ctx, p, argv, doing)
	step := &record.Steps[len(record.Steps)-1]
	if step.Outcome, step.ExitStatus = "exited", &p.status; err != nil {
		step.Outcome, step.ExitStatus = string(analysis.Coded(err).Code), nil
	}
	_, survived := errors.AsType[*process.StillRunningError](err)
	p.outlasted = errors.Is(err, context.DeadlineExceeded) && !survived
	p.reports = r.reportsOf(name)
	return p, cmp.Or(r.explainStop(err, p), r.folder.Save())
}

func (r *ncuRun) runLogged(ctx context.Context, p *pass, argv []string, doing string) error {
	file, err := r.folder.CreateLog(filepath.Base(p.logPath))
	if err != nil {
		return err
	}
	var profiled atomic.Int64
	bounded := &process.Bounded{To: file}
	lines := &process.Lines{Each: func(line string) {
		p.log.Add(line)
		profiled.Store(int64(p.log.Profiled))
	}}
	defer heartbeat(ctx, func() string {
		return doing + ": " + phrase.Count(int(profiled.Load()), "launch", "launches") + " so far"
	})()
	p.status, err = process.Run(ctx, process.Command{Argv: argv, Dir: r.target.Cwd, Env: r.target.environment(), Output: io.MultiWriter(bounded, lines)})
	lines.Flush()
	if writeErr := errors.Join(bounded.Flush(), file.Close()); writeErr != nil && err == nil {
		return analysis.Errorf(analysis.InvalidArgument, "the log %s could not be written (%v). Pass a run_dir where there is room.", p.logPath, writeErr)
	}
	return err
}

// reportsOf looks for both suffixes, since new versions of ncu compress by default.
func (r *ncuRun) reportsOf(name string) (paths []string) {
	entries, _ := os.ReadDir(r.folder.Reports()) // a folder that is gone holds no report
	for _, entry := range entries {
		if suffix := filepath.Ext(entry.Name()); strings.HasPrefix(entry.Name(), name) && (suffix == ".ncu-rep" || suffix == ".ncu-repz") {
			paths = append(paths, filepath.Join(r.folder.Reports(), entry.Name()))
		}
	}
	return paths
}

func (r *ncuRun) explainStop(err error, p *pass) error {
	after := "If the GPU's clocks stay locked, `ncu --clock-control reset` frees them. Log: " + p.logPath
	if survivor, ok := errors.AsType[*process.StillRunningError](err); ok {
		after = fmt.Sprintf("Process %[1]d is beyond this user's signals and STILL RUNS: stop it with `sudo kill %[1]d`. ", survivor.PID) + after
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		if len(r.target.Launcher) > 0 {
			after = "Kernels that wait for other ranks, such as NCCL's, can hang under ncu: see its --communicator option. " + after
		}
		return analysis.Errorf(analysis.Timeout, "the capture ran out of its %s, with %s begun in its last pass. "+
			`Raise timeout_s, give the program less work, or pass extra_args ["--kill","yes"] to end it once its launches are profiled. %s`,
			r.target.Timeout, phrase.Count(p.log.Profiled, "launch", "launches"), after)
	case errors.Is(err, context.Canceled):
		return analysis.Errorf(analysis.Cancelled, "the capture was cancelled. %s", after)
	}
	return err
}

// failure explains a pass that measured nothing.
func (p *pass) failure() *analysis.Error {
	code, message := analysis.NoKernels, "ncu wrote no report and gave no reason. Check that the program launches a kernel."
	if failure, ok := p.log.Failure(); ok {
		code, message = failure.Code, failure.Sentence()
	} else if p.status != 0 {
		code, message = analysis.ProgramFailed, fmt.Sprintf("ncu or its launcher ended with status %d and gave no reason that we know. Read the end of the log.", p.status)
	}
	if code == analysis.PermissionDenied {
		message += accessHint("/")
	}
	if len(p.log.Available) > 0 {
		message += " The kernels that ran: " + phrase.List(p.log.Available, 20) + "."
	}
	return &analysis.Error{Code: code, Message: message}
}

// withLog ends an error's message with where to read more.
func (p *pass) withLog(failure *analysis.Error) error {
	return &analysis.Error{Code: failure.Code, Message: failure.Message + " Log: " + p.logPath}
}

// warnings passes on what went wrong in a pass that gave results all the same.
func (p *pass) warnings() (warnings []string) {
	if p.outlasted {
		warnings = append(warnings, `The program was still running at the time limit and was stopped; these launches were measured before that. extra_args ["--kill","yes"] ends it as soon as they are.`)
	} else if failure, ok := p.log.Failure(); ok && len(p.log.Errors) > 0 {
		warnings = append(warnings, "The run did not end cleanly, so the results may be partial: "+failure.Sentence()+" Log: "+p.logPath)
	} else if p.status != 0 {
		warnings = append(warnings, fmt.Sprintf("The run ended with status %d, so the results may be partial. Log: %s", p.status, p.logPath))
	}
	if len(p.log.Warnings) > 0 {
		warnings = append(warnings, "ncu warned: "+phrase.List(p.log.Warnings, 2))
	}
	return warnings
}
