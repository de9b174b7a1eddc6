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

func tickPosition(t *testing.T, a axis, label string) float64 {
	t.Helper()
	at := slices.IndexFunc(a.Ticks, func(candidate tick) bool { return candidate.Label == label })
	require.GreaterOrEqual(t, at, 0, "no tick %s in %v", label, a.Ticks)
	return a.Ticks[at].Position
}

func TestNumbersReadWell(t *testing.T) {
	for value, want := range map[float64]string{
		0:         "0",
		1234567.8: "1,234,568",
		-123456:   "-123,456",
		0.123456:  "0.1235",
		1.234e-7:  "1.23e-7",
		3e38:      "3e38",
	} {
		assert.Equal(t, want, number(value))
	}
	assert.Equal(t, "< 0.1%", percent(0.001))
}

func TestTicksLieAtRoundValues(t *testing.T) {
	farFromZero := horizontalScale(5000, 5000.25).axis("", 4)
	assert.Equal(t, []tick{{0, "5000.0"}, {40, "5000.1"}, {80, "5000.2"}}, farFromZero.Ticks)
	assert.Equal(t, []tick{{25, "0"}, {75, "1"}}, horizontalScale(-0.5, 1.5).indexAxis("").Ticks)
	assert.Empty(t, horizontalScale(1, 1).axis("", 4).Ticks)
	labelOfPower := map[int]string{-4: "1e-4", -3: "0.001", 2: "100", 3: "1k", 5: "100k", 8: "100M", 9: "1e9"}
	for power, want := range labelOfPower {
		assert.Equal(t, want, powerOfTenLabel(power))
	}
}

func TestTheRooflinePlacesADotUnderItsRoof(t *testing.T) {
	f := rooflineFigure(ncu.RooflineDimension{Points: []ncu.RooflinePoint{
		{
			Work:             "fp32",
			AchievedGflops:   new(100.0),
			PeakGflops:       new(10_000.0),
			FlopPerByte:      new(1.0),
			RidgeFlopPerByte: new(10.0),
		},
		{Work: "tensor", AchievedGflops: new(5.0)},
	}})
	c := f.Charts[0]
	require.Len(t, c.Dots, 1)
	assert.Equal(t, point{tickPosition(t, c.X, "1"), tickPosition(t, c.Y, "100")}, c.Dots[0].point)

	slopeStart := tickPosition(t, c.Y, "100")
	ridge := tickPosition(t, c.X, "10")
	peak := tickPosition(t, c.Y, "10k")
	assert.Equal(t, fmt.Sprintf("M0 %gL%g %gL100 %[3]g", slopeStart, ridge, peak), c.Paths[0].Data)
	assert.Contains(t, f.Caption, "not plotted")
	assert.Len(t, f.Table.Rows, 2)
}

func TestErrorsLieOnTheRightSideOfTheGate(t *testing.T) {
	r := &mismatchRecord{}
	r.Boundaries = []mismatch.Boundary{
		{Index: 0, Status: mismatch.Passes, MaxAbsError: new(0.0)},
		{Index: 1, Status: mismatch.Passes, GateRatio: new(0.1)},
		{Index: 2, Status: mismatch.Fails, GateRatio: new(10.0)},
		{Index: 3, Status: mismatch.Fails, GateRatio: new(0.1), Failure: "NaN, and the rest is close"},
		{Index: 4, Status: mismatch.Fails, Failure: "the shapes differ"},
		{Index: 5, Status: mismatch.Unchecked, MaxAbsError: new(0.3)},
	}
	f := r.errorFigure(gateRatio)
	c := f.Charts[0]
	require.Len(t, c.Dots, 5)
	for i, row := range []string{"0", "0.1", "10", "other", "other"} {
		assert.Equal(t, tickPosition(t, c.Y, row), c.Dots[i].Y)
	}
	assert.Equal(t, tickPosition(t, c.X, "2"), c.Dots[2].X)
	assert.Contains(t, c.Paths, path{"line gate", fmt.Sprintf("M0 %gL100 %[1]g", tickPosition(t, c.Y, "1"))})
	assert.Contains(t, f.Caption, "1 of 6")
}

// halfBusyStrip has buckets of 1 ms, each half kernels and half copies. The analysed window is at its end.
func halfBusyStrip(buckets, windowBuckets int) strip {
	window := slices.Repeat([]float64{100}, windowBuckets)
	return strip{
		BucketMS:         1,
		KernelPct:        slices.Repeat([]float64{50}, buckets),
		CommunicationPct: make([]float64, buckets),
		CopyPct:          slices.Repeat([]float64{50}, buckets),
		JudgedPct:        append(make([]float64, buckets-windowBuckets), window...),
	}
}

func timelineWith(strips ...strip) *timelineRecord {
	return &timelineRecord{Analysis: timeline.Analysis{Window: &timeline.Window{}}, Activity: strips}
}

func TestActivityIsStackedAndASmallWindowIsZoomed(t *testing.T) {
	charts := timelineWith(halfBusyStrip(100, 20)).activityFigure(&section{}).Charts
	require.Len(t, charts, 2)
	whole := charts[0]
	half := tickPosition(t, whole.Y, "50")
	top := tickPosition(t, whole.Y, "100")
	for i, start := range []string{
		fmt.Sprintf("M0 100V%gH1V100Z", half),
		fmt.Sprintf("M0 %gV%gH1V%[1]gZ", half, top),
		"M80 ",
	} {
		assert.True(t, strings.HasPrefix(whole.Paths[i].Data, start), whole.Paths[i])
	}
	zoomed := charts[1]
	assert.Zero(t, tickPosition(t, zoomed.X, "80"))
	assert.Equal(t, 100.0, tickPosition(t, zoomed.X, "100"))
}

func TestNoLinkRunsThroughALayer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		producerRows := make([][]int, rapid.IntRange(1, 120).Draw(t, "rows"))
		for row := 1; row < len(producerRows); row++ {
			rowInReach := rapid.IntRange(max(row-maxLinkRows, 0), row-1)
			producerRows[row] = rapid.SliceOfN(rowInReach, 0, 3).Draw(t, "producers")
		}
		laneOfRow := assignLanes(producerRows)
		assert.LessOrEqual(t, slices.Max(laneOfRow), maxLinkRows)
		for row, producers := range producerRows {
			for _, producer := range producers {
				assert.NotContains(t, laneOfRow[producer+1:row], laneOfRow[producer])
			}
		}
	})
}

// chainOfLayers is an engine in which each layer takes 10 µs and feeds the next.
func chainOfLayers(count int) *trtRecord {
	r := &trtRecord{}
	r.LayerSumMs = new(0.01 * float64(count))
	r.Layers = make([]trt.LinkedLayer, count)
	for id := range r.Layers {
		r.Layers[id].LayerRef = trt.LayerRef{ID: id, Name: fmt.Sprint("layer", id), AvgMs: new(0.01)}
		if id > 0 {
			r.Layers[id].Before = []int{id - 1}
		}
	}
	return r
}

func passingTensors(count int) *mismatchRecord {
	r := &mismatchRecord{}
	for i := range count {
		r.Boundaries = append(r.Boundaries, mismatch.Boundary{
			Name:       fmt.Sprint("tensor", i),
			Index:      i,
			Status:     mismatch.Passes,
			GateRatio:  new(0.5),
			RelativeL2: new(1e-3),
		})
	}
	return r
}

func kernelsAndHotspots(kernels, hotspots int) *ncuRecord {
	r := &ncuRecord{}
	r.Kernels = slices.Repeat([]ncu.KernelTotal{{Name: "kernel"}}, kernels)
	r.Hotspots = make([]ncu.Hotspot, hotspots)
	r.TotalSamples = &hotspots
	return r
}

func TestALinkThatIsNotDrawnIsCounted(t *testing.T) {
	r := chainOfLayers(100)
	r.Layers[99].Before = []int{0, 97, 98}
	g := r.graphFigure(&section{}).Graph
	assert.Equal(t, 1, g.Nodes[0].UndrawnLinks)
	assert.Equal(t, 0, g.Nodes[97].UndrawnLinks)
	assert.Equal(t, 1, g.Nodes[99].UndrawnLinks)
	assert.Equal(t, "1 99", g.Nodes[0].Consumers.FirstIDs)
	assert.Equal(t, 100, strings.Count(g.Links, "M"))
	assert.Equal(t, 2, g.Lanes)
}

func TestThePageIsBoundedAndSaysWhatItLeavesOut(t *testing.T) {
	const (
		many    = 100_000
		culprit = 77_777
	)
	r := &record{TRT: chainOfLayers(many), Mismatch: passingTensors(many), Ncu: kernelsAndHotspots(many, many)}
	r.TRT.Layers[culprit].AvgMs = new(5.0)
	failure := &r.Mismatch.Boundaries[culprit]
	failure.Status = mismatch.Fails
	failure.GateRatio = new(1.5)
	r.Mismatch.FirstBoundary = failure

	doc := r.document()
	page := pageOf(t, doc)
	assert.Less(t, len(page), 5<<20)
	assert.Less(t, len(doc.markdown()), 20<<10)
	for _, kept := range []string{
		`id="layer-77777"`,
		`href="#layer-77777"`,
		"<title>tensor77777: fails",
		`<td class="name">tensor77777`,
	} {
		assert.True(t, strings.Contains(page, kept), kept) // Contains would print the whole page
	}
	assert.Contains(t, doc.markdown(), "`tensor77777` | fails")
	assert.Equal(t, 4, strings.Count(page, "3,000 of 100,000"))
	assert.Len(t, doc.answer("out", "out").Warnings, 5, "those four, and the hot lines")
}
