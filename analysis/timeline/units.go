package timeline

import (
	"math"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

type (
	span  = tracedata.Span
	spans = tracedata.Spans
	work  = tracedata.Work
)

const (
	microsecond = 1_000
	millisecond = 1_000_000
	// maxShownName is for ranges and calls. Kernels are named as the ncu tools name them.
	maxShownName = 80
)

type number interface{ int | int64 | float64 }

func milliseconds[N number](ns N) float64 { return phrase.Round(float64(ns) / millisecond) }

// instant keeps every microsecond, so that a time can be passed back as an argument.
func instant(ns int64) float64 { return math.Round(float64(ns)/microsecond) / 1000 }

func duration[N number](ns N) string { return phrase.Duration(float64(ns)) }

func percent[N number](part, whole N) float64 {
	if whole <= 0 {
		return 0
	}
	return min(100*float64(part)/float64(whole), 100)
}

// isOverHalf and isUnderHalf are both false at exactly half.
func isOverHalf[N number](part, whole N) bool { return part > whole-part }

func isUnderHalf[N number](part, whole N) bool { return part < whole-part }

// median takes the upper one of two middle values. It sorts values, of which there has to be one.
func median[N number](values []N) N {
	slices.Sort(values)
	return values[len(values)/2]
}

func shownName(name string) string { return phrase.Shorten(name, maxShownName) }
