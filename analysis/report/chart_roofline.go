package report

import (
	"fmt"
	"slices"

	"gpudiag/analysis/ncu"
)

// rooflineMargin is the factor by which the axes reach past the data, to keep dots and corners off the frame.
const rooflineMargin = 2

// workColours give each kind of arithmetic the same colour in every report.
var workColours = map[string]string{"fp32": mainColour, "fp64": secondColour, "tensor": thirdColour}

func rooflineFigure(roofline ncu.RooflineDimension) *figure {
	const title = "Roofline"
	if len(roofline.Points) == 0 {
		return &figure{Title: title, Missing: dimensionText(roofline.Dimension)}
	}
	f := rooflineTable(roofline.Points).figure(title, dimensionText(roofline.Dimension))

	var plotted []ncu.RooflinePoint
	for _, p := range roofline.Points {
		if fitsLogAxes(p) {
			plotted = append(plotted, p)
			f.Legend = append(f.Legend, legendEntry{Class: workColours[p.Work], Label: p.Work})
		}
	}
	if len(plotted) < len(roofline.Points) {
		f.addCaption("Rows without a known peak or without DRAM traffic are not plotted.")
	}
	if len(plotted) == 0 {
		return f
	}
	f.Charts = []chart{rooflineChart(plotted)}
	f.addCaption("Each dot is the achieved throughput, and the line of the same colour is its roof.")
	if roofline.DRAMPeakGBPerS != nil {
		f.addCaption(fmt.Sprintf("The slope is peak DRAM bandwidth (%s GB/s).", number(*roofline.DRAMPeakGBPerS)))
	}
	return f
}

func rooflineTable(points []ncu.RooflinePoint) *table {
	t := newTable(
		column{"Arithmetic", wordColumn},
		column{"GFLOP/s", numberColumn},
		column{"Peak GFLOP/s", numberColumn},
		column{"FLOP/byte", numberColumn},
		column{"Ridge point", numberColumn},
	)
	for _, p := range points {
		t.addRow(
			textCell(p.Work),
			numberCell(p.AchievedGflops, number),
			numberCell(p.PeakGflops, number),
			numberCell(p.FlopPerByte, number),
			numberCell(p.RidgeFlopPerByte, number),
		)
	}
	return t
}

func fitsLogAxes(p ncu.RooflinePoint) bool {
	for _, value := range []*float64{p.AchievedGflops, p.PeakGflops, p.FlopPerByte, p.RidgeFlopPerByte} {
		if value == nil || *value <= 0 {
			return false
		}
	}
	return true
}

func rooflineChart(points []ncu.RooflinePoint) chart {
	var intensities, rates []float64
	for _, p := range points {
		intensities = append(intensities, *p.FlopPerByte, *p.RidgeFlopPerByte)
		rates = append(rates, *p.AchievedGflops, *p.PeakGflops)
	}
	x := horizontalScale(slices.Min(intensities)/rooflineMargin, slices.Max(intensities)*rooflineMargin).logarithmic()
	y := verticalScale(slices.Min(rates)/rooflineMargin, slices.Max(rates)*rooflineMargin).logarithmic()
	c := chart{
		HeightPx: 260,
		X:        x.axis("arithmetic intensity (FLOP per DRAM byte)", maxShortTicks),
		Y:        y.axis("GFLOP/s", maxShortTicks),
	}
	for _, p := range points {
		colour := workColours[p.Work]
		c.addLine(colour, roofOf(p, x, y)...)
		c.Dots = append(c.Dots, dot{
			point: point{X: x.at(*p.FlopPerByte), Y: y.at(*p.AchievedGflops)},
			Class: "large " + colour,
			Tooltip: fmt.Sprintf("%s: %s GFLOP/s at %s FLOP/byte",
				joinNonEmpty(" ", p.Work, p.TensorPath), number(*p.AchievedGflops), number(*p.FlopPerByte)),
		})
	}
	return c
}

// roofOf runs up the bandwidth roof to the ridge point, and then along the compute roof.
func roofOf(p ncu.RooflinePoint, x, y scale) []point {
	bandwidth := *p.PeakGflops / *p.RidgeFlopPerByte
	// The slope enters the chart through its left edge or through its bottom one.
	firstIntensity := max(x.lowestValue(), y.lowestValue()/bandwidth)
	peak := y.at(*p.PeakGflops)
	return []point{
		{X: x.at(firstIntensity), Y: y.at(firstIntensity * bandwidth)},
		{X: x.at(*p.RidgeFlopPerByte), Y: peak},
		{X: 100, Y: peak},
	}
}
