package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/process"
	"gpudiag/analysis/internal/run/runfolder"
	"gpudiag/analysis/internal/run/steps"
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
		Tool: "profile_" + profiler, Versions: map[string]string{profiler: version}, Cwd: target.Cwd, EnvNames: steps.Env(target.Env).Names(),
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
	step := steps.Step{
		Name: name, Status: watch.status, EachLine: watch.line,
		Argv: slices.Concat(s.target.Launcher, profiler, s.target.Command), Dir: s.target.Cwd, Env: steps.Env(s.target.Env).Entries(),
	}
	status, err := step.Run(ctx, s.folder)
	_, survived := errors.AsType[*process.StillRunningError](err)
	return outcome{
		commandLine: phrase.ShellLine(step.Argv...), logPath: step.Log(s.folder), status: status, outlasted: errors.Is(err, context.DeadlineExceeded) && !survived,
	}, err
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
