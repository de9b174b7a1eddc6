package report

import (
	"fmt"
	"slices"

	"gpudiag/analysis/internal/kernel/ncuseries"
)

const (
	// stripSteps is about two pixels for each.
	stripSteps = 512
	maxStrips  = 8
	// minEnlargedBuckets is the fewest that still make a picture.
	minEnlargedBuckets = 16
)

func (r *timelineRecord) stripFigure(s *section) *figure {
	f := &figure{Title: "GPU activity"}
	if len(r.Activity) == 0 || r.Window == nil {
		f.Missing = "The capture holds no GPU activity. That does not show that the GPU was idle."
		return f
	}
	f.Caption = "Each column shows how busy the GPU was in its slice of time. What is left blank is idle."
	others := 0
	for _, device := range r.Activity {
		isJudged := device.Device == r.Window.Device
		if !isJudged {
			others++
		}
		if len(device.KernelPct) == 0 || !isJudged && others >= maxStrips {
			continue
		}
		f.Plots = append(f.Plots, device.plot(fmt.Sprint("Device ", device.Device), 0, len(device.KernelPct)))
		if from, to := device.judged(); isJudged && to-from >= minEnlargedBuckets && to-from < len(device.KernelPct)/2 {
			f.Plots = append(f.Plots, device.plot(fmt.Sprintf("Device %d, the judged time enlarged", device.Device), from, to))
		}
	}
	f.Legend = slices.DeleteFunc(append(slices.Clone(activities), key{"judged", "The time that was judged"}), func(k key) bool {
		return !slices.ContainsFunc(f.Plots, func(p plot) bool {
			return slices.ContainsFunc(p.Paths, func(drawn path) bool { return drawn.Class == "area "+k.Class })
		})
	})
	s.noteCut(f, min(len(r.Activity), maxStrips), len(r.Activity), "devices", "the judged one and the first others")
	return f
}

// judged returns the buckets from the first to the last that the window touches.
func (s strip) judged() (from, to int) {
	for i, pct := range s.JudgedPct {
		if pct > 0 && to == 0 {
			from = i
		}
		if pct > 0 {
			to = i + 1
		}
	}
	return from, to
}

func (s strip) plot(title string, from, to int) plot {
	steps := func(shares []float64) []float64 { return ncuseries.Downsample(shares[from:to], stripSteps) }
	kernels := steps(s.KernelPct)
	y := upwards(0, 100)
	y.end = 8 // leaves room for the line that marks the window
	chart := plot{
		Title: title, Note: milliseconds(s.BucketMS*float64(to-from)/float64(len(kernels))) + " a column", Height: 96,
		X: timeAxis(s.FromMS+float64(from)*s.BucketMS, s.FromMS+float64(to)*s.BucketMS, "from the start of the capture"), Y: y.axis("% busy", 3),
	}
	below := make([]float64, len(kernels))
	for i, shares := range [][]float64{kernels, steps(s.CommunicationPct), steps(s.CopyPct)} {
		chart.addColumns(activities[i].Class, shares, func(at int) (low, high float64) {
			below[at] += shares[at]
			return y.at(below[at] - shares[at]), y.at(below[at])
		})
	}
	chart.addColumns("judged", steps(s.JudgedPct), func(int) (low, high float64) { return 3, 0 })
	return chart
}
