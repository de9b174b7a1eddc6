package report

import (
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/trt"
)

const (
	// maxOverviewBars gives each about two pixels.
	maxOverviewBars = 500
	// overviewBarWidth is the part of its slot that a bar fills.
	overviewBarWidth = 0.9
)

const untimedClass = "untimed"

// heatFloorShares are the shares of the slowest layer's time at which the colours start.
// The steps are finer at the bottom, where most of an engine's layers are.
var heatFloorShares = []float64{0, 0.02, 0.1, 0.25, 0.5}

// graphFigure has the layer graph, under an overview of the layers' times.
func (r *trtRecord) graphFigure(s *section) *figure {
	slowest := slowestIndex(r.Layers)
	slowestMS := timeOrZero(r.Layers[slowest])
	heat := newHeatScale(slowestMS)
	consumers := consumersByID(r.Layers)
	// The graph keeps consecutive layers, since the slowest ones alone would have no links.
	layers := windowFrom(r.Layers, slowest-maxPageRows/2, maxPageRows)

	f := &figure{Title: "Layer graph", Graph: newGraph(layers, consumers, heat)}
	if len(consumers) > 0 {
		f.Caption = fmt.Sprintf("Layers in execution order. Lines show data flow, downwards. "+
			"Links that span over %d rows are only counted, beside the name.", maxLinkRows)
	} else {
		f.Caption = "Layers in execution order. The input files do not show how they are connected."
	}
	selection := "the first ones"
	if r.hasLayerTimes() && slowestMS > 0 {
		f.Charts = []chart{overviewChart(layers, slowestMS, heat)}
		f.Legend = heat.legend()
		selection = "those around the slowest"
	}
	if slices.ContainsFunc(f.Graph.Nodes, func(n node) bool { return n.HeatClass == untimedClass }) {
		f.Legend = append(f.Legend, legendEntry{Class: untimedClass, Label: "not measured"})
	}
	s.noteTruncation(f, len(layers), len(r.Layers), "layers", selection)
	return f
}

// slowestIndex is 0 if no layer has a time.
func slowestIndex(layers []trt.LinkedLayer) int {
	slowest := 0
	for i := range layers {
		if slowerFirst(&layers[i], &layers[slowest]) < 0 {
			slowest = i
		}
	}
	return slowest
}

func timeOrZero(layer trt.LinkedLayer) float64 {
	if layer.AvgMs == nil {
		return 0
	}
	return *layer.AvgMs
}

// overviewChart gives each bar the time of its slowest layer, so that no peak is averaged away.
func overviewChart(layers []trt.LinkedLayer, slowestMS float64, heat heatScale) chart {
	firstID := float64(layers[0].ID)
	x := horizontalScale(firstID, firstID+float64(len(layers)))
	y := verticalScale(0, slowestMS)
	c := chart{HeightPx: 64, X: x.indexAxis("layer ID"), Y: y.axis("ms", maxLowChartTicks)}
	bars := min(len(layers), maxOverviewBars)
	for i := range bars {
		group := layers[i*len(layers)/bars : (i+1)*len(layers)/bars]
		ms := group[slowestIndex(group)].AvgMs
		if ms == nil {
			continue
		}
		left := clampPct(100 * float64(i) / float64(bars))
		right := clampPct(100 * (float64(i) + overviewBarWidth) / float64(bars))
		c.addArea(heat.classOf(ms), rectangle(left, right, 100, y.at(*ms)))
	}
	return c
}

// A heatScale has the time in milliseconds at which each colour starts. It is nil if no layer takes any time.
type heatScale []float64

func newHeatScale(slowestMS float64) heatScale {
	if slowestMS <= 0 {
		return nil
	}
	var floors heatScale
	for _, share := range heatFloorShares {
		floors = append(floors, phrase.RoundTo(share*slowestMS, 1)) // one digit reads well in the legend
	}
	return floors
}

func (h heatScale) classOf(ms *float64) string {
	if ms == nil || h == nil {
		return untimedClass
	}
	level := 0
	for level+1 < len(h) && *ms >= h[level+1] {
		level++
	}
	return heatClass(level)
}

func (h heatScale) legend() []legendEntry {
	entries := []legendEntry{{Class: heatClass(0), Label: "under " + milliseconds(h[1])}}
	for level := 1; level < len(h); level++ {
		entries = append(entries, legendEntry{Class: heatClass(level), Label: "from " + milliseconds(h[level])})
	}
	return entries
}

func heatClass(level int) string {
	return fmt.Sprint("heat", level)
}
