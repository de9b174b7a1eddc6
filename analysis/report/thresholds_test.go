package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gpudiag/analysis/mismatch"
	"gpudiag/analysis/ncu"
	"gpudiag/analysis/timeline"
)

// A limit is the largest size at which something does not happen yet.
type limit struct {
	name    string
	largest int
	happens func(size int) bool
}

func assertLimits(t *testing.T, limits ...limit) {
	t.Helper()
	for _, l := range limits {
		assert.False(t, l.happens(l.largest), "%s, at %d", l.name, l.largest)
		assert.True(t, l.happens(l.largest+1), "%s, at %d", l.name, l.largest+1)
	}
}

func TestThresholdsOfTruncationWarnings(t *testing.T) {
	warns := func(r record) bool { return len(r.document().answer("out", "out").Warnings) > 0 }
	assertLimits(t,
		limit{"layers", 3000, func(n int) bool { return warns(record{TRT: chainOfLayers(n)}) }},
		limit{"tensors", 3000, func(n int) bool { return warns(record{Mismatch: passingTensors(n)}) }},
		limit{"kernels", 3000, func(n int) bool { return warns(record{Ncu: kernelsAndHotspots(n, 1)}) }},
		limit{"source lines", 200, func(n int) bool { return warns(record{Ncu: kernelsAndHotspots(1, n)}) }},
		limit{"devices", 8, func(n int) bool { return warns(record{Timeline: timelineWith(make([]strip, n)...)}) }},
	)
}

func TestThresholdsOfWhatAFigureLeavesOut(t *testing.T) {
	withSeries := func(series, samples int) *figure {
		r := &ncuRecord{}
		r.Series = slices.Repeat([]ncu.SampledSeries{{Values: make([]float64, samples)}}, series)
		return r.seriesFigure()
	}
	assertLimits(t,
		limit{"rows are left out of the Markdown", 15, func(n int) bool {
			return strings.Count((&record{Mismatch: passingTensors(n)}).document().markdown(), "| `tensor") < n
		}},
		limit{"tensors share a dot", 300, func(n int) bool {
			return len(passingTensors(n).errorFigure(gateRatio).Charts[0].Dots) < n
		}},
		limit{"series are left out", 12, func(n int) bool { return len(withSeries(n, 1).Charts) < n }},
		limit{"samples are averaged", 240, func(n int) bool { return withSeries(1, n).Caption != "" }},
		limit{"units are left out", 8, func(n int) bool {
			r := &ncuRecord{Full: ncu.Full{Units: make([]ncu.UnitLoad, n)}}
			return len(r.unitBars().Bars) < n
		}},
		limit{"stall reasons are summed", 6, func(n int) bool {
			r := &ncuRecord{}
			r.Stalls = slices.Repeat([]ncu.ExplainedStall{{Stall: ncu.Stall{Reason: "wait", SharePct: 1}}}, n)
			return r.stallBars().Bars[n-1].Label != "wait"
		}},
		limit{"ranks are left out", 128, func(n int) bool {
			r := &timelineRecord{Analysis: timeline.Analysis{Ranks: make([]timeline.Rank, n), Total: n}}
			return len(r.rankBars().Bars) < n
		}},
	)
}

func TestThresholdsOfTheZoomedChart(t *testing.T) {
	isZoomed := func(windowBuckets int) bool {
		return len(timelineWith(halfBusyStrip(100, windowBuckets)).activityFigure(&section{}).Charts) > 1
	}
	assertLimits(t,
		limit{"the window has enough buckets", 15, isZoomed},
		limit{"the window is half of the run", 49, func(n int) bool { return !isZoomed(n) }},
	)
}

func TestThresholdsOfUndrawnLinks(t *testing.T) {
	lastLayerHasUndrawnLink := func(lastID int, producers []int) bool {
		r := chainOfLayers(lastID + 1)
		r.Layers[lastID].Before = producers
		return r.graphFigure(&section{}).Graph.Nodes[lastID].UndrawnLinks > 0
	}
	assertLimits(t,
		limit{"rows that a link spans", 48, func(n int) bool { return lastLayerHasUndrawnLink(n, []int{0}) }},
		limit{"links into one layer", 16, func(n int) bool {
			var everyEarlierLayer []int
			for id := range n {
				everyEarlierLayer = append(everyEarlierLayer, id)
			}
			return lastLayerHasUndrawnLink(n, everyEarlierLayer)
		}},
	)
}

func TestThresholdsOfALayersColour(t *testing.T) {
	const slowestMS = 100.0
	for ms, want := range map[float64]string{
		1.9:  "heat0",
		2:    "heat1",
		9.9:  "heat1",
		10:   "heat2",
		19.9: "heat2",
		20:   "heat3", // a quarter, rounded to one digit
		49.9: "heat3",
		50:   "heat4",
	} {
		r := chainOfLayers(2)
		r.Layers[0].AvgMs = new(slowestMS)
		r.Layers[1].AvgMs = &ms
		assert.Equal(t, want, r.graphFigure(&section{}).Graph.Nodes[1].HeatClass, ms)
	}
}

func TestThresholdOfAFailureThatTheGateRatioExplains(t *testing.T) {
	for ratio, want := range map[float64]bool{0.99: true, 1: false} {
		tensors := []mismatch.Boundary{{Status: mismatch.Fails, GateRatio: &ratio}}
		assert.Equal(t, want, gateRatio.samples(tensors)[0].isOtherFailure(), ratio)
	}
}

func TestThresholdsOfNotes(t *testing.T) {
	isPlainText := func(notes string) bool { return strings.HasPrefix(renderNotes(t, notes), "<pre>") }
	assertLimits(t,
		limit{"they are refused", 50_000, func(characters int) bool {
			return Request{Ncu: &ncu.Selection{}, Notes: strings.Repeat("é", characters)}.check() != nil
		}},
		limit{"they nest too deep to render", 30, func(quotations int) bool {
			return isPlainText(strings.Repeat("> ", quotations) + "a")
		}},
		limit{"their links are too long to render", 100, func(uses int) bool {
			return isPlainText("[r]: " + strings.Repeat("a", 10_000) + "\n\n" + strings.Repeat("[r] ", uses))
		}},
		limit{"their table is too large to render", 1000, func(lines int) bool {
			header := strings.Repeat("a|", 99) + "a\n" + strings.Repeat("-|", 99) + "-\n"
			return !strings.HasPrefix(renderNotes(t, header+strings.Repeat("b\n", lines-2)), "<table>")
		}},
		limit{"no fence would hold on GitHub", 254, func(backticks int) bool {
			return strings.HasPrefix(codeBlock("", strings.Repeat("`", backticks)), "    ")
		}},
	)
}
