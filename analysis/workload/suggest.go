package workload

import (
	"math"
	"slices"
)

// suggest picks a typical workload, the largest and the smallest, since each usually has a different bottleneck.
func suggest(bySize []*sizedWorkload, axes []Axis) (suggested []Workload) {
	if len(bySize) == 0 {
		return nil
	}
	add := func(row Workload, reason string) {
		isRepeat := slices.ContainsFunc(suggested, func(earlier Workload) bool { return earlier.Axes == row.Axes })
		if !isRepeat {
			row.Reason = reason
			suggested = append(suggested, row)
		}
	}
	smallest := bySize[0].row
	largest := bySize[len(bySize)-1].row

	shapesDiffer := slices.ContainsFunc(bySize, func(w *sizedWorkload) bool { return w.row.Axes != smallest.Axes })
	if !shapesDiffer {
		add(smallest, "the only shape")
		return suggested
	}
	add(mostTypical(bySize, axes), "typical: closest to the median of each axis")
	add(largest, "largest: tests throughput")
	add(smallest, "smallest: tests launch overhead and low GPU utilisation")
	return suggested
}

// mostTypical goes by the median of each axis. The median of the bytes could be a tiny call on a large cache.
func mostTypical(workloads []*sizedWorkload, axes []Axis) (typical Workload) {
	least := math.Inf(1)
	for _, w := range workloads {
		if distance := w.distanceFromMedians(axes); distance < least {
			least = distance
			typical = w.row
		}
	}
	return typical
}

// distanceFromMedians adds up the logarithm of each axis's ratio to its median.
func (w *workload) distanceFromMedians(axes []Axis) (distance float64) {
	for _, axis := range axes {
		if size := w.Axes[axis.Name]; size != nil && axis.Median != nil {
			distance += math.Abs(math.Log1p(float64(*size)) - math.Log1p(float64(*axis.Median)))
		}
	}
	return distance
}
