package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gpudiag/analysis/internal/cuda/cudatype"
)

// unsized is the weight of a workload that leaves out an axis, or is larger than any memory. It sorts last.
const unsized = math.MaxInt64

// A ranked workload has a weight: its bytes, with one for each element of an unknown dtype.
type ranked struct {
	Workload
	source *workload
	weight int64
}

func (d *definition) weigh(w *workload) ranked {
	var sizes []string
	for _, name := range d.variableAxes() {
		if size, ok := d.size(w, name); ok {
			sizes = append(sizes, fmt.Sprintf("%s=%d", name, size))
		}
	}
	row := ranked{Workload: Workload{UUID: w.UUID, Axes: strings.Join(sizes, ",")}, source: w}
	exact := true
	for _, tensor := range d.tensors() {
		if tensor.value.Shape == nil {
			continue
		}
		element, known := cudatype.Named(tensor.value.Dtype)
		shape, complete := d.shape(w, tensor.value)
		bytes, possible := cudatype.Size(shape, max(element.Bytes, 1))
		if !complete || !possible {
			row.weight = unsized
			return row
		}
		row.weight = row.weight + bytes
		exact = exact && known
	}
	if exact {
		row.TensorBytes = new(row.weight)
	}
	return row
}

// rank lists the workloads from the smallest. sized is the part of all that has a weight.
func (d *definition) rank(workloads []*workload) (all []Workload, sized []ranked) {
	for _, w := range workloads {
		sized = append(sized, d.weigh(w))
	}
	slices.SortStableFunc(sized, func(a, b ranked) int { return cmp.Compare(a.weight, b.weight) })
	for _, row := range sized {
		all = append(all, row.Workload)
	}
	return all, slices.DeleteFunc(sized, func(row ranked) bool { return row.weight == unsized })
}

// suggest takes a typical workload and both ends, since a kernel is usually limited by something else at each.
func suggest(sorted []ranked, axes []Axis) (chosen []Workload) {
	add := func(row ranked, reason string) {
		if !slices.ContainsFunc(chosen, func(earlier Workload) bool { return earlier.Axes == row.Axes }) {
			row.Reason = reason
			chosen = append(chosen, row.Workload)
		}
	}
	switch {
	case len(sorted) == 0:
	case !slices.ContainsFunc(sorted, func(row ranked) bool { return row.Axes != sorted[0].Axes }):
		add(sorted[0], "the only shape")
	default:
		add(slices.MinFunc(sorted, func(a, b ranked) int { return cmp.Compare(a.oddness(axes), b.oddness(axes)) }), "typical: nearest the median of each axis")
		add(sorted[len(sorted)-1], "the largest, for throughput")
		add(sorted[0], "the smallest, for launch cost and an underfilled GPU")
	}
	return chosen
}

// oddness adds up each axis's distance from its median, as a ratio. The median of the bytes would not do:
// a tiny call on a large cache can have it.
func (r ranked) oddness(axes []Axis) (distance float64) {
	for _, axis := range axes {
		if size := r.source.Axes[axis.Name]; size != nil && axis.Median != nil {
			distance += math.Abs(math.Log1p(float64(*size)) - math.Log1p(float64(*axis.Median)))
		}
	}
	return distance
}
