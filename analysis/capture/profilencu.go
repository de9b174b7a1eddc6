package capture

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/run/process"
	"gpudiag/analysis/internal/run/programs"
	"gpudiag/analysis/ncu"
)

const (
	// listedKernels is how many of the new report's kernels the answer lists.
	listedKernels = 5
	notBenchmark  = "Times under ncu are not benchmarks: it fixes the clocks, empties the caches and runs kernels one at a time. Measure a speed-up without it."
)

// NcuRequest says what to profile with Nsight Compute.
type NcuRequest struct {
	Target
	// Kernel is a regular expression. Without it, a first pass finds the kernel with the most time.
	Kernel string
	// LaunchSkip is how many launches of that kernel to pass over.
	LaunchSkip  *int
	LaunchCount int
	// Full collects every section, with source counters and PM sampling, and not just what the class needs.
	Full      bool
	NVTXRange string
	RunDir    string
	ExtraArgs []string
}

// NcuProfile is a new report and its analysis.
type NcuProfile struct {
	ncu.Analysis
	Report       string      `json:"report" jsonschema_description:"The new report, for the other ncu tools."`
	OtherReports []string    `json:"other_reports,omitempty" jsonschema_description:"The reports of a launcher's other ranks."`
	RunDir       string      `json:"run_dir" jsonschema_description:"The folder that this capture took."`
	CommandLine  string      `json:"command_line" jsonschema_description:"The command that wrote the report, quoted for a POSIX shell."`
	Log          string      `json:"log" jsonschema_description:"The file with ncu's and the program's output."`
	Survey       []SurveyRow `json:"survey,omitempty" jsonschema_description:"The program's top kernels by time, if a first pass chose the kernel."`
}

// ProfileNcu runs the program under ncu in a new run folder, and analyses the report.
func ProfileNcu(ctx context.Context, request NcuRequest) (NcuProfile, error) {
	target, err := request.checked()
	if err != nil {
		return NcuProfile{}, err
	}
	extra, err := parseExtraArgs(request.ExtraArgs)
	if err != nil {
		return NcuProfile{}, err
	}
	if err := checkKernelPattern(request.Kernel); err != nil {
		return NcuProfile{}, err
	}
	if request.Kernel != "" && extra.replaysRanges() {
		return NcuProfile{}, analysis.Errorf(analysis.InvalidArgument, "range replay measures whole ranges, so kernel cannot be used with it. Choose the range with nvtx_range.")
	}
	installed, err := programs.Ncu.Find(ctx)
	if err != nil {
		return NcuProfile{}, err
	}
	s, ctx, end, err := begin(ctx, target, programs.Ncu.Name, installed.Version, request.RunDir, target.folderName(request.Kernel)+"_"+request.depth())
	if err != nil {
		return NcuProfile{}, err
	}
	defer end()
	run := &ncuRun{ncu: installed.Path, session: s}
	return run.profile(ctx, request, sharedOptions(extra, request.NVTXRange))
}

func (request NcuRequest) depth() string {
	if request.Full {
		return "full"
	}
	return "quick"
}

func (r *ncuRun) profile(ctx context.Context, request NcuRequest, shared options) (NcuProfile, error) {
	collect := quickOptions(shared)
	if request.Full {
		sections, _, err := process.Query(ctx, r.ncu, "--list-sections")
		if err != nil {
			return NcuProfile{}, err
		}
		collect = fullOptions(shared, sections)
	}
	aimed, first, err := r.aim(ctx, request, shared, collect)
	if err != nil {
		return NcuProfile{}, err
	}
	p, stopped := r.pass(ctx, request.depth(), "profiling", aimed)
	if stopped != nil && !p.outlasted {
		return NcuProfile{}, stopped
	}
	// A server or a training run outlasts any time limit, long after its launches were measured.
	answer, measured, err := p.analyze(context.WithoutCancel(ctx))
	switch {
	case stopped != nil && !measured:
		return NcuProfile{}, stopped
	case err != nil:
		return NcuProfile{}, err
	case !measured:
		return NcuProfile{}, r.whyNothing(ctx, p, request, first, shared)
	}

	answer.RunDir = r.folder.Path
	answer.Warnings = slices.Concat(p.warnings(), answer.Warnings, []string{notBenchmark})
	if first != nil {
		answer.Summary, answer.Survey = answer.Summary+first.sentence(), first.rows()
		answer.Warnings = slices.Concat(first.warnings(), answer.Warnings)
	} else if request.LaunchSkip == nil && request.LaunchCount <= 1 {
		answer.Warnings = append(answer.Warnings, "This is the first launch that matched, which may be a warm-up. launch_skip picks a later one.")
	}
	return answer, nil
}

// aim adds the options that choose launches. It returns the first pass if it needed one.
func (r *ncuRun) aim(ctx context.Context, request NcuRequest, shared, collect options) (options, *survey, error) {
	count := max(request.LaunchCount, 1)
	if request.Kernel == "" && !shared.has("--kernel-id") {
		first, err := r.survey(ctx, "survey", shared)
		if err != nil {
			return nil, nil, err
		}
		if first.kernels == nil {
			return nil, nil, r.whyNothing(ctx, first.pass, NcuRequest{NVTXRange: request.NVTXRange}, nil, shared)
		}
		aimed, err := first.aim(collect, request.LaunchSkip, count)
		return aimed, first, err
	}
	if request.Kernel != "" {
		collect = collect.withKernelPattern(request.Kernel)
	}
	return collect.withLaunches(*cmp.Or(request.LaunchSkip, new(0)), count), nil, nil
}

// analyze reads the first of the pass's reports that holds a measurement.
func (p *pass) analyze(ctx context.Context) (answer NcuProfile, measured bool, err error) {
	for i, path := range p.reports {
		result, err := ncu.Analyze(ctx, ncu.Selection{Report: path}, ncu.Extent{Limit: listedKernels})
		if err != nil {
			if err := p.unreadable(err); err != nil {
				return answer, false, err
			}
			continue
		}
		// A launch that failed under replay is still written, with no values.
		if result.Kernel.Class != analysis.Unknown || len(p.log.Errors) == 0 {
			others := slices.Delete(slices.Clone(p.reports), i, i+1)
			return NcuProfile{Analysis: result, Report: path, OtherReports: others, CommandLine: p.commandLine, Log: p.logPath}, true, nil
		}
	}
	return answer, false, nil
}

// whyNothing explains an empty capture. If a filter is to blame, it says which kernels there are.
func (r *ncuRun) whyNothing(ctx context.Context, p *pass, request NcuRequest, first *survey, shared options) error {
	failure := p.failure()
	if failure.Code != analysis.NoKernels || !p.log.Connected {
		return p.withLog(failure)
	}
	if request.LaunchSkip != nil && *request.LaunchSkip > 0 {
		failure.Message += fmt.Sprintf(" launch_skip passed over %s.", phrase.Count(*request.LaunchSkip, "matching launch", "matching launches"))
	}
	if request.NVTXRange != "" {
		failure.Message += " Check nvtx_range too: a push/pop range covers only launches from the thread that opened it."
	}
	switch unfiltered := shared.without("--kernel-id", "--nvtx-include", "--nvtx-exclude", "--launch-skip-before-match"); {
	case first != nil:
		failure.Message += " The first pass saw that launch, so the program does not launch the same kernels on every run. Pass kernel, one of: " + first.report.ListNames(first.kernels) + "."
	case len(p.log.Available) == 0 && (request.Kernel != "" || len(unfiltered) < len(shared)):
		// Not every version lists the kernels, and none does after a skip that was too long.
		if all, err := r.survey(ctx, "unfiltered", unfiltered); err == nil && all.kernels != nil {
			failure.Message += " The kernels that ran, most time first: " + all.report.ListNames(all.kernels) + "."
		}
	}
	return p.withLog(failure)
}
