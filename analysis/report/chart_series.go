package report

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncuseries"
	"gpudiag/analysis/ncu"
)

const (
	// maxSeries is as many small charts as fit on a screen.
	maxSeries = 12
	// seriesColumns gives each about two pixels, at half a page's width.
	seriesColumns = 240
)

// seriesFigure has a small chart for each counter that PM sampling recorded.
func (r *ncuRecord) seriesFigure() *figure {
	f := &figure{Title: "Activity over time (PM sampling)", SmallCharts: true}
	if len(r.Series) == 0 {
		f.Missing = dimensionText(r.Dimensions.Timeline.Dimension)
		return f
	}
	f.Caption = r.Dimensions.Timeline.Reading
	mostSamples := 0
	for _, series := range page.First(r.Series, maxSeries) {
		if len(series.Values) > 0 {
			f.Charts = append(f.Charts, seriesChart(series))
		}
		mostSamples = max(mostSamples, len(series.Values))
	}
	if mostSamples > seriesColumns {
		f.addCaption(fmt.Sprintf("Samples are averaged into %d columns.", seriesColumns))
	}
	if len(r.Series) > maxSeries {
		f.addCaption(fmt.Sprintf("%s has %d more series.", recordName, len(r.Series)-maxSeries))
	}
	return f
}

func seriesChart(series ncu.SampledSeries) chart {
	peak := slices.Max(series.Values)
	top := peak
	format := number
	if series.Unit == "%" {
		top = max(peak, 100)
		format = percent
	}
	if top == 0 {
		top = 1
	}
	y := verticalScale(0, top)

	counter, _, _ := strings.Cut(ncudata.CounterOf(series.Name), ".")
	c := chart{
		Title:    counter,
		Note:     fmt.Sprintf("mean %s, max %s", format(ncuseries.Mean(series.Values)), format(peak)),
		HeightPx: 72,
		X:        sampleAxis(series),
		Y:        y.axis(series.Unit, maxLowChartTicks),
	}
	columns := ncuseries.Downsample(series.Values, seriesColumns)
	c.addColumns(mainColour, columns, func(i int) (bottom, top float64) { return y.at(0), y.at(columns[i]) })
	return c
}

// sampleAxis gives times if the sampling interval is known, and otherwise counts the samples.
func sampleAxis(series ncu.SampledSeries) axis {
	samples := float64(len(series.Values))
	if series.IntervalUS == nil {
		return horizontalScale(0, samples).indexAxis("sample")
	}
	durationUS := *series.IntervalUS * samples
	return timeAxis(0, durationUS/1000, "")
}
