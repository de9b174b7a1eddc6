package workload

import (
	"cmp"
	"slices"
	"strconv"

	"gpudiag/analysis/internal/cuda/cudatype"
)

// Buffers of these sizes stay on the stack, and are enough for nearly every workload.
const (
	usualRank        = 8
	usualFilterBytes = 256
)

// A sizedWorkload is a workload with its row in the answer, and its size.
type sizedWorkload struct {
	*workload
	row Workload
	// bytes is the size of its tensors, counting one byte for each element of an unknown dtype.
	bytes int64
	// hasSize is false if it leaves out an axis, or is larger than any memory.
	hasSize bool
	// position is its place in the files, which breaks ties. A stable sort would be slower.
	position int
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
	shape := make([]int64, 0, usualRank)
	for _, tensor := range s.tensors {
		shape, ok = s.definition.appendShape(shape[:0], w, tensor.spec)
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
	text := make([]byte, 0, usualFilterBytes)
	for _, name := range s.variableAxes {
		size, ok := s.definition.size(w, name)
		if !ok {
			continue
		}
		if len(text) > 0 {
			text = append(text, ',')
		}
		text = append(text, name...)
		text = append(text, '=')
		text = strconv.AppendInt(text, size, 10)
	}
	return string(text)
}

// sortBySize returns the workloads that have a size, smallest first, and the others in their order.
func (s sizer) sortBySize(workloads []*workload) (sized, unsized []*sizedWorkload) {
	for i, w := range workloads {
		measured := s.measure(w)
		measured.position = i
		if measured.hasSize {
			sized = append(sized, &measured)
		} else {
			unsized = append(unsized, &measured)
		}
	}
	slices.SortFunc(sized, func(a, b *sizedWorkload) int {
		return cmp.Or(cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.position, b.position))
	})
	return sized, unsized
}

func rowsOf(workloads []*sizedWorkload) []Workload {
	rows := make([]Workload, len(workloads))
	for i, w := range workloads {
		rows[i] = w.row
	}
	return rows
}
