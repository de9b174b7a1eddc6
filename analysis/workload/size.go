package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/cuda/cudatype"
)

// A sizedWorkload is a workload with its row in the answer, and its size.
type sizedWorkload struct {
	*workload
	row Workload
	// bytes is the size of its tensors, counting one byte for each element of an unknown dtype.
	bytes int64
	// hasSize is false if it leaves out an axis, or is larger than any memory.
	hasSize bool
}

// A sizer measures the workloads of one definition, and looks up what they share only once.
type sizer struct {
	definition   *definition
	variableAxes []string
	tensors      []sizedTensor
	// allDtypesKnown says whether the sizes are exact.
	allDtypesKnown bool
}

type sizedTensor struct {
	spec         tensorSpec
	elementBytes int64
}

func newSizer(def *definition) sizer {
	s := sizer{definition: def, variableAxes: def.variableAxes(), allDtypesKnown: true}
	for _, tensor := range def.tensors() {
		if tensor.value.isScalar() {
			continue
		}
		element, known := cudatype.Named(tensor.value.Dtype)
		if !known {
			s.allDtypesKnown = false
			element.Bytes = 1
		}
		s.tensors = append(s.tensors, sizedTensor{spec: tensor.value, elementBytes: element.Bytes})
	}
	return s
}

func (s sizer) measure(w *workload) sizedWorkload {
	measured := sizedWorkload{workload: w, row: Workload{UUID: w.UUID, Axes: s.axesAsFilter(w)}}
	measured.bytes, measured.hasSize = s.tensorBytes(w)
	if measured.hasSize && s.allDtypesKnown {
		measured.row.TensorBytes = new(measured.bytes)
	}
	return measured
}

func (s sizer) tensorBytes(w *workload) (total int64, ok bool) {
	for _, tensor := range s.tensors {
		shape, ok := s.definition.shape(w, tensor.spec)
		if !ok {
			return 0, false
		}
		bytes, ok := cudatype.Size(shape, tensor.elementBytes)
		if !ok {
			return 0, false
		}
		total += bytes
	}
	return total, true
}

func (s sizer) axesAsFilter(w *workload) string {
	var conditions []string
	for _, name := range s.variableAxes {
		if size, ok := s.definition.size(w, name); ok {
			conditions = append(conditions, name+"="+strconv.FormatInt(size, 10))
		}
	}
	return strings.Join(conditions, ",")
}

// sortBySize returns the workloads that have a size, smallest first, and the others in their order.
func (s sizer) sortBySize(workloads []*workload) (sized, unsized []*sizedWorkload) {
	for _, w := range workloads {
		measured := s.measure(w)
		if measured.hasSize {
			sized = append(sized, &measured)
		} else {
			unsized = append(unsized, &measured)
		}
	}
	slices.SortStableFunc(sized, func(a, b *sizedWorkload) int { return cmp.Compare(a.bytes, b.bytes) })
	return sized, unsized
}

func rowsOf(workloads []*sizedWorkload) []Workload {
	rows := make([]Workload, len(workloads))
	for i, w := range workloads {
		rows[i] = w.row
	}
	return rows
}
