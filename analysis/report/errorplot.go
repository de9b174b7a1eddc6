package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gpudiag/analysis/mismatch"
)

const (
	// errorColumns is as many dots as can be told apart across a page.
	errorColumns = 300
	// A logarithmic axis has no place for these two, so each gets a row of its own beyond its ends.
	exactRow, beyondRow = 97, 3
)

// A measure is one way to state a tensor's error.
type measure struct {
	title, axis, caption string
	of                   func(mismatch.Boundary) *float64
	// hasGate is set if the gate lies at 1.
	hasGate bool
}

var (
	gateRatio = measure{
		title: "Error against the gate", axis: "× what the gate allows", hasGate: true,
		caption: "Each dot is a tensor.", of: func(b mismatch.Boundary) *float64 { return b.GateRatio },
	}
	relativeError = measure{
		title: "Relative error by layer", axis: "relative L2 error",
		caption: "A jump shows where an error begins, even inside the gate.", of: func(b mismatch.Boundary) *float64 { return b.RelativeL2 },
	}
	statusLegend = []key{{mismatch.Passes, "passes"}, {mismatch.Fails, "fails"}, {mismatch.Unchecked, "no threshold"}}
)

// height is 0 for a tensor without error, infinite for one whose failure the measure does not show, and NaN for one without a figure.
func (m measure) height(b mismatch.Boundary) float64 {
	value := m.of(b)
	fails := b.Status == mismatch.Fails
	switch {
	case fails && (value == nil || *value == 0 || m.hasGate && *value < 1):
		return math.Inf(1)
	case value != nil:
		return *value
	case b.MaxAbsError != nil && *b.MaxAbsError == 0:
		return 0
	}
	return math.NaN()
}

func (r *mismatchRecord) errorFigure(m measure) *figure {
	f := &figure{Title: m.title, Caption: m.caption}
	drawn := slices.DeleteFunc(slices.Clone(r.Boundaries), func(b mismatch.Boundary) bool { return math.IsNaN(m.height(b)) })
	if len(drawn) == 0 {
		return &figure{Title: m.title, Missing: "No tensor has this figure."}
	}
	x := across(-0.5, float64(len(r.Boundaries))-0.5)
	chart := plot{Height: 220, X: x.wholeAxis("tensor, in execution order")}
	y := m.addAxis(&chart, drawn)
	if slices.ContainsFunc(drawn, func(b mismatch.Boundary) bool { return math.IsInf(m.height(b), 1) }) {
		f.Caption += ` The row "other" has those that fail in a way that this figure does not show, such as by NaN or shape.`
	}
	r.addLandmarks(&chart, x)
	worst := m.worstByColumn(drawn, len(r.Boundaries))
	for _, b := range worst {
		tip := joined(": ", labelOf(b), joined(", ", b.Status, optional(m.of(b), number), b.Failure))
		chart.Dots = append(chart.Dots, dot{point{x.at(float64(b.Index)), y(m.height(b))}, b.Status, tip})
	}
	f.Legend = slices.DeleteFunc(slices.Clone(statusLegend), func(k key) bool {
		return !slices.ContainsFunc(worst, func(b mismatch.Boundary) bool { return b.Status == k.Class })
	})
	if len(worst) < len(drawn) {
		f.Caption += fmt.Sprintf(" Of neighbours that would overlap, the worst is drawn: %s of %s.", count(len(worst)), count(len(drawn)))
	}
	if absent := len(r.Boundaries) - len(drawn); absent > 0 {
		f.Caption += fmt.Sprintf(" Left out for lack of this figure: %s of %s.", count(absent), count(len(r.Boundaries)))
	}
	f.Plots = []plot{chart}
	return f
}

// addAxis draws the vertical axis and the gate, and returns the position of a height.
func (m measure) addAxis(chart *plot, drawn []mismatch.Boundary) func(height float64) float64 {
	var finite []float64
	var extra []tick
	for _, b := range drawn {
		switch height := m.height(b); {
		case height == 0:
			extra = append(extra, tick{exactRow, "0"})
		case math.IsInf(height, 1):
			extra = append(extra, tick{beyondRow, "other"})
		default:
			finite = append(finite, height)
		}
	}
	slices.SortFunc(extra, func(a, b tick) int { return cmp.Compare(a.At, b.At) })
	chart.Y = axis{Title: m.axis, Ticks: slices.Compact(extra)}
	if m.hasGate {
		finite = append(finite, 0.5, 2)
	}
	var y scale
	if len(finite) > 0 {
		y = scale{low: slices.Min(finite), high: slices.Max(finite), start: exactRow - 11, end: beyondRow + 11}.inDecades()
		chart.Y.Ticks = append(chart.Y.Ticks, y.axis("", maxTicks).Ticks...)
	}
	if m.hasGate {
		chart.addLine("line gate", point{0, y.at(1)}, point{100, y.at(1)})
		chart.addLabel("gate", "gate", point{100, y.at(1)})
	}
	return func(height float64) float64 {
		switch {
		case height == 0:
			return exactRow
		case math.IsInf(height, 1):
			return beyondRow
		}
		return y.at(height)
	}
}

func (r *mismatchRecord) addLandmarks(chart *plot, x scale) {
	mark := func(class, text string, index int) {
		at := x.at(float64(index))
		chart.addLine("line landmark", point{at, 0}, point{at, 100})
		chart.addLabel(class, text, point{at, 0})
	}
	switch failure := r.FirstBoundary; {
	case r.Origin == nil:
	case failure == nil:
		mark("", "origin", r.Origin.Index)
	case failure.Index == r.Origin.Index:
		mark("", "origin, first to fail", failure.Index)
	default:
		mark("", "origin", r.Origin.Index)
		mark("raised", "first to fail", failure.Index)
	}
}

// worstByColumn keeps the largest error of each status in each column, so that thinning hides no failure.
func (m measure) worstByColumn(drawn []mismatch.Boundary, total int) []mismatch.Boundary {
	type slot struct {
		column int
		status string
	}
	worst := map[slot]mismatch.Boundary{}
	for _, b := range drawn {
		at := slot{b.Index * errorColumns / total, b.Status}
		if other, taken := worst[at]; !taken || m.height(b) > m.height(other) {
			worst[at] = b
		}
	}
	return slices.SortedFunc(maps.Values(worst), func(a, b mismatch.Boundary) int { return a.Index - b.Index })
}
