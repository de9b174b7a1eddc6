package report

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gpudiag/analysis/mismatch"
)

// errorColumns is as many dots as can be told apart across a page.
const errorColumns = 300

// Positions in percent of the height. A logarithmic axis has no place for 0 or for a failure without a size,
// so each has a row of its own beyond the axis's ends.
const (
	otherFailureRow = 3
	errorAxisTop    = 14
	errorAxisBottom = 86
	zeroErrorRow    = 97
)

// An errorMetric is one way to state a tensor's error.
type errorMetric struct {
	title     string
	axisTitle string
	caption   string
	valueOf   func(mismatch.Boundary) *float64
	// hasGate is set if a value over 1 fails the gate.
	hasGate bool
}

var (
	gateRatio = errorMetric{
		title:     "Error against the gate",
		axisTitle: "error / tolerance",
		caption:   "Each dot is a tensor. Above 1, it fails the gate.",
		valueOf:   func(tensor mismatch.Boundary) *float64 { return tensor.GateRatio },
		hasGate:   true,
	}
	relativeError = errorMetric{
		title:     "Relative error by layer",
		axisTitle: "relative L2 error",
		caption:   "A jump shows where the error starts, even if that tensor passes the gate.",
		valueOf:   func(tensor mismatch.Boundary) *float64 { return tensor.RelativeL2 },
	}
)

var statusLegend = []legendEntry{
	{Class: mismatch.Passes, Label: "passes"},
	{Class: mismatch.Fails, Label: "fails"},
	{Class: mismatch.Unchecked, Label: "no threshold"},
}

// An errorSample is a tensor that has a place in the chart.
type errorSample struct {
	tensor *mismatch.Boundary
	// value is infinite if the tensor fails in a way that the metric does not show.
	value float64
}

func (s errorSample) isZero() bool {
	return s.value == 0
}

func (s errorSample) isOtherFailure() bool {
	return math.IsInf(s.value, 1)
}

// samples leaves out the tensors for which the metric is not known.
func (m errorMetric) samples(tensors []mismatch.Boundary) []errorSample {
	var samples []errorSample
	for i := range tensors {
		tensor := &tensors[i]
		value := m.valueOf(*tensor)
		switch {
		case tensor.Status == mismatch.Fails && !m.explainsFailure(value):
			samples = append(samples, errorSample{tensor: tensor, value: math.Inf(1)})
		case value != nil:
			samples = append(samples, errorSample{tensor: tensor, value: *value})
		case tensor.MaxAbsError != nil && *tensor.MaxAbsError == 0:
			samples = append(samples, errorSample{tensor: tensor, value: 0})
		}
	}
	return samples
}

// explainsFailure is false if the value would make a failing tensor look fine.
func (m errorMetric) explainsFailure(value *float64) bool {
	switch {
	case value == nil:
		return false
	case m.hasGate:
		return *value >= 1
	}
	return *value != 0
}

func (r *mismatchRecord) errorFigure(metric errorMetric) *figure {
	samples := metric.samples(r.Boundaries)
	if len(samples) == 0 {
		return &figure{Title: metric.title, Missing: "This metric is not available for any tensor."}
	}
	total := len(r.Boundaries)
	drawn := worstInEachColumn(samples, total)
	f := &figure{
		Title:   metric.title,
		Caption: metric.caption,
		Charts:  []chart{r.errorChart(metric, samples, drawn)},
	}
	for _, entry := range statusLegend {
		if slices.ContainsFunc(drawn, func(s errorSample) bool { return s.tensor.Status == entry.Class }) {
			f.Legend = append(f.Legend, entry)
		}
	}
	if slices.ContainsFunc(samples, errorSample.isOtherFailure) {
		f.addCaption(`The "other" row has failures that this metric does not show, such as NaN or a wrong shape.`)
	}
	if len(drawn) < len(samples) {
		f.addCaption(fmt.Sprintf("Where dots would overlap, only the worst is drawn (%s of %s).",
			count(len(drawn)), count(len(samples))))
	}
	if unknown := total - len(samples); unknown > 0 {
		f.addCaption(fmt.Sprintf("Not drawn, for lack of this metric: %s of %s.", count(unknown), count(total)))
	}
	return f
}

// worstInEachColumn keeps the largest error of each status in each column, so that thinning hides no failure.
func worstInEachColumn(samples []errorSample, tensorCount int) []errorSample {
	type slot struct {
		column int
		status string
	}
	worst := map[slot]errorSample{}
	for _, sample := range samples {
		at := slot{column: sample.tensor.Index * errorColumns / tensorCount, status: sample.tensor.Status}
		if other, taken := worst[at]; !taken || sample.value > other.value {
			worst[at] = sample
		}
	}
	return slices.SortedFunc(maps.Values(worst), func(a, b errorSample) int { return a.tensor.Index - b.tensor.Index })
}

// errorChart fits its axes to all the samples, and has a dot for each of those to be drawn.
func (r *mismatchRecord) errorChart(metric errorMetric, samples, drawn []errorSample) chart {
	x := horizontalScale(-0.5, float64(len(r.Boundaries))-0.5)
	y, yAxis := metric.verticalAxis(samples)
	c := chart{HeightPx: 220, X: x.indexAxis("tensor, in execution order"), Y: yAxis}
	if metric.hasGate {
		gate := y.at(1)
		c.addLine("gate", point{X: 0, Y: gate}, point{X: 100, Y: gate})
		c.addLabel("gate", "gate", point{X: 100, Y: gate})
	}
	r.addMarkers(&c, x)
	for _, sample := range drawn {
		tensor := *sample.tensor
		details := joinNonEmpty(", ", tensor.Status, optional(metric.valueOf(tensor), number), tensor.Failure)
		c.Dots = append(c.Dots, dot{
			point:   point{X: x.at(float64(tensor.Index)), Y: sample.position(y)},
			Class:   tensor.Status,
			Tooltip: joinNonEmpty(": ", tensorLabel(tensor), details),
		})
	}
	return c
}

func (s errorSample) position(y scale) float64 {
	switch {
	case s.isZero():
		return zeroErrorRow
	case s.isOtherFailure():
		return otherFailureRow
	}
	return y.at(s.value)
}

func (m errorMetric) verticalAxis(samples []errorSample) (scale, axis) {
	yAxis := axis{Title: m.axisTitle}
	if slices.ContainsFunc(samples, errorSample.isOtherFailure) {
		yAxis.Ticks = append(yAxis.Ticks, tick{Position: otherFailureRow, Label: "other"})
	}
	if slices.ContainsFunc(samples, errorSample.isZero) {
		yAxis.Ticks = append(yAxis.Ticks, tick{Position: zeroErrorRow, Label: "0"})
	}

	var values []float64
	for _, sample := range samples {
		if !sample.isZero() && !sample.isOtherFailure() {
			values = append(values, sample.value)
		}
	}
	if m.hasGate {
		values = append(values, 0.5, 2) // so that the axis reaches to both sides of the gate
	}
	if len(values) == 0 {
		return scale{}, yAxis
	}
	y := scale{low: slices.Min(values), high: slices.Max(values), start: errorAxisBottom, end: errorAxisTop}
	y = y.logarithmic()
	yAxis.Ticks = append(yAxis.Ticks, y.axis("", maxTicks).Ticks...)
	return y, yAxis
}

// addMarkers draws a vertical line at the origin, and at the first failure.
func (r *mismatchRecord) addMarkers(c *chart, x scale) {
	if r.Origin == nil {
		return
	}
	mark := func(labelClass, text string, index int) {
		at := x.at(float64(index))
		c.addLine("marker", point{X: at, Y: 0}, point{X: at, Y: 100})
		c.addLabel(labelClass, text, point{X: at, Y: 0})
	}
	switch failure := r.FirstBoundary; {
	case failure == nil:
		mark("", "origin", r.Origin.Index)
	case failure.Index == r.Origin.Index:
		mark("", "origin, first failure", failure.Index)
	default:
		mark("", "origin", r.Origin.Index)
		mark("raised", "first failure", failure.Index)
	}
}
