// Package capture runs the profilers on users' programs, and checks what this machine can capture.
package capture

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/steps"
)

// Target is a user's program and how to start it.
type Target struct {
	Command []string
	Cwd     string
	Env     map[string]string
	// Launcher goes before the profiler on the command line.
	Launcher []string
	// Timeout covers all the runs of one capture together.
	Timeout time.Duration
}

// checked returns the target with an absolute Cwd, or says what is wrong with it before anything is written.
func (t Target) checked() (Target, error) {
	if len(t.Command) == 0 || t.Command[0] == "" || strings.HasPrefix(t.Command[0], "-") {
		return t, analysis.Errorf(analysis.InvalidArgument, `command must start with the program, as in ["./app","--size","4096"]. Options for the profiler go in extra_args.`)
	}
	cwd, err := steps.CheckStart(slices.Concat(t.Launcher, t.Command), t.Env, t.Cwd)
	if err != nil {
		return t, err
	}
	t.Cwd, t.Command = cwd, slices.Clone(t.Command)
	t.Command[0] = input.ExpandHome(t.Command[0])
	return t, t.findProgram()
}

// findProgram catches a mistyped path. Under a launcher the program may be on another machine, and ncu searches for bare names.
func (t Target) findProgram() error {
	program := t.Command[0]
	path := program
	if !filepath.IsAbs(path) {
		path = filepath.Join(t.Cwd, path)
	}
	if _, err := os.Stat(path); len(t.Launcher) > 0 || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := os.Stat(path + ".exe"); err == nil {
		return nil
	}
	switch {
	case len(t.Command) == 1 && strings.Contains(program, " "):
		return analysis.Errorf(analysis.NotFound, `there is no program named %q. command is an array of words and no shell reads it: write ["python3","train.py"].`, program)
	case program != filepath.Base(program):
		return analysis.Errorf(analysis.NotFound, "the program %s does not exist. Build it, or give its path, absolute or relative to cwd.", path)
	}
	return nil
}

// folderName makes a default run name from a kernel pattern, or else from the script or program.
func (t Target) folderName(kernel string) string {
	const most = 40
	subject := filepath.Base(t.Command[0])
	if script := slices.IndexFunc(t.Command, func(word string) bool { return strings.HasSuffix(word, ".py") }); script > 0 {
		subject = filepath.Base(t.Command[script])
	}
	for _, text := range []string{kernel, strings.TrimSuffix(subject, filepath.Ext(subject))} {
		words := strings.FieldsFunc(text, func(r rune) bool {
			return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
		})
		if name := strings.Join(words, "_"); name != "" {
			return name[:min(len(name), most)]
		}
	}
	return "run"
}
