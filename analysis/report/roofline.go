package report

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/ncu"
)

// workClasses keep each kind of arithmetic the same colour in every report.
var workClasses = map[string]string{"fp32": "main", "fp64": "second", "tensor": "third"}

func roofline(d ncu.RooflineDimension) *figure {
	t := table{Columns: []column{
		{"Work", wordColumn}, {"GFLOP/s", numberColumn}, {"Peak GFLOP/s", numberColumn}, {"FLOP per DRAM byte", numberColumn}, {"Ridge", numberColumn},
	}}
	for _, p := range d.Points {
		t.addRow(textCell(p.Work), numberCell(p.AchievedGflops, number), numberCell(p.PeakGflops, number), numberCell(p.FlopPerByte, number), numberCell(p.RidgeFlopPerByte, number))
	}
	f := t.figure("Roofline", lacking(d.Dimension))
	if f == nil {
		return &figure{Title: "Roofline", Missing: lacking(d.Dimension)}
	}
	placed := slices.DeleteFunc(slices.Clone(d.Points), func(p ncu.RooflinePoint) bool {
		return slices.ContainsFunc([]*float64{p.AchievedGflops, p.PeakGflops, p.FlopPerByte, p.RidgeFlopPerByte}, func(v *float64) bool { return v == nil || *v <= 0 })
	})
	if len(placed) < len(d.Points) {
		f.Caption += " Work without a peak or without DRAM traffic has no place in the chart."
	}
	if len(placed) == 0 {
		return f
	}
	f.Plots = []plot{rooflinePlot(placed)}
	f.Caption += " A dot is what the launch achieved, and the line of its colour is the most that it could"
	if d.DRAMPeakGBPerS != nil {
		f.Caption += "; the slope is DRAM's " + number(*d.DRAMPeakGBPerS) + " GB/s"
	}
	f.Caption += "."
	for _, p := range placed {
		f.Legend = append(f.Legend, key{workClasses[p.Work], p.Work})
	}
	return f
}

func rooflinePlot(points []ncu.RooflinePoint) plot {
	var intensities, rates []float64
	for _, p := range points {
		intensities = append(intensities, *p.FlopPerByte, *p.RidgeFlopPerByte)
		rates = append(rates, *p.AchievedGflops, *p.PeakGflops)
	}
	// The margins keep dots and corners off the frame.
	const margin = 2
	leftmost := slices.Min(intensities) / margin
	lowest := slices.Min(rates) / margin
	x := across(leftmost, slices.Max(intensities)*margin).inDecades()
	y := upwards(lowest, slices.Max(rates)*margin).inDecades()
	chart := plot{Height: 260, X: x.axis("FLOP per byte of DRAM traffic", maxTicks+1), Y: y.axis("GFLOP/s", maxTicks+1)}
	for _, p := range points {
		class := workClasses[p.Work]
		bandwidth := *p.PeakGflops / *p.RidgeFlopPerByte
		// The slope enters through the left edge or through the bottom one.
		entry := max(x.lowest(), y.lowest()/bandwidth)
		roof := y.at(*p.PeakGflops)
		chart.addLine("line "+class, point{x.at(entry), y.at(entry * bandwidth)}, point{x.at(*p.RidgeFlopPerByte), roof}, point{100, roof})
		at := point{x.at(*p.FlopPerByte), y.at(*p.AchievedGflops)}
		tip := fmt.Sprintf("%s: %s GFLOP/s at %s FLOP per byte", strings.TrimSpace(p.Work+" "+p.TensorPath), number(*p.AchievedGflops), number(*p.FlopPerByte))
		chart.Dots = append(chart.Dots, dot{at, "large " + class, tip})
	}
	return chart
}
