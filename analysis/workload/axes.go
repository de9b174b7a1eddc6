package workload

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// mostBuckets keeps a histogram to one line.
const mostBuckets = 8

func (d *definition) spread(workloads []*workload) (axes []Axis) {
	for _, spec := range d.Axes {
		axis := Axis{Name: spec.name}
		var sizes []int64
		for _, w := range workloads {
			if size := w.Axes[spec.name]; size != nil {
				sizes = append(sizes, int64(*size))
			}
		}
		slices.Sort(sizes)
		if spec.value.isConstant() {
			axis.Value = (*int64)(spec.value.Value)
		} else if len(sizes) > 0 {
			axis.Min = &sizes[0]
			axis.Median = &sizes[(len(sizes)-1)/2]
			axis.Max = &sizes[len(sizes)-1]
			axis.Distinct, axis.Histogram = len(slices.Compact(slices.Clone(sizes))), histogram(sizes)
		}
		axes = append(axes, axis)
	}
	return axes
}

// histogram counts each of a few sizes. More go into buckets that grow by a power of two, as sizes span orders of magnitude.
func histogram(sorted []int64) string {
	buckets := bucketed(sorted, func(size int64) int64 { return size })
	for octaves := 1; len(buckets) > mostBuckets; octaves++ {
		buckets = bucketed(sorted, func(size int64) int64 { return int64(bits.Len64(uint64(size)) / octaves) })
	}
	return strings.Join(buckets, ", ")
}

func bucketed(sorted []int64, bucketOf func(int64) int64) (buckets []string) {
	for len(sorted) > 0 {
		count := 1
		for count < len(sorted) && bucketOf(sorted[count]) == bucketOf(sorted[0]) {
			count++
		}
		label := fmt.Sprint(sorted[0])
		if last := sorted[count-1]; last != sorted[0] {
			label += fmt.Sprint("-", last)
		}
		buckets = append(buckets, fmt.Sprintf("%s (%d)", label, count))
		sorted = sorted[count:]
	}
	return buckets
}
