package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gpudiag/analysis/mismatch"
	"gpudiag/analysis/ncu"
	"gpudiag/analysis/timeline"
	"gpudiag/analysis/trt"
)

func tickAt(t *testing.T, a axis, label string) float64 {
	t.Helper()
	at := slices.IndexFunc(a.Ticks, func(k tick) bool { return k.Label == label })
	require.GreaterOrEqual(t, at, 0, "no tick %s in %v", label, a.Ticks)
	return a.Ticks[at].At
}

func TestNumbersReadWell(t *testing.T) {
	for value, want := range map[float64]string{0: "0", 1234567.8: "1,234,568", -123456: "-123,456", 0.123456: "0.1235", 1.234e-7: "1.23e-7", 3e38: "3e38"} {
		assert.Equal(t, want, number(value))
	}
	assert.Equal(t, "< 0.1%", percent(0.001))
	assert.Equal(t, []tick{{0, "5000.0"}, {40, "5000.1"}, {80, "5000.2"}}, across(5000, 5000.25).axis("", 4).Ticks)
	assert.Equal(t, []tick{{25, "0"}, {75, "1"}}, across(-0.5, 1.5).wholeAxis("").Ticks)
}

func TestTheRooflinePlacesADotUnderItsRoof(t *testing.T) {
	f := roofline(ncu.RooflineDimension{Points: []ncu.RooflinePoint{
		{Work: "fp32", AchievedGflops: new(100.0), PeakGflops: new(10_000.0), FlopPerByte: new(1.0), RidgeFlopPerByte: new(10.0)},
		{Work: "tensor", AchievedGflops: new(5.0)},
	}})
	chart := f.Plots[0]
	require.Len(t, chart.Dots, 1)
	assert.Equal(t, point{tickAt(t, chart.X, "1"), tickAt(t, chart.Y, "100")}, chart.Dots[0].point)
	roof := tickAt(t, chart.Y, "10k")
	assert.Equal(t, fmt.Sprintf("M0 %gL%g %gL100 %[3]g", tickAt(t, chart.Y, "100"), tickAt(t, chart.X, "10"), roof), chart.Paths[0].D)
	assert.Contains(t, f.Caption, "has no place in the chart")
	assert.Len(t, f.Table.Rows, 2)
}

func TestErrorsLieOnTheRightSideOfTheGate(t *testing.T) {
	r := &mismatchRecord{Diagnosis: mismatch.Diagnosis{Boundaries: []mismatch.Boundary{
		{Index: 0, Status: mismatch.Passes, MaxAbsError: new(0.0)},
		{Index: 1, Status: mismatch.Passes, GateRatio: new(0.1)},
		{Index: 2, Status: mismatch.Fails, GateRatio: new(10.0)},
		{Index: 3, Status: mismatch.Fails, GateRatio: new(0.1), Failure: "NaN, and the rest is close"},
		{Index: 4, Status: mismatch.Fails, Failure: "the shapes differ"},
		{Index: 5, Status: mismatch.Unchecked, MaxAbsError: new(0.3)},
	}}}
	f := r.errorFigure(gateRatio)
	chart := f.Plots[0]
	require.Len(t, chart.Dots, 5)
	for i, row := range []string{"0", "0.1", "10", "other", "other"} {
		assert.Equal(t, tickAt(t, chart.Y, row), chart.Dots[i].Y)
	}
	assert.Equal(t, tickAt(t, chart.X, "2"), chart.Dots[2].X)
	assert.Contains(t, chart.Paths, path{"line gate", fmt.Sprintf("M0 %gL100 %[1]g", tickAt(t, chart.Y, "1"))})
	assert.Contains(t, f.Caption, "Left out for lack of this figure: 1 of 6")
}

func TestTheStripStacksActivityAndEnlargesASmallWindow(t *testing.T) {
	level := func(pct float64) []float64 { return slices.Repeat([]float64{pct}, 100) }
	device := strip{BucketMS: 1, KernelPct: level(50), CommunicationPct: level(0), CopyPct: level(50), JudgedPct: slices.Concat(level(0)[:80], level(100)[:20])}
	r := &timelineRecord{Analysis: timeline.Analysis{Window: &timeline.Window{}}, Activity: []strip{device}}
	plots := r.stripFigure(&section{}).Plots
	require.Len(t, plots, 2)
	half := tickAt(t, plots[0].Y, "50")
	whole := tickAt(t, plots[0].Y, "100")
	for i, start := range []string{fmt.Sprintf("M0 100V%gH1V100Z", half), fmt.Sprintf("M0 %gV%gH1V%[1]gZ", half, whole), "M80 "} {
		assert.True(t, strings.HasPrefix(plots[0].Paths[i].D, start), plots[0].Paths[i])
	}
	assert.Equal(t, []float64{0, 100}, []float64{tickAt(t, plots[1].X, "80"), tickAt(t, plots[1].X, "100")})
}

func TestNoLinkRunsThroughALayer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		writers := make([][]int, rapid.IntRange(1, 120).Draw(t, "rows"))
		for row := 1; row < len(writers); row++ {
			writers[row] = rapid.SliceOfN(rapid.IntRange(max(row-maxReach, 0), row-1), 0, 3).Draw(t, "writers")
		}
		laneOf := assignLanes(writers)
		assert.LessOrEqual(t, slices.Max(laneOf), maxReach)
		for row, from := range writers {
			for _, writer := range from {
				assert.NotContains(t, laneOf[writer+1:row], laneOf[writer])
			}
		}
	})
}

func chain(count int) []trt.LinkedLayer {
	layers := make([]trt.LinkedLayer, count)
	for id := range layers {
		layers[id].LayerRef = trt.LayerRef{ID: id, Name: fmt.Sprint("layer", id), AvgMs: new(0.01)}
		if id > 0 {
			layers[id].Before = []int{id - 1}
		}
	}
	return layers
}

func TestALinkThatIsNotDrawnIsCounted(t *testing.T) {
	r := &trtRecord{Full: trt.Full{Layers: chain(100)}}
	r.Layers[99].Before = []int{0, 97, 98}
	g := r.graphFigure(&section{}).Graph
	assert.Equal(t, []int{1, 0, 1}, []int{g.Nodes[0].Hidden, g.Nodes[97].Hidden, g.Nodes[99].Hidden})
	assert.Equal(t, "1 99", g.Nodes[0].After)
	assert.Equal(t, 100, strings.Count(g.Links, "M"))
	assert.Equal(t, 2, g.Lanes)
}

func TestThePageIsBoundedAndSaysWhatItLeavesOut(t *testing.T) {
	const many, culprit = 100_000, 77_777
	r := &record{TRT: &trtRecord{Full: trt.Full{Layers: chain(many)}}, Mismatch: &mismatchRecord{}, Ncu: &ncuRecord{}}
	r.TRT.LayerSumMs = new(1005.0)
	r.TRT.Layers[culprit].AvgMs = new(5.0)
	for i := range many {
		r.Mismatch.Boundaries = append(r.Mismatch.Boundaries, mismatch.Boundary{Name: fmt.Sprint("tensor", i), Index: i, Status: mismatch.Passes, GateRatio: new(0.5), RelativeL2: new(1e-3)})
		r.Ncu.Kernels = append(r.Ncu.Kernels, ncu.KernelTotal{ID: i, Name: "kernel"})
		r.Ncu.Hotspots = append(r.Ncu.Hotspots, ncu.Hotspot{})
	}
	failure := &r.Mismatch.Boundaries[culprit]
	failure.Status = mismatch.Fails
	failure.GateRatio = new(1.5)
	r.Mismatch.FirstBoundary = failure
	r.Ncu.TotalSamples = new(many)

	d := r.document()
	var page strings.Builder
	require.NoError(t, d.writePage(&page))
	assert.Less(t, page.Len(), 5<<20)
	assert.Less(t, len(d.markdown()), 20<<10)
	for _, kept := range []string{`id="layer-77777"`, `href="#layer-77777"`, "<title>tensor77777: fails", `<td class="name">tensor77777`} {
		assert.True(t, strings.Contains(page.String(), kept), kept)
	}
	assert.Contains(t, d.markdown(), "`tensor77777` | fails")
	assert.Equal(t, 4, strings.Count(page.String(), "shows 3,000 of 100,000"))
	assert.Len(t, d.written("out", "out").Warnings, 5, "and the hot lines")
}
