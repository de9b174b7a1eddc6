package capture

import (
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// maxNsysMessage is how much of one of nsys's lines an error repeats.
const maxNsysMessage = 240

// An nsysFailure is one of nsys's known messages. Its exit status tells nothing: it is 0 for some failures, and otherwise the program's.
type nsysFailure struct {
	marks  []string
	code   analysis.Code
	remedy string
}

// nsysFailures has the specific messages first, since nsys follows them with general ones.
var nsysFailures = []nsysFailure{
	{[]string{"ERR_NVGPUCTRPERM", "Insufficient privilege"}, analysis.PermissionDenied, "GPU metrics need access to the counters. Leave gpu_metrics out, or run check_environment with probe for the remedy."},
	{[]string{"Already under profiling"}, analysis.CountersBusy, "Only one profiler can sample a GPU. Pause DCGM with `dcgmi profile --pause`, or leave gpu_metrics out; under a launcher, each rank must see only its own GPU."},
	{[]string{"None of the installed GPUs are supported", "CUDA devices couldn't be identified", "Illegal --gpu-metrics-device"}, analysis.NoDriver, "GPU metrics need a driver and a Turing or later GPU. Leave gpu_metrics out."},
	{[]string{"not found in current directory or standard search paths"}, analysis.NotFound, "Give the program's full path."},
	{[]string{"unrecognised option '", "Illegal --", "cannot be specified more than once", "' is ambiguous", "for option '--", "usage: nsys profile"}, analysis.InvalidArgument, "Correct extra_args; `nsys profile --help` lists the options."},
	{[]string{"Failed to create '"}, analysis.InvalidArgument, "Pass a run_dir that every rank can write to."},
	{[]string{"Importer error", "importer binary and its dependencies were not found"}, analysis.ToolMissing, "This nsys cannot finish its reports. Install Nsight Systems whole, or convert the .qdstrm with QdstrmImporter."},
	{[]string{"No reports were generated"}, analysis.NoKernels, "The capture range never began. Check that the program calls cudaProfilerStart or opens that NVTX range."},
}

// nsysLog keeps the first line that shows each failure.
type nsysLog struct {
	lines map[int]string
	// collecting counts the copies of nsys that began to trace.
	collecting int
}

func (l *nsysLog) add(line string) {
	if strings.HasPrefix(line, "Collecting data...") {
		l.collecting++
	}
	for i, failure := range nsysFailures {
		if l.lines[i] == "" && slices.ContainsFunc(failure.marks, func(mark string) bool { return strings.Contains(line, mark) }) {
			l.lines[i] = phrase.Shorten(line, maxNsysMessage)
		}
	}
}

// failure is for a run without a report. With one, such a line may well be the program's own.
func (l *nsysLog) failure() *analysis.Error {
	for i, failure := range nsysFailures {
		if line := l.lines[i]; line != "" {
			return &analysis.Error{Code: failure.code, Message: `nsys wrote no report and said "` + line + `". ` + failure.remedy}
		}
	}
	return nil
}
