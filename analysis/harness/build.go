package harness

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/run/runfolder"
	"gpudiag/analysis/internal/run/steps"
)

const (
	// listedMessages is few, since a compiler's later errors mostly follow from its first.
	listedMessages = 6
	messageLength  = 400
)

var (
	errorLine        = regexp.MustCompile(`\berror( #?[\w-]+)? *:|\bfatal *:|undefined reference`)
	ptxasWarningLine = regexp.MustCompile(`^ptxas.*(warning|Performance Loss)`)
)

func programName() string {
	if runtime.GOOS == "windows" {
		return "harness.exe"
	}
	return "harness"
}

// buildCommand runs in the harness's folder. The source's own folder is searched for what its copy includes.
func (p *plan) buildCommand(nvcc string) []string {
	return slices.Concat([]string{
		nvcc, "-O3", "-std=c++17", "-lineinfo", "-gencode", "arch=" + strings.Replace(p.Arch, "sm", "compute", 1) + ",code=" + p.Arch,
		"-Xptxas", "-v", "-I" + filepath.Dir(p.Source), "-o", programName(), mainName,
	}, p.ExtraArgs)
}

// A build is one finished run of nvcc.
type build struct {
	status           int
	log              string
	errors, warnings []string
	lastLine         string
	ptxas            ptxasLog
}

func (b *build) add(line string) {
	b.ptxas.add(line)
	message := phrase.Shorten(line, messageLength)
	keep := func(messages []string) []string {
		if len(messages) < listedMessages && !slices.Contains(messages, message) {
			return append(messages, message)
		}
		return messages
	}
	switch {
	case message == "":
		return
	case errorLine.MatchString(line):
		b.errors = keep(b.errors)
	case ptxasWarningLine.MatchString(line):
		b.warnings = keep(b.warnings)
	}
	b.lastLine = message
}

func (p *plan) compile(ctx context.Context, folder *runfolder.Folder, command []string) (*build, error) {
	if p.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.Timeout)
		defer cancel()
	}
	b := &build{}
	// The C locale keeps the host compiler's messages in the words that errorLine knows.
	step := steps.Step{Name: "build", Doing: "compiling for " + p.Arch, Argv: command, Dir: harnessFolder(folder), Env: []string{"LC_ALL=C"}, EachLine: b.add}
	status, err := step.Run(ctx, folder)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return nil, analysis.Errorf(analysis.Coded(err).Code, "the build was stopped before it finished. The harness is written: run %s, or call again with a longer timeout_s.",
			filepath.Join(step.Dir, "build.sh"))
	}
	b.status, b.log = status, step.Log(folder)
	if status != 0 && len(b.errors) == 0 && b.lastLine != "" {
		b.errors = []string{b.lastLine}
	}
	return b, err
}

// remedies pair a sign in the compiler's errors with what to do about it.
var remedies = []struct{ sign, remedy string }{
	{`static assertion failed with "arguments`, "Make arguments match the kernel's parameters, in number, order and type. A struct passed by value has to be filled in by hand, in harness.cu."},
	{`No such file or directory|cannot open source file`, "Pass the missing header's folder in extra_args, as an absolute -I path. If it is a framework's, such as torch/extension.h, move the kernel to a file without it."},
	{`^harness\.cu.*(undefined|has no member|must be a class or namespace)`, "Check kernel: it needs its namespaces, and its template arguments have to be visible outside any namespace."},
	{`^harness\.cu.*(cannot determine which instance|no instance of|too (few|many) arguments)`, "Give kernel all its template arguments, as in rmsnorm<__half, 128>. For an overloaded kernel, rename the one to profile."},
	{`cudafe1\.stub\.c.*(not declared|not been declared|gpudiag_marker)`, `kernel is probably a host function: pass the __global__ one. If it is that already, add "-DGPUDIAG_NO_MARKER" to extra_args, which builds without reporting resources.`},
	{`(?i)unsupported gpu architecture|not supported on \.target|requires \.target`, "Check arch against this nvcc's `--list-gpu-code`. Instructions such as wgmma and tcgen05 need a target with the suffix a."},
	{`undefined reference`, `Pass the libraries that the source's host code needs in extra_args, such as ["-lcublas"], or move the kernel to a file of its own.`},
}

// remedy goes by the first error that it knows.
func (b *build) remedy() string {
	for _, message := range b.errors {
		for _, known := range remedies {
			if regexp.MustCompile(known.sign).MatchString(message) {
				return known.remedy
			}
		}
	}
	return "Fix the first error; the log has it in full."
}
