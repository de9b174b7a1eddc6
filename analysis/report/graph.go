package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/trt"
)

const (
	// maxReach is the most rows that a drawn link spans, which bounds the lanes too. Nobody follows a longer line by eye.
	maxReach = 48
	// maxNeighbours is how many of a layer's links the page lists in each direction, and how many it draws into it.
	maxNeighbours = 16
	// overviewBars is about one for each two pixels.
	overviewBars = 500
	// tailLength still leaves a phone room for the start of a name.
	tailLength = 12
)

// heatFloors are the shares of the slowest layer's time at which the colours start.
var heatFloors = []float64{0, 0.02, 0.1, 0.25, 0.5}

// A graph gives each layer a row, in execution order, and runs the links in lanes beside the rows.
// Boxes and arrows would be a poster at a thousand layers; this way every name stays readable and no link passes under a layer.
type graph struct {
	Nodes []node
	Lanes int
	// Links is a path in lanes and rows.
	Links string
	rowOf map[int]int
}

type node struct {
	ID int
	// Head and Tail are the name. A narrow row cuts the head, since names differ most at their ends.
	Head, Tail string
	Time, Heat string
	// About has the type, the precision and the output's shape.
	About, Tactic, Origin string
	// Sort is the unrounded time.
	Sort string
	// Left is its lane's middle, in percent.
	Left float64
	// Before and After list the ids of its first neighbours. Hidden counts the links that are not drawn.
	Before, After           string
	BeforeCount, AfterCount int
	Hidden                  int
}

// linkTo is empty for a layer that is not drawn.
func (g *graph) linkTo(id int) string {
	if _, drawn := g.rowOf[id]; !drawn {
		return ""
	}
	return fmt.Sprint("layer-", id)
}

func timeOrZero(layer *trt.LinkedLayer) float64 {
	if layer.AvgMs == nil {
		return 0
	}
	return *layer.AvgMs
}

// heatFloor is a round time, for the legend's sake.
func heatFloor(level int, slowestMS float64) float64 {
	return phrase.RoundTo(heatFloors[level]*slowestMS, 1)
}

func heatOf(ms *float64, slowestMS float64) string {
	if ms == nil || slowestMS == 0 {
		return "untimed"
	}
	level := 0
	for level+1 < len(heatFloors) && *ms >= heatFloor(level+1, slowestMS) {
		level++
	}
	return fmt.Sprint("heat", level)
}

func (r *trtRecord) graphFigure(s *section) *figure {
	slowestMS := 0.0
	readers := map[int][]int{}
	for i := range r.Layers {
		slowestMS = max(slowestMS, timeOrZero(&r.Layers[i]))
		for _, writer := range r.Layers[i].Before {
			readers[writer] = append(readers[writer], r.Layers[i].ID)
		}
	}
	layers := aroundSlowest(r.Layers)
	f := &figure{Title: "Layer graph", Graph: graphOf(layers, readers, slowestMS)}
	f.Caption = fmt.Sprintf("Layers in execution order, with data flowing down the lines. A link of more than %d rows is counted beside the name, and not drawn.", maxReach)
	if len(readers) == 0 {
		f.Caption = "Layers in execution order. The files do not show which feeds which."
	}
	which := "the first"
	if r.isTimed() && slowestMS > 0 {
		f.Plots, f.Legend, which = []plot{overview(layers, slowestMS)}, heatLegend(slowestMS), "an unbroken run around the slowest"
	}
	if slices.ContainsFunc(f.Graph.Nodes, func(n node) bool { return n.Heat == "untimed" }) {
		f.Legend = append(f.Legend, key{"untimed", "no time measured"})
	}
	s.noteCut(f, len(layers), len(r.Layers), "layers", which)
	return f
}

func heatLegend(slowestMS float64) (legend []key) {
	for level := range heatFloors {
		text := "from " + milliseconds(heatFloor(level, slowestMS))
		if level == 0 {
			text = "under " + milliseconds(heatFloor(1, slowestMS))
		}
		legend = append(legend, key{fmt.Sprint("heat", level), text})
	}
	return legend
}

// aroundSlowest keeps consecutive layers, since the slowest ones alone would have no links.
func aroundSlowest(layers []trt.LinkedLayer) []trt.LinkedLayer {
	slowest := 0
	for i := range layers {
		if timeOrZero(&layers[i]) > timeOrZero(&layers[slowest]) {
			slowest = i
		}
	}
	return first(layers[max(min(slowest-maxRows/2, len(layers)-maxRows), 0):], maxRows)
}

func graphOf(layers []trt.LinkedLayer, readers map[int][]int, slowestMS float64) *graph {
	g := &graph{rowOf: make(map[int]int, len(layers)), Nodes: make([]node, len(layers))}
	for row := range layers {
		g.rowOf[layers[row].ID] = row
	}
	writers := make([][]int, len(layers))
	for row := range layers {
		layer := &layers[row]
		after := readers[layer.ID]
		name := []rune(shown(layer.Name))
		cut := max(len(name)-tailLength, 0)
		g.Nodes[row] = node{
			ID: layer.ID, Head: string(name[:cut]), Tail: string(name[cut:]), Time: optional(layer.AvgMs, milliseconds), Heat: heatOf(layer.AvgMs, slowestMS), Sort: optional(layer.AvgMs, exact),
			About: joined(" · ", layer.Type, layer.Precision, layer.Output), Tactic: layer.Tactic, Origin: shown(strings.Join(layer.Nodes, ", ")),
			Before: idList(layer.Before), After: idList(after), BeforeCount: len(layer.Before), AfterCount: len(after), Hidden: len(layer.Before) + len(after),
		}
		for _, id := range layer.Before {
			if from, drawn := g.rowOf[id]; drawn && from < row && row-from <= maxReach && len(writers[row]) < maxNeighbours {
				writers[row] = append(writers[row], from)
				g.Nodes[row].Hidden--
				g.Nodes[from].Hidden--
			}
		}
	}
	g.draw(writers, assignLanes(writers))
	return g
}

func idList(ids []int) string {
	texts := make([]string, min(len(ids), maxNeighbours))
	for i := range texts {
		texts[i] = strconv.Itoa(ids[i])
	}
	return strings.Join(texts, " ")
}

// assignLanes gives each row the leftmost lane that is free, and keeps that until the row's last reader.
func assignLanes(writers [][]int) (laneOf []int) {
	lastReader := make([]int, len(writers))
	for row, from := range writers {
		for _, writer := range from {
			lastReader[writer] = row
		}
	}
	var busyUntil []int
	for row := range writers {
		lane := slices.IndexFunc(busyUntil, func(until int) bool { return until <= row })
		if lane < 0 {
			lane = len(busyUntil)
			busyUntil = append(busyUntil, 0)
		}
		busyUntil[lane] = lastReader[row]
		laneOf = append(laneOf, lane)
	}
	return laneOf
}

// draw runs each link down its writer's lane, and bends it into its reader in the last row.
func (g *graph) draw(writers [][]int, laneOf []int) {
	g.Lanes = slices.Max(laneOf) + 1
	var d strings.Builder
	for row, from := range writers {
		g.Nodes[row].Left = onTrack(100 * (float64(laneOf[row]) + 0.5) / float64(g.Lanes))
		for _, writer := range from {
			if shift := laneOf[row] - laneOf[writer]; shift == 0 {
				fmt.Fprintf(&d, "M%d %dV%d", laneOf[writer], writer, row)
			} else {
				fmt.Fprintf(&d, "M%d %dV%dc0 .6 %[4]d .3 %[4]d 1", laneOf[writer], writer, row-1, shift)
			}
		}
	}
	g.Links = d.String()
}

// overview gives each bar the slowest of its layers, so that no peak is averaged away.
func overview(layers []trt.LinkedLayer, slowestMS float64) plot {
	y := upwards(0, slowestMS)
	firstID := float64(layers[0].ID)
	chart := plot{Height: 64, X: across(firstID, firstID+float64(len(layers))).wholeAxis("layer ID"), Y: y.axis("ms", 4)}
	bars := min(len(layers), overviewBars)
	for i := range bars {
		slowest := slowestFirst(layers[i*len(layers)/bars : (i+1)*len(layers)/bars])[0]
		if slowest.AvgMs != nil {
			left := onTrack(100 * float64(i) / float64(bars))
			right := onTrack(100 * (float64(i) + 0.9) / float64(bars))
			chart.Paths = append(chart.Paths, path{"area " + heatOf(slowest.AvgMs, slowestMS), fmt.Sprintf("M%g 100V%gH%gV100Z", left, y.at(*slowest.AvgMs), right)})
		}
	}
	return chart
}
