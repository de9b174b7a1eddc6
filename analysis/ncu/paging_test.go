package ncu

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/internal/loader"
	fixture "gpudiag/internal/ncufixture"
)

// longLists is a report in which every list is longer than its tool's default.
func longLists(t *testing.T) Selection {
	t.Helper()
	var code fixture.Cubin
	waits := at{}
	first := latencyBound()
	for i := range 60 {
		code.Code = append(code.Code, fixture.Instruction{Opcode: fixture.NOP})
		waits[i] = 10
		first = first.WithSeries(fmt.Sprint("pmsampling:unit__counter", i), level(1, 98)...)
	}
	results := launches{first.WithCode(code, nil).Sampled(map[string]at{"wait": waits})}
	for i := range 59 {
		results = append(results, fixture.Launch(fmt.Sprint("k", i), 1000))
	}
	return Selection{Report: fixture.SaveResults(t, results...)}
}

func TestAZeroRequestMeansTheToolsDefaults(t *testing.T) {
	selection := longLists(t)

	analysed, err := Analyze(t.Context(), selection, Extent{})
	require.NoError(t, err)
	assert.Len(t, analysed.Kernels, 10)

	hotspots, err := FindHotspots(t.Context(), selection, HotspotQuery{})
	require.NoError(t, err)
	assert.Len(t, hotspots.Hotspots, 10)
	assert.Contains(t, hotspots.Summary, "of all samples")

	timeline, err := PlotTimeline(t.Context(), selection, TimelineQuery{Pattern: "unit__counter"})
	require.NoError(t, err)
	require.Len(t, timeline.Series, 20)
	assert.Len(t, []rune(timeline.Series[0].Sparkline), 48)

	metrics, err := QueryMetrics(t.Context(), selection, MetricQuery{})
	require.NoError(t, err)
	assert.Len(t, metrics.Metrics, 50)

	comparison, err := Compare(t.Context(), CompareRequest{Baseline: selection, Candidate: selection})
	require.NoError(t, err)
	assert.Len(t, comparison.Kernels, 10)
	assert.Contains(t, comparison.Warnings, "kernels lists 10 of 60. Pass offset 10 for the next ones.")
}

func TestTheFullAnswerIsThePagedOneUncut(t *testing.T) {
	selection := longLists(t)
	full, err := AnalyzeInFull(t.Context(), selection)
	require.NoError(t, err)
	require.Len(t, full.Kernels, 60)
	assert.NotEmpty(t, full.Kernels[49].Class)
	assert.Empty(t, full.Kernels[50].Class)
	assert.NotContains(t, fmt.Sprint(full.Warnings), "Pass offset")

	paged, err := Analyze(t.Context(), selection, Extent{Offset: 20, Limit: 5})
	require.NoError(t, err)
	assert.Equal(t, full.Kernels[20:25], paged.Kernels)
	assert.Equal(t, full.Summary, paged.Summary)
	assert.Equal(t, full.Findings, paged.Findings)
}

// everyTool calls each function of the package on one report.
func everyTool(ctx context.Context, selection Selection) []error {
	_, analyzeErr := Analyze(ctx, selection, Extent{})
	_, fullErr := AnalyzeInFull(ctx, selection)
	_, classifyErr := Classify(ctx, selection)
	_, hotspotErr := FindHotspots(ctx, selection, HotspotQuery{})
	_, plotErr := PlotTimeline(ctx, selection, TimelineQuery{})
	_, queryErr := QueryMetrics(ctx, selection, MetricQuery{})
	_, compareErr := Compare(ctx, CompareRequest{Baseline: selection, Candidate: selection})
	return []error{analyzeErr, fullErr, classifyErr, hotspotErr, plotErr, queryErr, compareErr}
}

func TestACancelledCallStopsEvenOnASmallFile(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range everyTool(ctx, Selection{Report: fullSample}) {
		require.Error(t, err)
		assert.Equal(t, analysis.Cancelled, analysis.Coded(err).Code)
	}
}

// The race detector fails this if a tool writes to the model that the calls share.
func TestCallsThatShareAModelLeaveItAlone(t *testing.T) {
	report := fixture.FullSample()
	report.CubinBytes = 3 << 20 // large enough to be cached
	selection := Selection{Report: fixture.Save(t, "synthetic.ncu-rep", report.Bytes())}
	want := analyze(t, selection)
	time.Sleep(100 * time.Millisecond) // a file that has just changed is not cached

	models := loader.New()
	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() {
			ctx := models.Begin(t.Context())
			defer loader.Release(ctx)
			assert.NoError(t, errors.Join(everyTool(ctx, selection)...))
			got, err := Analyze(ctx, selection, Extent{})
			if assert.NoError(t, err) && assert.Equal(t, want, got) {
				got.Kernel.Grid[0] = 1 // the caller owns its answer
			}
		})
	}
	calls.Wait()
}
