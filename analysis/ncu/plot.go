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
	defaultSparklineWidth = 48
	// defaultStallSeries is how many of the sampled stall reasons are drawn without a pattern.
	defaultStallSeries = 3
)

var seriesList = page.List{Name: "series", DefaultLimit: 20, Budget: 9500}

// usualSeries are drawn when no pattern is given, each under the first of its names that the report has.
var usualSeries = [][]string{
	ncuseries.SMActivity,
	ncuseries.WarpActivity,
	ncuseries.SMThroughput,
	ncuseries.TensorActivity,
	{"l1tex__throughput", "l1tex__data_pipe_lsu_wavefronts.avg"},
	{"lts__throughput", "lts__t_sectors_realtime.avg.pct"},
	ncuseries.DRAMThroughput,
}

// TimelineQuery chooses the series to draw. A zero field means the tool's default.
type TimelineQuery struct {
	// Pattern is a regular expression on the metric's name. Without it, the usual series are drawn.
	Pattern string
	// Width is the most characters in a sparkline. It defaults to 48.
	Width int
	// Offset and Limit page through the series. Limit defaults to 20.
	Offset int
	Limit  int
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
	d, err := loadDiagnosis(ctx, selection, ncudata.WithInstances)
	if err != nil {
		return Timeline{}, err
	}
	recording := ncuseries.New(d.results.Metrics, d.launch.DurationNS)
	var matching []ncuseries.Series
	if query.Pattern == "" {
		matching = defaultSeries(recording)
	} else {
		matching = recording.Matching(pattern.MatchString)
	}
	drawable := withSamples(matching)
	answer := d.describeRecording(recording, len(matching), len(drawable))

	width := query.Width
	if width <= 0 {
		width = defaultSparklineWidth
	}
	draw := func(series ncuseries.Series) Series { return seriesRow(series, width) }
	rows, warnings := page.Cut(seriesList, page.Range{Offset: query.Offset, Limit: query.Limit}, drawable, draw)
	answer.Series = rows
	answer.Warnings = append(answer.Warnings, warnings...)
	return answer, nil
}

// describeRecording is the answer without its series. Of the matching series, only the drawable ones have samples.
func (d diagnosis) describeRecording(recording *ncuseries.Recording, matching, drawable int) Timeline {
	reading := recording.Read(d.busiestPct())
	answer := Timeline{
		ID:         d.launch.ID,
		Kernel:     d.launch.ShownName(),
		DurationUS: microseconds(d.launch.DurationNS),
		Shape:      string(reading.Shape),
		Total:      drawable,
		Notes:      analysis.Notes{Warnings: d.selectedLaunch.warnings},
	}
	if recording.Count() == 0 {
		reason := cmp.Or(d.whyNoSampling(), "It may not have been collected, or the GPU is virtual or a MIG slice.")
		answer.Summary = fmt.Sprintf("No PM sampling in this file for %s. %s", d.label(), reason)
		answer.NextSteps = d.samplingSteps()
		return answer
	}

	answer.Summary = fmt.Sprintf("%s Launch: %s.", describeShape(reading), d.label())
	answer.Warnings = append(answer.Warnings, d.samplingWarnings(recording, reading)...)
	switch {
	case matching == 0:
		answer.Warnings = append(answer.Warnings, "No series matches the pattern.")
	case drawable < matching:
		answer.Warnings = append(answer.Warnings, fmt.Sprintf(
			"%s left out, because the sampler stopped before the launch ran in that pass.",
			phrase.Count(matching-drawable, "series is", "series are")))
	}
	answer.NextSteps = d.shapeSteps(reading)
	if matching < recording.Count() {
		answer.NextSteps = append(answer.NextSteps,
			fmt.Sprintf(`The report has %d series; pattern "." draws them all.`, recording.Count()))
	}
	return answer
}

// defaultSeries adds the largest stall reasons to the usual series. A capture with none of those gets all that it has.
func defaultSeries(recording *ncuseries.Recording) []ncuseries.Series {
	stalls := recording.Matching(func(name string) bool {
		return strings.HasPrefix(ncudata.CounterOf(name), "smsp__warps_issue_stalled_")
	})
	slices.SortStableFunc(stalls, func(a, b ncuseries.Series) int {
		return cmp.Compare(ncuseries.Mean(b.Values), ncuseries.Mean(a.Values))
	})
	if usual := append(recording.Present(usualSeries...), page.First(stalls, defaultStallSeries)...); len(usual) > 0 {
		return usual
	}
	return recording.Matching(func(string) bool { return true })
}

func withSamples(all []ncuseries.Series) []ncuseries.Series {
	return slices.DeleteFunc(slices.Clone(all), func(series ncuseries.Series) bool { return len(series.Values) == 0 })
}

// seriesRow needs a series with samples.
func seriesRow(series ncuseries.Series, width int) Series {
	return Series{
		Name:       phrase.Shorten(series.Name, maxCounterName),
		Sparkline:  sparkline(series, width),
		Mean:       phrase.Round(ncuseries.Mean(series.Values)),
		Max:        phrase.Round(slices.Max(series.Values)),
		Unit:       ncudata.UnitOf(series.Name),
		Samples:    len(series.Values),
		IntervalUS: microseconds(ifPositive(series.IntervalNS)),
	}
}

func sparkline(series ncuseries.Series, width int) string {
	if series.IsPercent() {
		return ncuseries.Sparkline(series.Values, width, 100)
	}
	return ncuseries.Sparkline(series.Values, width, slices.Max(series.Values))
}
