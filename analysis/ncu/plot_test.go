package ncu

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/ncufixture"
)

const dramSeries = "FBSP.TriageSCG.dramc__throughput" + fixture.Elapsed

var level = fixture.Level

func plotted(t *testing.T, launch fixture.Result, pattern string) Timeline {
	t.Helper()
	got, err := PlotTimeline(t.Context(), Selection{
		Report: fixture.SaveResults(t, launch),
	}, TimelineQuery{Pattern: pattern, Width: 80, Limit: 20})
	require.NoError(t, err)
	return got
}

// sampledAs is a launch that is as long as its series, which the sampler surrounds with zeros.
func sampledAs(name string, parts ...[]float64) fixture.Result {
	values := slices.Concat(parts...)
	return fixture.Launch("k", float64(1000*len(values))).
		WithSeries(name, slices.Concat(level(0, 90), values, level(0, 30))...)
}

func inOnePass(launch fixture.Result, names ...string) fixture.Result {
	launch.Metrics = append(launch.Metrics, fixture.Metric{
		Name:      "profiler__pmsampler_pass_groups",
		Instances: [][2]fixture.Value{{fixture.Uint64(0), fixture.Text(strings.Join(names, ","))}},
	})
	return launch
}

func stamped(launch fixture.Result, name string, values map[uint64]float64, order ...uint64) fixture.Result {
	metric := fixture.Metric{Name: name}
	for _, us := range order {
		metric.Instances = append(metric.Instances, [2]fixture.Value{
			fixture.Uint64(fixture.SamplingStart + 1000*us - 500),
			fixture.Double(values[us]),
		})
	}
	launch.Metrics = append(launch.Metrics, metric)
	return launch
}

func withWorkloadStamps(launch fixture.Result, startUS, endUS uint64) fixture.Result {
	launch = stamped(launch, "profiler__timestamp_workload_start_0", nil, startUS)
	return stamped(launch, "profiler__timestamp_workload_end_0", nil, endUS)
}

func TestShapes(t *testing.T) {
	twoPhases := sampledAs(smSeries, level(80, 100)).
		WithSeries(dramSeries, slices.Concat(level(0, 90), level(90, 50), level(2, 50), level(0, 30))...)
	for name, c := range map[string]struct {
		launch fixture.Result
		want   string
	}{
		"a clean drop":    {sampledAs(smSeries, level(30, 1), level(85, 100), level(20, 2)), "steady"},
		"a tail":          {sampledAs(smSeries, level(85, 80), level(6, 79)), "long_tail"},
		"nearly all tail": {sampledAs(activeSMs, level(1400, 8), level(20, 190)), "long_tail"},
		"a slow start":    {sampledAs(smSeries, level(10, 15), level(30, 15), level(85, 70)), "ramp"},
		"teeth":           {sampledAs(smSeries, sawtooth(5)), "sawtooth"},
		"a few dropouts":  {sampledAs(smSeries, slices.Repeat(slices.Concat(level(85, 24), level(3, 1)), 4)), "steady"},
		"low":             {sampledAs(smSeries, level(8, 100)), "flat_low"},
		"low but for FP64": {
			sampledAs(smSeries, level(4, 100)).Busy(counters{fp64Pipe: 85}, counters{"dram__cycles_active": 1}),
			"steady",
		},
		"jitter far below peak": {sampledAs(smSeries, slices.Repeat([]float64{9, 9, 2, 2}, 25)), "flat_low"},
		"nine samples":          {sampledAs(smSeries, level(85, 5), level(6, 4)), "too_few_samples"},
		"a change of phase":     {inOnePass(twoPhases, smSeries, dramSeries), "steady"},
		"other series only":     {sampledAs("pmsampling:l1tex__t_sector_hit_rate.pct", level(50, 100)), "unknown"},
	} {
		got := plotted(t, c.launch, "")
		assert.Equal(t, c.want, got.Shape, name)
		assert.NotEmpty(t, got.Series[0].Sparkline, name)
	}
}

func TestDownsamplingKeepsTheEnd(t *testing.T) {
	line := plotted(t, sampledAs(smSeries, level(100, 80), level(14, 79)), "").Series[0].Sparkline
	assert.Equal(t, strings.Repeat("█", 40)+"▅"+strings.Repeat("▂", 39), line)
	for _, count := range []int{81, 159, 160, 161, 1001} {
		line := plotted(t, sampledAs(activeSMs, level(1, count-1), level(1e6, 1)), "").Series[0].Sparkline
		assert.Len(t, []rune(line), 80)
		assert.False(t, strings.HasSuffix(line, "▁"), count)
	}
}

func TestASeriesCoversOnlyTheLaunch(t *testing.T) {
	restoreThenLaunch := slices.Concat(level(0, 10), level(20, 15), level(0, 65), level(90, 50), level(0, 30))
	twoSeries := sampledAs(activeSMs, level(1400, 50)).WithSeries(dramSeries, restoreThenLaunch...)
	withSMs := inOnePass(twoSeries, activeSMs, dramSeries)
	// The stamps include two idle samples at the end.
	withStamps := withWorkloadStamps(withSMs, 90, 142)
	// Another process is busy before and after our turn.
	threeTurns := slices.Concat(level(1500, 80), level(0, 10), level(1400, 50), level(0, 10), level(1500, 90))
	sharing := stamped(withSMs.WithSeries(activeSMs, threeTurns...),
		"profiler__pmsampler_ctxsw_0", map[uint64]float64{82: 1}, 82, 148)
	for name, launch := range map[string]fixture.Result{
		"by its length":       fixture.Launch("k", 50_000).WithSeries(dramSeries, restoreThenLaunch...),
		"by its pass's SMs":   withSMs,
		"by stamps":           withStamps,
		"by context switches": sharing,
	} {
		got := plotted(t, launch, "DRAM")
		assert.Equal(t, []Series{
			{
				Name:       dramSeries,
				Sparkline:  strings.Repeat("▇", 50),
				Mean:       90,
				Max:        90,
				Unit:       "%",
				Samples:    50,
				IntervalUS: new(1.0),
			},
		}, got.Series, name)
		assert.Equal(t, "steady", got.Shape, name)
	}
	assert.Contains(t, plotted(t, sharing, "").Warnings[0], "Another process")

	missed := withWorkloadStamps(withSMs, 500, 550)
	got := plotted(t, missed, "")
	assert.Equal(t, "too_few_samples", got.Shape)
	assert.Empty(t, got.Series)
	assert.Contains(t, got.Warnings[0], "stopped before the launch")
}

func TestTheUsualSeriesIncludeTheMainStalls(t *testing.T) {
	launch := sampledAs(smSeries, level(50, 30)).
		WithSeries("pmsampling:pcie__throughput"+fixture.Elapsed, level(1, 30)...)
	for i, reason := range []string{"barrier", "drain", "long_scoreboard", "wait"} {
		launch = launch.WithSeries("pmsampling:smsp__warps_issue_stalled_"+reason+".avg", level(float64(i+1), 30)...)
	}
	var names []string
	for _, series := range plotted(t, launch, "").Series {
		names = append(names, strings.TrimPrefix(series.Name, "pmsampling:smsp__warps_issue_stalled_"))
	}
	assert.Equal(t, []string{smSeries, "wait.avg", "long_scoreboard.avg", "drain.avg"}, names)
	assert.Equal(t, 6, plotted(t, launch, ".").Total)
	assert.Equal(t, []string{"No series matches the pattern."}, plotted(t, launch, "nvlink").Warnings)
}

func TestWithoutSamplingTheTimelineSaysWhatToCapture(t *testing.T) {
	got := plotted(t, idle(), "")
	assert.Equal(t, "unknown", got.Shape)
	assert.Contains(t, got.NextSteps[0], "--section PmSampling")
	volta := plotted(t, idle().On("V100", 7, 0), "")
	assert.Contains(t, volta.Summary, "needs a Turing GPU")
	assert.NotContains(t, volta.NextSteps[0], "PmSampling")

	_, err := PlotTimeline(t.Context(), Selection{Report: sample}, TimelineQuery{Pattern: "("})
	assert.ErrorContains(t, err, "invalid_argument: ")
}
