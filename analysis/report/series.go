package report

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncuseries"
)

const (
	maxSeries = 12
	// seriesSteps is about two pixels for each, at half a page's width.
	seriesSteps = 240
)

func (r *ncuRecord) series() *figure {
	f := &figure{Title: "Activity over the launch (PM sampling)", Small: true}
	if len(r.Series) == 0 {
		f.Missing = lacking(r.Dimensions.Timeline.Dimension)
		return f
	}
	f.Caption = r.Dimensions.Timeline.Reading
	averaged := false
	for _, series := range first(r.Series, maxSeries) {
		if len(series.Values) == 0 {
			continue
		}
		most := slices.Max(series.Values)
		samples := float64(len(series.Values))
		top := most
		format := number
		if series.Unit == "%" {
			top = max(most, 100)
			format = percent
		}
		if top == 0 {
			top = 1
		}
		counter, _, _ := strings.Cut(ncudata.CounterOf(series.Name), ".")
		y := upwards(0, top)
		chart := plot{
			Title: counter, Note: fmt.Sprintf("mean %s, max %s", format(ncuseries.Mean(series.Values)), format(most)),
			Height: 72, X: across(0, samples).wholeAxis("sample"), Y: y.axis(series.Unit, 4),
		}
		if series.IntervalUS != nil {
			chart.X = timeAxis(0, samples**series.IntervalUS/1000, "")
		}
		steps := ncuseries.Downsample(series.Values, seriesSteps)
		chart.addColumns("main", steps, func(at int) (low, high float64) { return y.at(0), y.at(steps[at]) })
		f.Plots = append(f.Plots, chart)
		averaged = averaged || len(series.Values) > seriesSteps
	}
	if averaged {
		f.Caption += fmt.Sprintf(" Samples are averaged into %d steps.", seriesSteps)
	}
	if len(r.Series) > maxSeries {
		f.Caption += fmt.Sprintf(" %s has %d more series.", recordName, len(r.Series)-maxSeries)
	}
	return f
}

// timeAxis chooses the unit that keeps its labels short.
func timeAxis(fromMS, toMS float64, since string) axis {
	unit := "ms"
	perMS := 1.0
	switch {
	case toMS < 1:
		unit = "µs"
		perMS = 1000
	case toMS-fromMS >= 10_000:
		unit = "s"
		perMS = 0.001
	}
	return across(fromMS*perMS, toMS*perMS).axis(joined(" ", unit, since), maxTicks+1)
}
