package report

import (
	"fmt"
	"math"
	"strings"
)

// maxTicks is as many labels as fit side by side on a phone.
const maxTicks = 6

// A plot is a chart in percent of its own width and height, from the top left.
// The page stretches it to any width while its text keeps its size.
type plot struct {
	Title, Note string
	Height      int // in pixels
	X, Y        axis
	Paths       []path
	Dots        []dot
	Labels      []label
}

type axis struct {
	Title string
	Ticks []tick
}

type tick struct {
	At    float64
	Label string
}

type path struct{ Class, D string }

type point struct{ X, Y float64 }

type dot struct {
	point
	// Tip shows under the pointer.
	Class, Tip string
}

type label struct {
	point
	Class, Text string
}

// onTrack keeps a position inside its chart, and its digits few.
func onTrack(pct float64) float64 {
	if math.IsNaN(pct) {
		return 0
	}
	return math.Round(min(max(pct, 0), 100)*100) / 100
}

// A scale maps values from low to high onto positions from start to end.
type scale struct {
	low, high, start, end float64
	isLog                 bool
}

func across(low, high float64) scale { return scale{low: low, high: high, end: 100} }

func upwards(low, high float64) scale { return scale{low: low, high: high, start: 100} }

// inDecades makes the scale logarithmic, and widens it to whole powers of ten. Its bounds have to be positive.
func (s scale) inDecades() scale {
	low := math.Floor(math.Log10(s.low))
	s.low, s.high, s.isLog = low, max(math.Ceil(math.Log10(s.high)), low+1), true
	return s
}

func (s scale) at(value float64) float64 {
	if s.isLog {
		value = math.Log10(value)
	}
	return s.position(value)
}

func (s scale) position(value float64) float64 {
	return onTrack(s.start + (s.end-s.start)*(value-s.low)/(s.high-s.low))
}

// axis has at most so many ticks, at round values.
func (s scale) axis(title string, most int) axis {
	a := axis{Title: title}
	step := roundStep((s.high - s.low) / float64(most-1))
	if s.isLog {
		step = math.Ceil((s.high - s.low) / float64(most-1))
	}
	for i := range most {
		value := (math.Ceil(s.low/step) + float64(i)) * step
		if !(value <= s.high+step/1e6) {
			break
		}
		text := tickLabel(value, step)
		if s.isLog {
			text = powerOfTen(value)
		}
		a.Ticks = append(a.Ticks, tick{s.position(value), text})
	}
	return a
}

// wholeAxis is for positions in a list, which have no fractions.
func (s scale) wholeAxis(title string) axis {
	return s.axis(title, min(maxTicks, max(int(s.high-s.low)+1, 2)))
}

// roundStep is the least 1, 2 or 5 times a power of ten that is no smaller than least.
func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

// tickLabel has the decimals that tell neighbours apart, however far from 0 the axis is.
func tickLabel(value, step float64) string {
	switch {
	case value == 0:
		return "0"
	case step >= 1e5:
		return strings.Replace(fmt.Sprintf("%.4g", value), "e+0", "e", 1)
	case step >= 1:
		return count(int(value))
	}
	return fmt.Sprintf("%.*f", int(math.Ceil(-math.Log10(step)-1e-9)), value)
}

func powerOfTen(exponent float64) string {
	switch whole := int(exponent); {
	case whole < -3 || whole > 8:
		return fmt.Sprint("1e", whole)
	case whole >= 3:
		return number(math.Pow(10, float64(whole%3))) + []string{"k", "M"}[whole/3-1]
	}
	return number(math.Pow(10, exponent))
}

func (p *plot) addLine(class string, points ...point) {
	var d strings.Builder
	verb := "M"
	for _, at := range points {
		fmt.Fprintf(&d, "%s%g %g", verb, at.X, at.Y)
		verb = "L"
	}
	p.Paths = append(p.Paths, path{class, d.String()})
}

// addColumns sets one column for each value side by side. It draws those above 0, between the heights that span gives.
func (p *plot) addColumns(class string, values []float64, span func(at int) (low, high float64)) {
	var d strings.Builder
	edge := func(i int) float64 { return onTrack(100 * float64(i) / float64(len(values))) }
	for i, value := range values {
		if value > 0 {
			low, high := span(i)
			fmt.Fprintf(&d, "M%g %gV%gH%gV%gZ", edge(i), low, high, edge(i+1), low)
		}
	}
	if d.Len() > 0 {
		p.Paths = append(p.Paths, path{"area " + class, d.String()})
	}
}

// addLabel sets the text on the side of the point that has more room.
func (p *plot) addLabel(class, text string, at point) {
	if at.X > 60 {
		class += " leftwards"
	}
	p.Labels = append(p.Labels, label{at, class, text})
}

// lowest is the value at a logarithmic scale's start.
func (s scale) lowest() float64 { return math.Pow(10, s.low) }
