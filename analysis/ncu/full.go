package ncu

import (
	"cmp"
	"context"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncuseries"
)

// classifiedKernels bounds the launches whose counters are loaded only to give a row its class.
const classifiedKernels = 50

// Full is an Analysis with every kernel and finding, and with the numbers that charts are drawn from.
type Full struct {
	Analysis
	// Units are the parts of the two speed-of-light figures, busiest first.
	Units []UnitLoad `json:"units"`
	// Stalls are all the reasons that were measured, largest first.
	Stalls []ExplainedStall `json:"stalls"`
	// TotalSamples is nil if warps were not sampled.
	TotalSamples *int      `json:"total_samples,omitempty"`
	Hotspots     []Hotspot `json:"hotspots"`
	// Series are those that PlotTimeline draws unasked.
	Series []SampledSeries `json:"series"`
}

// UnitLoad is how near its peak a unit is, by its busiest counter.
type UnitLoad struct {
	Name    string  `json:"name"`
	Metric  string  `json:"metric"`
	PeakPct float64 `json:"peak_pct"`
}

// ExplainedStall has words that finish the sentence "Warps ...".
type ExplainedStall struct {
	Stall
	Meaning string `json:"meaning"`
}

// SampledSeries is one counter, with every sample.
type SampledSeries struct {
	Name       string    `json:"name"`
	Unit       string    `json:"unit,omitempty"`
	IntervalUS *float64  `json:"interval_us,omitempty"`
	Values     []float64 `json:"values"`
}

// AnalyzeInFull is Analyze without the limits on an answer's size.
func AnalyzeInFull(ctx context.Context, selection Selection) (Full, error) {
	file, chosen, err := selection.open(ctx)
	if err != nil {
		return Full{}, err
	}
	defer file.Close()
	k, err := inspectIn(ctx, file, chosen)
	if err != nil {
		return Full{}, err
	}
	kernels := file.Kernels()
	full := Full{Analysis: k.analysis(len(playbook))}
	full.Summary += shareSentence(kernels, chosen.position)
	full.Total, full.Kernels = len(kernels), kernelTotals(file.Report, kernels)
	full.NvidiaRules, _ = storedRules(k.results.Rules, len(k.results.Rules))
	var positions []int
	for i, kernel := range kernels {
		full.LaunchCount += kernel.LaunchCount
		if i < classifiedKernels {
			positions = append(positions, kernel.Longest)
		}
	}
	k.addUnitsAndStalls(&full)
	k.addSamples(&full)
	return full, file.Load(ctx, slices.Clone(positions), ncudata.WithInstances, func(position int, results *ncudata.Results) {
		row := &full.Kernels[slices.Index(positions, position)]
		v := judgeLaunch(&file.Launches[position], results)
		row.Class, row.Limiter = v.class, v.limiter()
	})
}

func (k *inspection) addUnitsAndStalls(full *Full) {
	// A load without a counter is an assumption of the gain estimates, and no measurement.
	loads := slices.DeleteFunc(slices.Clone(k.loads), func(l load) bool { return l.unit == nil || l.metric == "" })
	slices.SortStableFunc(loads, func(a, b load) int { return cmp.Compare(b.metricPct, a.metricPct) })
	units := map[*unit]bool{}
	metrics := map[string]bool{}
	for _, l := range loads {
		if !units[l.unit] && !metrics[l.metric] {
			full.Units = append(full.Units, UnitLoad{Name: l.unit.title, Metric: phrase.Shorten(l.metric, 2*maxShortText), PeakPct: phrase.Round(l.metricPct)})
		}
		units[l.unit] = true
		metrics[l.metric] = true
	}
	for _, share := range k.stalls.shares {
		full.Stalls = append(full.Stalls, ExplainedStall{Stall{Reason: phrase.Shorten(share.reason, maxShortText), SharePct: phrase.Round(share.pct)}, meaningOf(share.reason)})
	}
}

func (k *inspection) addSamples(full *Full) {
	if by, err := k.rankingOf("samples"); err == nil && by.wasCollected {
		groups := k.listing.ByLine(by.weight, nil)
		for i := range groups {
			full.Hotspots = append(full.Hotspots, k.hotspot(&groups[i]))
		}
		full.TotalSamples = new(int(k.listing.Total.Samples))
		full.addWarnings(k.hotspotNotes(by, groups).Warnings)
	}
	recording := ncuseries.New(k.results.Metrics, k.launch.DurationNS)
	for _, series := range defaultSeries(recording) {
		if len(series.Values) == 0 {
			continue
		}
		row := SampledSeries{Name: phrase.Shorten(series.Name, 2*maxShortText), Unit: ncudata.UnitOf(series.Name), IntervalUS: microseconds(ifPositive(series.IntervalNS))}
		for _, value := range series.Values {
			row.Values = append(row.Values, phrase.Round(value))
		}
		full.Series = append(full.Series, row)
	}
	if len(full.Series) > 0 {
		full.addWarnings(k.timelineWarnings(recording, k.timeline))
	}
}

func (f *Full) addWarnings(warnings []string) {
	for _, warning := range warnings {
		if !slices.Contains(f.Warnings, warning) {
			f.Warnings = append(f.Warnings, warning)
		}
	}
}
