package report

import (
	"fmt"
	"math"
	"strings"
)

// leftwardLabelsFromPct is the position beyond which a label has more room on the left of its point.
const leftwardLabelsFromPct = 60

// A chart is drawn in percent of its own width and height, from the top left.
// The page stretches it to any width, while its text keeps its size.
type chart struct {
	Title    string
	Note     string
	HeightPx int
	X, Y     axis
	Paths    []path
	Dots     []dot
	Labels   []label
}

// A path is an SVG path.
type path struct {
	Class string
	Data  string
}

type point struct {
	X, Y float64
}

type dot struct {
	point
	Class   string
	Tooltip string
}

type label struct {
	point
	Class string
	Text  string
}

// clampPct keeps a position inside its chart, and rounds it to two decimals.
func clampPct(pct float64) float64 {
	if math.IsNaN(pct) {
		return 0
	}
	clamped := min(max(pct, 0), 100)
	return math.Round(clamped*100) / 100
}

func (c *chart) addLine(class string, points ...point) {
	coordinates := make([]string, len(points))
	for i, at := range points {
		coordinates[i] = fmt.Sprintf("%g %g", at.X, at.Y)
	}
	c.Paths = append(c.Paths, path{Class: "line " + class, Data: "M" + strings.Join(coordinates, "L")})
}

func (c *chart) addArea(class, data string) {
	c.Paths = append(c.Paths, path{Class: areaClass(class), Data: data})
}

func areaClass(class string) string {
	return "area " + class
}

// rectangle is the data of a path.
func rectangle(left, right, bottom, top float64) string {
	return fmt.Sprintf("M%g %gV%gH%gV%gZ", left, bottom, top, right, bottom)
}

// addColumns gives each value an equal part of the width. It draws those above 0, between the heights from extent.
func (c *chart) addColumns(class string, values []float64, extent func(i int) (bottom, top float64)) {
	edge := func(i int) float64 { return clampPct(100 * float64(i) / float64(len(values))) }
	var data strings.Builder
	for i, value := range values {
		if value > 0 {
			bottom, top := extent(i)
			data.WriteString(rectangle(edge(i), edge(i+1), bottom, top))
		}
	}
	if data.Len() > 0 {
		c.addArea(class, data.String())
	}
}

func (c *chart) addLabel(class, text string, at point) {
	if at.X > leftwardLabelsFromPct {
		class += " leftwards"
	}
	c.Labels = append(c.Labels, label{point: at, Class: class, Text: text})
}
