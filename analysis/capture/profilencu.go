package capture

import (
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

	notBenchmarkWarning = "Times under ncu are not benchmarks: it locks the clocks, " +
		"flushes the caches and serialises kernels. Measure speedups without it."
	warmUpWarning = "This is the first matching launch, which may be a warm-up. Pass launch_skip for a later one."
)

// NcuRequest says what to profile with Nsight Compute.
type NcuRequest struct {
	Target
	// Kernel is a regular expression. Without it, a survey pass finds the kernel with the most time.
	Kernel string
	// LaunchSkip is how many launches of that kernel to skip. Nil means none, or after a survey, up to its longest.
	LaunchSkip *int
	// LaunchCount is how many launches to profile. Zero means 1.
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
	RunDir       string      `json:"run_dir" jsonschema_description:"The new run folder."`
	CommandLine  string      `json:"command_line" jsonschema_description:"The command that wrote the report, quoted for a POSIX shell."`
	Log          string      `json:"log" jsonschema_description:"The file with ncu's and the program's output."`
	Survey       []SurveyRow `json:"survey,omitempty" jsonschema_description:"The program's top kernels by time, if a survey pass chose the kernel."`
}

// ProfileNcu runs the program under ncu in a new run folder, and analyses the report.
func ProfileNcu(ctx context.Context, request NcuRequest) (NcuProfile, error) {
	target, err := request.validated()
	if err != nil {
		return NcuProfile{}, err
	}
	shared, err := request.sharedOptions()
	if err != nil {
		return NcuProfile{}, err
	}
	installed, err := programs.Ncu.Find(ctx)
	if err != nil {
		return NcuProfile{}, err
	}
	collection, err := request.collectionOptions(ctx, installed.Path, shared)
	if err != nil {
		return NcuProfile{}, err
	}

	started, releaseGPU, err := startSession(ctx, target, sessionSetup{
		profiler:    programs.Ncu.Name,
		version:     installed.Version,
		runDir:      request.RunDir,
		defaultName: target.folderName(request.Kernel) + "_" + request.depth(),
	})
	if err != nil {
		return NcuProfile{}, err
	}
	defer releaseGPU()
	capture := &ncuCapture{
		ncuSession: ncuSession{session: started, ncuPath: installed.Path},
		request:    request,
		shared:     shared,
	}
	return capture.profile(ctx, collection)
}

func (r NcuRequest) depth() string {
	if r.Full {
		return "full"
	}
	return "quick"
}

func (r NcuRequest) launchCount() int { return max(r.LaunchCount, 1) }

func (r NcuRequest) launchSkip() int {
	if r.LaunchSkip == nil {
		return 0
	}
	return *r.LaunchSkip
}

// sharedOptions validates the request's filters and extra_args, and returns the options of every pass.
func (r NcuRequest) sharedOptions() (options, error) {
	extra, err := parseNcuArgs(r.ExtraArgs)
	if err != nil {
		return nil, err
	}
	if err := checkKernelPattern(r.Kernel); err != nil {
		return nil, err
	}
	if r.Kernel != "" && extra.replaysRanges() {
		return nil, analysis.Errorf(analysis.InvalidArgument,
			"kernel cannot be used with range replay, which measures whole ranges. Choose the range with nvtx_range.")
	}
	return sharedOptions(extra, r.NVTXRange), nil
}

// collectionOptions adds the sections for the request's depth.
func (r NcuRequest) collectionOptions(ctx context.Context, ncuPath string, shared options) (options, error) {
	if !r.Full {
		return quickOptions(shared), nil
	}
	sections, _, err := process.Query(ctx, ncuPath, "--list-sections")
	if err != nil {
		return nil, err
	}
	return fullOptions(shared, sections), nil
}

// An ncuCapture is one call of ProfileNcu.
type ncuCapture struct {
	ncuSession
	request NcuRequest
	shared  options
	// survey is set once a survey pass has chosen the kernel.
	survey *survey
}

func (c *ncuCapture) profile(ctx context.Context, collection options) (NcuProfile, error) {
	filtered, err := c.selectLaunches(ctx, collection)
	if err != nil {
		return NcuProfile{}, err
	}
	pass, runErr := c.runPass(ctx, c.request.depth(), "profiling", filtered)
	// A server or a training run hits any time limit, long after its launches were measured.
	if runErr != nil && !pass.timedOut {
		return NcuProfile{}, runErr
	}

	answer, measured, err := pass.analyze(ctx)
	switch {
	case runErr != nil && !measured:
		return NcuProfile{}, runErr
	case err != nil:
		return NcuProfile{}, err
	case !measured:
		return NcuProfile{}, c.emptyPassError(ctx, pass, c.request.launchSkip())
	}

	answer.RunDir = c.folder.Path
	answer.Warnings = slices.Concat(pass.warnings(), answer.Warnings, []string{notBenchmarkWarning})
	if c.survey != nil {
		answer.Summary += c.survey.summary()
		answer.Survey = c.survey.rows()
		answer.Warnings = slices.Concat(c.survey.warnings(), answer.Warnings)
	} else if c.request.LaunchSkip == nil && c.request.launchCount() == 1 {
		answer.Warnings = append(answer.Warnings, warmUpWarning)
	}
	return answer, nil
}

// selectLaunches adds the options that choose what to profile. If the request names no kernel, it runs a survey.
func (c *ncuCapture) selectLaunches(ctx context.Context, collection options) (options, error) {
	skip := c.request.launchSkip()
	count := c.request.launchCount()
	switch {
	case c.request.Kernel != "":
		return collection.withKernelPattern(c.request.Kernel).withLaunches(skip, count), nil
	case c.shared.has("--kernel-id"):
		return collection.withLaunches(skip, count), nil
	}

	surveyed, err := c.runSurvey(ctx, "survey", c.shared)
	if err != nil {
		return nil, err
	}
	if surveyed.isEmpty() {
		return nil, c.emptyPassError(ctx, surveyed.ncuPass, 0)
	}
	c.survey = surveyed
	return surveyed.selectLaunches(collection, c.request.LaunchSkip, count)
}

// emptyPassError explains a pass that measured nothing. If a filter is the cause, it lists the kernels that ran.
// skipped is the pass's --launch-skip, if the user chose it.
func (c *ncuCapture) emptyPassError(ctx context.Context, pass *ncuPass, skipped int) error {
	failure := pass.failure()
	if failure.Code != analysis.NoKernels || !pass.log.Connected {
		return pass.withLog(failure)
	}
	if skipped > 0 {
		launches := phrase.Count(skipped, "matching launch", "matching launches")
		failure.Message += fmt.Sprintf(" launch_skip skipped %s.", launches)
	}
	if c.request.NVTXRange != "" {
		failure.Message += " Check nvtx_range too: " +
			"a push/pop range covers only launches from the thread that opened it."
	}
	switch {
	case c.survey != nil:
		failure.Message += fmt.Sprintf(
			" The survey pass saw that launch, so the program's kernels vary between runs. "+
				"Pass one of these as kernel: %s.",
			c.survey.kernelNames())
	case len(pass.log.Available) == 0:
		// Not every version of ncu lists the kernels, and none does after a skip that was too long.
		listed, err := c.listUnfilteredKernels(ctx)
		if err != nil {
			return err
		}
		failure.Message += listed
	}
	return pass.withLog(failure)
}

// listUnfilteredKernels surveys the program without the filters. It returns a sentence with a leading space, or "".
// Only a cancellation is an error: after any other failure, the filter is still what the user has to change.
func (c *ncuCapture) listUnfilteredKernels(ctx context.Context) (string, error) {
	unfiltered := c.shared.without(filterOptions...)
	hadFilter := c.request.Kernel != "" || len(unfiltered) < len(c.shared)
	if !hadFilter {
		return "", nil
	}
	all, err := c.runSurvey(ctx, "unfiltered", unfiltered)
	switch {
	case err == nil && !all.isEmpty():
		return fmt.Sprintf(" Kernels that ran, by time: %s.", all.kernelNames()), nil
	case ctx.Err() != nil:
		return "", err
	}
	return "", nil
}
