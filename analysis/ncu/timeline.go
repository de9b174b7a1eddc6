package ncu

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncuseries"
)

const (
	seriesBudget = 9500
	// weakTimelineNS is a launch of ten samples at ncu's usual interval.
	weakTimelineNS = 20_000
	// minCoveredPct allows for the fixed cost of a short launch, in which no SM is active.
	minCoveredPct = 60
	// shownStallSeries is how many of the sampled stall reasons are drawn unasked.
	shownStallSeries = 3
)

// usualSeries are drawn when no pattern is given, each under the first of its names that the report has.
var usualSeries = [][]string{
	ncuseries.SMActivity, ncuseries.WarpActivity, ncuseries.SMThroughput, ncuseries.TensorActivity,
	{"l1tex__throughput", "l1tex__data_pipe_lsu_wavefronts.avg"}, {"lts__throughput", "lts__t_sectors_realtime.avg.pct"}, ncuseries.DRAMThroughput,
}

// TimelineQuery chooses the series to draw.
type TimelineQuery struct {
	// Pattern is a regular expression on the metric's name. Without it, the usual series are drawn.
	Pattern       string
	Width         int // of a sparkline, in characters
	Offset, Limit int
}

// Timeline is a launch's PM sampling.
type Timeline struct {
	Summary    string   `json:"summary"`
	ID         int      `json:"id"`
	Kernel     string   `json:"kernel"`
	DurationUS *float64 `json:"duration_us,omitempty"`
	Shape      string   `json:"shape" jsonschema_description:"steady, long_tail, sawtooth, ramp, flat_low or too_few_samples; unknown without PM sampling. It describes the launch, whatever the pattern."`
	Total      int      `json:"total" jsonschema_description:"How many series match."`
	Series     []Series `json:"series"`
	analysis.Notes
}

// Series is one counter from the launch's start to its end.
type Series struct {
	Name       string   `json:"name"`
	Sparkline  string   `json:"sparkline" jsonschema_description:"The lowest bar is 0. The highest is 100 for a percentage, and otherwise max."`
	Mean       float64  `json:"mean"`
	Max        float64  `json:"max"`
	Unit       string   `json:"unit,omitempty"`
	Samples    int      `json:"samples"`
	IntervalUS *float64 `json:"interval_us,omitempty"`
}

// PlotTimeline draws one launch's PM-sampling series, and names their shape.
func PlotTimeline(ctx context.Context, selection Selection, query TimelineQuery) (Timeline, error) {
	pattern, err := input.AnyCasePattern("pattern", query.Pattern)
	if err != nil {
		return Timeline{}, err
	}
	report, chosen, results, err := loadOne(ctx, selection, ncudata.WithInstances)
	if err != nil {
		return Timeline{}, err
	}
	d := diagnose(report, chosen, results)
	recording := ncuseries.New(results.Metrics, d.launch.DurationNS)
	reading := recording.Read(d.busiestPct())
	answer := Timeline{ID: d.launch.ID, Kernel: d.launch.ShownName(), DurationUS: microseconds(d.launch.DurationNS), Shape: string(reading.Shape)}
	answer.Warnings = d.choice.warnings
	if recording.Count() == 0 {
		answer.Summary = d.subject() + " has no PM sampling in this file. " + cmp.Or(d.whyNoSampling(), "It may not have been collected, or the GPU is virtual or a MIG slice.")
		answer.NextSteps = d.samplingSteps()
		return answer, nil
	}

	var series []ncuseries.Series
	if query.Pattern == "" {
		series = defaultSeries(recording)
	} else {
		series = recording.Matching(pattern.MatchString)
	}
	matching := len(series)
	series = slices.DeleteFunc(series, func(s ncuseries.Series) bool { return len(s.Values) == 0 })
	request := page.Request{List: "series", Offset: query.Offset, Limit: query.Limit, Budget: seriesBudget}
	from, to := request.Range(len(series))
	for _, s := range series[from:to] {
		answer.Series = append(answer.Series, draw(s, max(query.Width, 1)))
	}
	var pageWarnings []string
	answer.Series, pageWarnings = page.Fit(request, answer.Series, len(series))
	answer.Total, answer.Summary = len(series), d.subject()+": "+describeShape(reading)
	answer.Warnings = slices.Concat(answer.Warnings, pageWarnings, d.timelineWarnings(recording, reading))
	answer.NextSteps = d.shapeSteps(reading)
	if matching < recording.Count() {
		answer.NextSteps = append(answer.NextSteps, fmt.Sprintf("The report has %d series; pattern \".\" draws them all.", recording.Count()))
	}
	switch {
	case matching == 0:
		answer.Warnings = append(answer.Warnings, "No series matches the pattern.")
	case len(series) < matching:
		answer.Warnings = append(answer.Warnings, phrase.Count(matching-len(series), "series is", "series are")+" left out, because the sampler stopped before the launch ran in that pass.")
	}
	return answer, nil
}

// defaultSeries adds the largest stall reasons to the usual series. A capture with none of those gets all that it has.
func defaultSeries(recording *ncuseries.Recording) []ncuseries.Series {
	stalls := recording.Matching(func(name string) bool {
		return strings.HasPrefix(ncudata.CounterOf(name), "smsp__warps_issue_stalled_")
	})
	slices.SortStableFunc(stalls, func(a, b ncuseries.Series) int {
		return cmp.Compare(ncuseries.Mean(b.Values), ncuseries.Mean(a.Values))
	})
	if usual := append(recording.Present(usualSeries...), stalls[:min(len(stalls), shownStallSeries)]...); len(usual) > 0 {
		return usual
	}
	return recording.Matching(func(string) bool { return true })
}

// draw needs a series with samples.
func draw(series ncuseries.Series, width int) Series {
	return Series{
		Name: phrase.Shorten(series.Name, 2*maxShortText), Sparkline: ncuseries.Sparkline(series.Values, width, scaleOf(series)), Unit: ncudata.UnitOf(series.Name),
		Mean: phrase.Round(ncuseries.Mean(series.Values)), Max: phrase.Round(slices.Max(series.Values)),
		Samples: len(series.Values), IntervalUS: microseconds(ifPositive(series.IntervalNS)),
	}
}

func scaleOf(series ncuseries.Series) float64 {
	if series.IsPercent() {
		return 100
	}
	return slices.Max(series.Values)
}
