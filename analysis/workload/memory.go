package workload

import (
	"unsafe"

	"gpudiag/internal/loader"
)

// Approximate sizes on the heap.
const (
	pointerBytes      = 8
	stringHeaderBytes = 16
	// A map has a header, and slots in groups of eight. It doubles before it is full.
	mapHeaderBytes = 48
	mapGroupSlots  = 8
	// unreadableFileBytes covers a name, and an error with a path in it.
	unreadableFileBytes = 400
)

// MemoryBytes estimates all that the dataset keeps alive.
func (d *dataset) MemoryBytes() int64 {
	total := len(d.root) + len(d.unreadable)*unreadableFileBytes + mapBytes(d.workloads)
	for _, def := range d.definitions {
		total += pointerBytes + def.memoryBytes()
	}
	for _, workloads := range d.workloads {
		total += cap(workloads) * pointerBytes
		for _, w := range workloads {
			total += w.memoryBytes()
		}
	}
	return int64(total)
}

func (d *definition) memoryBytes() int {
	total := int(unsafe.Sizeof(*d)) + len(d.Name) + len(d.OpType) + len(d.Description) + len(d.path)
	total += stringsBytes(d.Constraints)
	total += membersBytes(d.Axes) + membersBytes(d.Inputs) + membersBytes(d.Outputs)
	for _, tensor := range d.tensors() {
		total += len(tensor.value.Dtype) + stringsBytes(tensor.value.Shape)
	}
	return total
}

func (w *workload) memoryBytes() int {
	total := int(unsafe.Sizeof(*w)) + len(w.UUID) + mapBytes(w.Axes) + mapBytes(w.Inputs)
	total += len(w.Axes) * int(unsafe.Sizeof(axisSize(0)))
	for _, source := range w.Inputs {
		total += len(source.Type) + cap(source.Value) + len(source.Path) + len(source.TensorKey)
	}
	return total
}

// mapBytes counts a map's slots and keys, and not what its values point to.
func mapBytes[Value any](entries map[string]Value) int {
	if len(entries) == 0 {
		return mapHeaderBytes
	}
	slots := mapGroupSlots
	for slots < len(entries) {
		slots *= 2
	}
	total := mapHeaderBytes + slots*int(unsafe.Sizeof(member[Value]{}))
	for key := range entries {
		total += len(key)
	}
	return total
}

func membersBytes[Value any](object members[Value]) int {
	total := int(loader.SliceBytes(object))
	for _, entry := range object {
		total += len(entry.name)
	}
	return total
}

func stringsBytes(texts []string) int {
	total := cap(texts) * stringHeaderBytes
	for _, text := range texts {
		total += len(text)
	}
	return total
}
