//go:build unix

package capture

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/run/runfolder"
	fixture "gpudiag/internal/ncufixture"
	"gpudiag/internal/progress"
)

func TestMain(m *testing.M) {
	fixture.StandInMain()
	os.Exit(m.Run())
}

func sampleScenario() fixture.Scenario { return fixture.Scenario{Results: fixture.Sample().Results} }

func shell(t *testing.T, script string) NcuRequest {
	return NcuRequest{Target: Target{Command: []string{"sh", "-c", script}, Cwd: t.TempDir(), Timeout: time.Minute}}
}

func recordOf(t *testing.T, folder string) (record runfolder.Record) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(folder, "run.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, &record))
	return record
}

func requireCode(t *testing.T, err error, code analysis.Code, says string) {
	t.Helper()
	require.ErrorContains(t, err, says)
	require.Equal(t, code, analysis.Coded(err).Code, err)
}

func TestWithoutAKernelTheHottestOneIsProfiled(t *testing.T) {
	fixture.UseStandIn(t, sampleScenario())
	request := shell(t, `echo "printed $TOKEN"`)
	request.Env = map[string]string{"TOKEN": "hunter2"}
	got, err := ProfileNcu(t.Context(), request)
	require.NoError(t, err)

	assert.Equal(t, "transpose_tiled", got.Kernel.Name, "not fill_random, which runs first")
	assert.Equal(t, new(1236.992), got.Kernel.DurationUS, "its longest launch")
	assert.Equal(t, "shared", got.Kernel.Limiter)
	assert.Contains(t, got.CommandLine, "--kernel-name-base mangled --kernel-name _Z15transpose_tiledPf --launch-skip 1 --launch-count 1")
	assert.Contains(t, got.Summary, "74.4% of the time in 8 launches of 4 kernels")
	assert.Equal(t, SurveyRow{Name: "scale_rows", LaunchCount: 3, TotalUS: 1206, SharePct: 24.58}, got.Survey[1])
	assert.Equal(t, []string{notBenchmark}, got.Warnings[1:]) // after the one on what a quick capture cannot check

	assert.Equal(t, filepath.Join(request.Cwd, "profile/sh_quick"), got.RunDir)
	assert.Equal(t, filepath.Join(got.RunDir, "reports/quick.ncu-rep"), got.Report)
	record := recordOf(t, got.RunDir)
	assert.Equal(t, 1, record.FormatVersion)
	assert.Equal(t, "1999.1.0", record.Versions["ncu"])
	assert.Equal(t, []string{"TOKEN"}, record.EnvNames)
	require.Len(t, record.Steps, 2)
	assert.Equal(t, runfolder.Step{Name: "quick", Argv: record.Steps[1].Argv, CommandLine: got.CommandLine, Log: "quick.log", Outcome: "exited", ExitStatus: new(0)}, record.Steps[1])
	log, err := os.ReadFile(got.Log)
	require.NoError(t, err)
	assert.Contains(t, string(log), "printed hunter2")
	assert.NotContains(t, fmt.Sprint(got, record), "hunter2")

	again, err := ProfileNcu(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, got.RunDir+"-2", again.RunDir)
}

func TestChoosingLaunches(t *testing.T) {
	only := fixture.Sample().Results[:1]
	graphs := fixture.Sample().Results[:3]
	for i := range graphs {
		graphs[i].Kind = fixture.Graph
	}
	before := func(name string, ns float64) []fixture.Result {
		return append([]fixture.Result{fixture.Launch(name, ns), fixture.Launch(name, ns)}, fixture.Sample().Results...)
	}
	unchanged := func(*NcuRequest) {}
	for _, c := range []struct {
		name     string
		results  []fixture.Result
		change   func(*NcuRequest)
		launches int
		says     string
	}{
		{"a program with one launch is not skipped past", only, func(r *NcuRequest) { r.LaunchCount = 3 }, 1, "_Z11fill_randomPf --launch-count 3"},
		{"a count moves the skip back", nil, func(r *NcuRequest) { r.LaunchCount = 3 }, 3, "tiledPf --launch-count 3"},
		{"a given skip wins", nil, func(r *NcuRequest) { r.LaunchSkip = new(2) }, 1, "--launch-skip 2"},
		{"a kernel pattern", nil, func(r *NcuRequest) { r.Kernel = "scale" }, 1, "may be a warm-up"},
		{"an anchored pattern", nil, func(r *NcuRequest) { r.Kernel = "^scale_rows$" }, 1, "--kernel-name-base function"},
		{"an NVTX range", nil, func(r *NcuRequest) { r.NVTXRange = "setup" }, 1, "fill_random"},
		{"graphs have no name", graphs, func(*NcuRequest) {}, 1, "elapsed --launch-skip 1 --launch-count 1"},
		{"a long random fill is passed over", before("distribution_elementwise", 1e9), unchanged, 1, "_Z15transpose_tiledPf"},
		{"and the answer says so", before("init_matrix", 1e9), unchanged, 1, "init_matrix (set-up"},
		{"but not one that runs among the work", append(before("rng", 1e9), fixture.Launch("rng", 1)), unchanged, 1, "--kernel-name _Z3rngPf"},
		{"nor any other early kernel", before("prefill", 1e9), unchanged, 1, "may be set-up"},
		{"a collective is passed over", before("ncclDevKernel_AllReduce", 1e9), unchanged, 1, "ncclDevKernel_AllReduce (communication)"},
		{"an untimed kernel is named", before("attention", math.NaN()), unchanged, 1, "No duration was measured for id 0 (attention)"},
		{"a long program", slices.Repeat(only, surveyLaunches+1), unchanged, 1, "only the first 2000 launches"},
		{"is ended early", slices.Repeat(only, surveyLaunches+1), unchanged, 1, "--kill yes"},
		{"a per cent sign in the path", nil, func(r *NcuRequest) { r.RunDir = "50%p" }, 1, "profile/50%p/reports/quick.ncu-rep"},
		{"a launcher", nil, func(r *NcuRequest) { r.Launcher = []string{"sh", "-c", `"$@"; "$@"`, "two-ranks"} }, 1, "quick_%h_%p"},
	} {
		t.Run(c.name, func(t *testing.T) {
			scenario := sampleScenario()
			if c.results != nil {
				scenario.Results = c.results
			}
			fixture.UseStandIn(t, scenario)
			request := shell(t, "true")
			c.change(&request)
			got, err := ProfileNcu(t.Context(), request)
			require.NoError(t, err)
			assert.Equal(t, c.launches, got.LaunchCount)
			assert.Contains(t, fmt.Sprint(got), c.says)
			assert.Equal(t, request.Kernel == "", got.Survey != nil)
			assert.Len(t, got.OtherReports, min(len(request.Launcher), 1))
		})
	}
}

func TestFullAsksOnlyForSectionsThatThisNcuHas(t *testing.T) {
	for sections, hasSampling := range map[string]bool{"SourceCounters": false, "SourceCounters PmSampling PmSampling_WarpStates": true} {
		scenario := sampleScenario()
		scenario.Sections = sections
		scenario.Suffix = ".ncu-repz"
		fixture.UseStandIn(t, scenario)
		request := shell(t, "true")
		request.Full = true
		got, err := ProfileNcu(t.Context(), request)
		require.NoError(t, err)
		assert.Contains(t, got.CommandLine, "--set full")
		assert.Contains(t, got.CommandLine, "--section SourceCounters")
		assert.Equal(t, hasSampling, strings.Contains(got.CommandLine, "--section PmSampling_WarpStates"))
		assert.Equal(t, "full.ncu-repz", filepath.Base(got.Report))
	}
}

func TestFailures(t *testing.T) {
	crashed := []fixture.Result{fixture.Launch("k", math.NaN())}
	unlisted := sampleScenario()
	unlisted.NoKernelList = true
	for _, c := range []struct {
		name     string
		scenario fixture.Scenario
		change   func(*NcuRequest)
		code     analysis.Code
		says     string
	}{
		{"permission", fixture.Scenario{Print: []string{"==ERROR== ERR_NVGPUCTRPERM - The user does not have permission"}, Exit: 1}, nil, analysis.PermissionDenied, "survey.log"},
		{"no CUDA work", fixture.Scenario{}, nil, analysis.NoKernels, "No kernels were profiled"},
		{"the program fails", fixture.Scenario{}, func(r *NcuRequest) { r.Command[2] = "exit 7" }, analysis.ProgramFailed, "error code (7)"},
		{"the launcher fails", sampleScenario(), func(r *NcuRequest) { r.Launcher = []string{"false"} }, analysis.ProgramFailed, "status 1"},
		{"no such launcher", sampleScenario(), func(r *NcuRequest) { r.Launcher = []string{"gpudiag-no-such-launcher"} }, analysis.NotFound, "gpudiag-no-such-launcher"},
		{"a report with no values", fixture.Scenario{Results: crashed, Print: []string{"==ERROR== LaunchFailed"}, Exit: 1}, func(r *NcuRequest) { r.Kernel = "k" }, analysis.ProgramFailed, "compute-sanitizer"},
		{"ncu lists the kernels", sampleScenario(), func(r *NcuRequest) { r.Kernel = "softmax" }, analysis.NoKernels, "fill_random; reduce_final; scale_rows; transpose_tiled"},
		{"we list them if it does not", unlisted, func(r *NcuRequest) { r.Kernel = "softmax" }, analysis.NoKernels, "transpose_tiled; scale_rows; fill_random; reduce_final"},
		{"no such range", sampleScenario(), func(r *NcuRequest) { r.NVTXRange = "eval" }, analysis.NoKernels, "Check nvtx_range"},
		{"a skip past the end", sampleScenario(), func(r *NcuRequest) { r.LaunchSkip = new(3) }, analysis.NoKernels, "has only 3 launches"},
	} {
		t.Run(c.name, func(t *testing.T) {
			fixture.UseStandIn(t, c.scenario)
			request := shell(t, "echo chatter")
			if c.change != nil {
				c.change(&request)
			}
			_, err := ProfileNcu(t.Context(), request)
			requireCode(t, err, c.code, c.says)
			assert.NotContains(t, err.Error(), "chatter")
		})
	}
}

func TestResultsSurviveAProgramThatFailsAfterwards(t *testing.T) {
	fixture.UseStandIn(t, sampleScenario())
	got, err := ProfileNcu(t.Context(), shell(t, "exit 3"))
	require.NoError(t, err)
	assert.Equal(t, analysis.Memory, got.Kernel.Class)
	assert.Contains(t, fmt.Sprint(got.Warnings), "error code (3)")
}

func TestBadRequestsWriteNothing(t *testing.T) {
	fixture.UseStandIn(t, sampleScenario())
	for _, c := range []struct {
		request NcuRequest
		code    analysis.Code
		says    string
	}{
		{NcuRequest{Target: Target{Command: []string{"./gone"}}}, analysis.NotFound, "gone does not exist"},
		{NcuRequest{Target: Target{Command: []string{"python3 train.py"}}}, analysis.NotFound, "no shell"},
		{NcuRequest{Target: Target{Command: []string{"--set", "full"}}}, analysis.InvalidArgument, "extra_args"},
		{NcuRequest{Target: Target{Env: map[string]string{"A=B": "c"}}}, analysis.InvalidArgument, "env"},
		{NcuRequest{Kernel: "k", ExtraArgs: []string{"--replay-mode=app-range"}}, analysis.InvalidArgument, "nvtx_range"},
		{NcuRequest{Kernel: "("}, analysis.InvalidArgument, "regular expression"},
		{NcuRequest{ExtraArgs: []string{"--force"}}, analysis.InvalidArgument, "may not hold --force"},
		{NcuRequest{ExtraArgs: []string{"-oelsewhere"}}, analysis.InvalidArgument, "run_dir"},
		{NcuRequest{ExtraArgs: []string{"--launch-count=2"}}, analysis.InvalidArgument, "launch_count"},
		{NcuRequest{ExtraArgs: []string{"--nvtx", "other-program"}}, analysis.InvalidArgument, "neither an option nor its value"},
	} {
		c.request.Cwd = t.TempDir()
		if c.request.Command == nil {
			c.request.Command = []string{"true"}
		}
		_, err := ProfileNcu(t.Context(), c.request)
		requireCode(t, err, c.code, c.says)
		assert.NoDirExists(t, filepath.Join(c.request.Cwd, "profile"))
	}
}

func TestAFloodOfOutputIsBoundedAndHidesNoError(t *testing.T) {
	fixture.UseStandIn(t, fixture.Scenario{})
	const flood = "yes 0123456789012345678901234567890123456789 | head -n 100000"
	request := shell(t, flood+"; echo '==ERROR== a driver resource was unavailable'; "+flood)
	_, err := ProfileNcu(t.Context(), request)
	requireCode(t, err, analysis.CountersBusy, "dcgmi")
	log, err := os.Stat(filepath.Join(request.Cwd, "profile/sh_quick/survey.log"))
	require.NoError(t, err)
	assert.InDelta(t, 2<<20, log.Size(), 100)
}

func TestATimeoutStopsTheProgramAndIsRecorded(t *testing.T) {
	fixture.UseStandIn(t, sampleScenario())
	request := shell(t, "echo $$ > pid; sleep 60")
	request.Timeout = 2 * time.Second
	_, err := ProfileNcu(t.Context(), request)
	requireCode(t, err, analysis.Timeout, "timeout_s")
	fixture.RequireGone(t, fixture.AwaitLine(t, filepath.Join(request.Cwd, "pid")))
	assert.Equal(t, "timeout", recordOf(t, filepath.Join(request.Cwd, "profile/sh_quick")).Steps[0].Outcome)
}

func TestLaunchesMeasuredBeforeATimeoutAreKept(t *testing.T) {
	fixture.UseStandIn(t, sampleScenario())
	request := shell(t, "true")
	request.Kernel = "scale"
	request.Timeout = 2 * time.Second
	request.Launcher = []string{"sh", "-c", `"$@"; exec sleep 60`, "lingering"}
	got, err := ProfileNcu(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "dram", got.Kernel.Limiter)
	assert.Contains(t, got.Warnings[0], "still running at the time limit")
}

func TestOneCaptureAtATime(t *testing.T) {
	fixture.UseStandIn(t, sampleScenario())
	first := shell(t, "echo started > started; until [ -e go ]; do sleep 0.02; done")
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		_, err := ProfileNcu(t.Context(), first)
		assert.NoError(t, err)
	})
	fixture.AwaitLine(t, filepath.Join(first.Cwd, "started"))

	// The second is cancelled the moment it says that it is waiting.
	ctx, cancel := context.WithCancel(t.Context())
	var status string
	second := shell(t, "true")
	_, err := ProfileNcu(progress.WithListener(ctx, func(s string) { status = s; cancel() }), second)
	require.NoError(t, os.WriteFile(filepath.Join(first.Cwd, "go"), nil, 0o600))
	assert.Equal(t, analysis.Cancelled, analysis.Coded(err).Code)
	assert.Contains(t, status, "waiting for another capture")
	assert.NoDirExists(t, filepath.Join(second.Cwd, "profile"))
}
