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

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/phrase"
	"gpudiag/analysis/internal/process"
	"gpudiag/analysis/internal/runfolder"
)

// A session is one capture by either profiler: the program, and the folder that records each run of it.
type session struct {
	target Target
	folder *runfolder.Folder
}

// begin waits for the capture's turn, takes a run folder and starts the time limit. The caller calls end when done.
func begin(ctx context.Context, target Target, profiler, version, runDir, defaultName string) (s session, limited context.Context, end func(), err error) {
	release, err := takeTurn(ctx)
	if err != nil {
		return s, nil, nil, err
	}
	folder, err := runfolder.Create(target.Cwd, cmp.Or(input.ExpandHome(runDir), defaultName), runfolder.Record{
		Tool: "profile_" + profiler, Versions: map[string]string{profiler: version}, Cwd: target.Cwd, EnvNames: target.envNames(),
	})
	if err != nil {
		release()
		return s, nil, nil, err
	}
	s = session{target: target, folder: folder}
	if target.Timeout <= 0 {
		return s, ctx, release, nil
	}
	limited, cancel := context.WithTimeout(ctx, target.Timeout)
	return s, limited, func() { cancel(); release() }, nil
}

// An outcome is how one run of a profiler ended.
type outcome struct {
	commandLine string
	logPath     string
	status      int
	// outlasted is set if the time limit stopped the program.
	outlasted bool
}

// A watcher follows a run: it gets each line of output, and is asked for a status line from another goroutine.
type watcher struct {
	line   func(string)
	status func() string
}

// run starts the target under a profiler, whose words come after the launcher's. name is that of the step and its log.
func (s session) run(ctx context.Context, name string, profiler []string, watch watcher) (outcome, error) {
	argv := slices.Concat(s.target.Launcher, profiler, s.target.Command)
	o := outcome{commandLine: phrase.ShellLine(argv...), logPath: filepath.Join(s.folder.Path, name+".log")}

	record := &s.folder.Record
	record.Steps = append(record.Steps, runfolder.Step{Name: name, Argv: argv, CommandLine: o.commandLine, Log: name + ".log", Outcome: "running"})
	if err := s.folder.Save(); err != nil {
		return o, err
	}
	status, err := s.runLogged(ctx, argv, o.logPath, watch)
	step := &record.Steps[len(record.Steps)-1]
	if step.Outcome, step.ExitStatus = "exited", &status; err != nil {
		step.Outcome, step.ExitStatus = string(analysis.Coded(err).Code), nil
	}
	_, survived := errors.AsType[*process.StillRunningError](err)
	o.status, o.outlasted = status, errors.Is(err, context.DeadlineExceeded) && !survived
	return o, cmp.Or(err, s.folder.Save())
}

func (s session) runLogged(ctx context.Context, argv []string, logPath string, watch watcher) (status int, err error) {
	file, err := s.folder.CreateLog(filepath.Base(logPath))
	if err != nil {
		return 0, err
	}
	bounded, lines := &process.Bounded{To: file}, &process.Lines{Each: watch.line}
	defer heartbeat(ctx, watch.status)()
	status, err = process.Run(ctx, process.Command{Argv: argv, Dir: s.target.Cwd, Env: s.target.environment(), Output: io.MultiWriter(bounded, lines)})
	lines.Flush()
	if writeErr := errors.Join(bounded.Flush(), file.Close()); writeErr != nil && err == nil {
		return status, analysis.Errorf(analysis.InvalidArgument, "the log %s could not be written (%v). Pass a run_dir where there is room.", logPath, writeErr)
	}
	return status, err
}

// reportPattern is the profiler's output path, in which both expand %. Host and process id keep the ranks of a launcher apart.
func (s session) reportPattern(name string) string {
	pattern := strings.ReplaceAll(filepath.Join(s.folder.Reports(), name), "%", "%%")
	if len(s.target.Launcher) > 0 {
		pattern += "_%h_%p"
	}
	return pattern
}

// reportsOf lists the step's reports, one for each rank that wrote any.
func (s session) reportsOf(name string, suffixes ...string) (paths []string) {
	entries, _ := os.ReadDir(s.folder.Reports()) // a folder that is gone holds no report
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name) && slices.Contains(suffixes, filepath.Ext(entry.Name())) {
			paths = append(paths, filepath.Join(s.folder.Reports(), entry.Name()))
		}
	}
	return paths
}

// survivorNote is a sentence, with a space after it, about a process that could not be stopped; or "".
func survivorNote(err error) string {
	if survivor, ok := errors.AsType[*process.StillRunningError](err); ok {
		return fmt.Sprintf("Process %[1]d is beyond this user's signals and STILL RUNS: stop it with `sudo kill %[1]d`. ", survivor.PID)
	}
	return ""
}

// withLog ends an error's message with where to read more.
func (o outcome) withLog(failure *analysis.Error) error {
	return &analysis.Error{Code: failure.Code, Message: failure.Message + " Log: " + o.logPath}
}
