package workload

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// maxBuckets keeps a histogram to one line.
const maxBuckets = 8

// summarizeAxes gives each constant axis its value, and each other its distribution over the workloads.
func (d *definition) summarizeAxes(workloads []*workload) (axes []Axis) {
	for _, axis := range d.Axes {
		if axis.value.isConstant() {
			axes = append(axes, Axis{Name: axis.name, Value: new(int64(*axis.value.Value))})
		} else {
			axes = append(axes, distribution(axis.name, workloads))
		}
	}
	return axes
}

func distribution(name string, workloads []*workload) Axis {
	var sizes []int64
	for _, w := range workloads {
		if size := w.Axes[name]; size != nil {
			sizes = append(sizes, int64(*size))
		}
	}
	if len(sizes) == 0 {
		return Axis{Name: name}
	}
	slices.Sort(sizes)
	last := len(sizes) - 1
	return Axis{
		Name:      name,
		Min:       new(sizes[0]),
		Median:    new(sizes[last/2]),
		Max:       new(sizes[last]),
		Distinct:  len(slices.Compact(slices.Clone(sizes))),
		Histogram: histogram(sizes),
	}
}

// axesOf gives the value of each axis that has one in that workload.
func (d *definition) axesOf(w *workload) (axes []Axis) {
	for _, axis := range d.Axes {
		if size, ok := d.size(w, axis.name); ok {
			axes = append(axes, Axis{Name: axis.name, Value: &size})
		}
	}
	return axes
}

// histogram counts each size if there are few.
// Otherwise its buckets are logarithmic, since sizes span orders of magnitude.
func histogram(sorted []int64) string {
	buckets := splitIntoBuckets(sorted, func(size int64) int64 { return size })
	for bitsPerBucket := 1; len(buckets) > maxBuckets; bitsPerBucket++ {
		buckets = splitIntoBuckets(sorted, func(size int64) int64 {
			return int64(bits.Len64(uint64(size)) / bitsPerBucket)
		})
	}

	var labels []string
	for _, bucket := range buckets {
		low := bucket[0]
		high := bucket[len(bucket)-1]
		if low == high {
			labels = append(labels, fmt.Sprintf("%d (%d)", low, len(bucket)))
		} else {
			labels = append(labels, fmt.Sprintf("%d-%d (%d)", low, high, len(bucket)))
		}
	}
	return strings.Join(labels, ", ")
}

func splitIntoBuckets(sorted []int64, bucketOf func(int64) int64) (buckets [][]int64) {
	for len(sorted) > 0 {
		count := 1
		for count < len(sorted) && bucketOf(sorted[count]) == bucketOf(sorted[0]) {
			count++
		}
		buckets = append(buckets, sorted[:count])
		sorted = sorted[count:]
	}
	return buckets
}
