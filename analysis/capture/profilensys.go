package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/run/process"
	"gpudiag/analysis/internal/run/programs"
	"gpudiag/analysis/internal/run/steps"
	"gpudiag/analysis/timeline"
)

const (
	nsysStep = "timeline"
	// The statuses of a program that nsys ended, with SIGTERM or SIGKILL, when its duration or capture range was over.
	terminatedStatus, killedStatus = 143, 137
	holdsEnvironment               = "The report contains the program's environment variables, with any tokens or keys in them. Mind that before sharing it."
)

// NsysRequest says what to trace with Nsight Systems.
type NsysRequest struct {
	Target
	// Delay passes before tracing starts. After Duration, if it is not 0, nsys ends the program.
	Delay, Duration time.Duration
	GPUMetrics      bool
	RunDir          string
	ExtraArgs       []string
}

// NsysProfile is a new report and its analysis.
type NsysProfile struct {
	timeline.Analysis
	Report      string `json:"report" jsonschema_description:"The path to give analyze_timeline: the new report, or the folder with one for each rank."`
	RunDir      string `json:"run_dir" jsonschema_description:"The folder that this capture took."`
	CommandLine string `json:"command_line" jsonschema_description:"The command that wrote the report, quoted for a POSIX shell."`
	Log         string `json:"log" jsonschema_description:"The file with nsys's and the program's output."`
}

// A tracing is one finished run of nsys.
type tracing struct {
	outcome
	request NsysRequest
	log     nsysLog
	reports []string
	// endsProgram is set if nsys was told to stop before the program does.
	endsProgram bool
}

// ProfileNsys runs the program under nsys in a new run folder, and analyses the report.
func ProfileNsys(ctx context.Context, request NsysRequest) (NsysProfile, error) {
	target, err := request.checked()
	if err != nil {
		return NsysProfile{}, err
	}
	extra, err := parseNsysArgs(request.ExtraArgs)
	if err != nil {
		return NsysProfile{}, err
	}
	if target.Timeout > 0 && request.Delay+request.Duration >= target.Timeout {
		return NsysProfile{}, analysis.Errorf(analysis.InvalidArgument, "delay_s and duration_s take %s, and timeout_s allows %s. Raise timeout_s, with time for nsys to write its report.", request.Delay+request.Duration, target.Timeout)
	}
	nsys, err := programs.Nsys.Find(ctx)
	if err != nil {
		return NsysProfile{}, err
	}
	help, _, err := process.Query(ctx, nsys.Path, "profile", "--help")
	if err != nil {
		return NsysProfile{}, err
	}
	s, limited, end, err := begin(ctx, target, programs.Nsys.Name, nsys.Version, request.RunDir, target.folderName("")+"_"+nsysStep)
	if err != nil {
		return NsysProfile{}, err
	}
	t, err := func() (*tracing, error) {
		defer end() // reading the report needs neither the GPU nor the program's time limit
		return s.trace(limited, nsys.Path, request, nsysOptions(request, extra, help))
	}()
	if err != nil {
		return NsysProfile{}, err
	}
	return t.analyze(ctx, s)
}

// trace returns an error unless there is a report, or the time ran out after one was written.
func (s session) trace(ctx context.Context, nsys string, request NsysRequest, chosen options) (t *tracing, err error) {
	t = &tracing{request: request, log: nsysLog{lines: map[int]string{}}, endsProgram: chosen.has("--duration") || chosen.has("--capture-range")}
	var removeScratch func()
	s.target, chosen, removeScratch = withScratch(s.target, chosen)
	defer removeScratch()
	words := slices.Concat([]string{nsys, "profile"}, chosen.words(), []string{"--output=" + s.reportPattern(nsysStep)})
	t.outcome, err = s.run(ctx, nsysStep, words, watcher{line: t.log.add, status: func() string { return "tracing the program" }})
	t.reports = s.reportsOf(nsysStep, ".nsys-rep", ".qdrep")
	switch {
	case t.outlasted && len(t.reports) > 0:
	case errors.Is(err, context.DeadlineExceeded):
		return nil, t.timeout(survivorNote(err))
	case errors.Is(err, context.Canceled):
		return nil, analysis.Errorf(analysis.Cancelled, "the capture was cancelled. %sLog: %s", survivorNote(err), t.logPath)
	case err != nil:
		return nil, err
	case len(t.reports) == 0:
		return nil, t.withLog(t.whyNoReport())
	}
	return t, nil
}

func (t *tracing) timeout(survivor string) error {
	return analysis.Errorf(analysis.Timeout, "the program was still running after %s. Pass duration_s to trace only part of it, or raise timeout_s. %sLog: %s", t.request.Timeout, survivor, t.logPath)
}

func (t *tracing) whyNoReport() *analysis.Error {
	switch failure := t.log.failure(); {
	case failure != nil:
		return failure
	case t.status != 0:
		return &analysis.Error{Code: analysis.ProgramFailed, Message: fmt.Sprintf("the program, nsys or the launcher ended with status %d before any report was written. Read the end of the log.", t.status)}
	case t.request.Delay > 0 && t.log.collecting == 0:
		return &analysis.Error{Code: analysis.NoKernels, Message: "the program ended before delay_s had passed, so nothing was traced. Lower it or leave it out."}
	}
	return &analysis.Error{Code: analysis.ProgramFailed, Message: "nsys left no report in the run folder and gave no reason. Under a launcher, pass a run_dir that all nodes share."}
}

func (t *tracing) failed() bool {
	return t.status != 0 && (!t.endsProgram || (t.status != terminatedStatus && t.status != killedStatus))
}

func (t *tracing) analyze(ctx context.Context, s session) (NsysProfile, error) {
	path := t.reports[0]
	if len(t.reports) > 1 {
		path = s.folder.Reports()
	}
	stop := steps.Heartbeat(ctx, func() string { return "reading " + phrase.Count(len(t.reports), "report", "reports") })
	result, err := timeline.Analyze(ctx, timeline.Request{Path: path})
	stop()
	// What a program did on the GPU before it failed, or was stopped, is still worth having.
	switch measured := err == nil && result.Window != nil; {
	case ctx.Err() != nil && err != nil:
		return NsysProfile{}, err
	case t.outlasted && !measured:
		return NsysProfile{}, t.timeout("")
	case t.failed() && !measured:
		return NsysProfile{}, analysis.Errorf(analysis.ProgramFailed, "the program ended with status %d, and no GPU work of it was traced. Read the end of the log, and check that it runs without nsys. Log: %s", t.status, t.logPath)
	case err != nil:
		return NsysProfile{}, t.withLog(analysis.Coded(err))
	}
	result.Warnings = slices.Concat(t.warnings(), result.Warnings, []string{holdsEnvironment})
	return NsysProfile{Analysis: result, Report: path, RunDir: s.folder.Path, CommandLine: t.commandLine, Log: t.logPath}, nil
}

func (t *tracing) warnings() (warnings []string) {
	if t.outlasted {
		warnings = append(warnings, "The program was still running at the time limit and was stopped, so the capture may lack its end. duration_s ends one cleanly.")
	} else if t.failed() {
		warnings = append(warnings, fmt.Sprintf("The run ended with status %d, so the capture may be partial. Log: %s", t.status, t.logPath))
	}
	switch {
	case len(t.reports) < t.log.collecting && len(t.request.Launcher) > 0:
		warnings = append(warnings, fmt.Sprintf("Only %d of the %d ranks left a report. The nodes may not share run_dir, or the launcher ended the others when the first one exited.", len(t.reports), t.log.collecting))
	case len(t.reports) > 1 && len(t.request.Launcher) == 0:
		warnings = append(warnings, "nsys wrote a report for each capture range. They are listed as ranks, though they are parts of one run.")
	}
	return warnings
}
