package kineto

import (
	"bytes"
	"cmp"

	"gpudiag/analysis/internal/trace/tracedata"
)

// directions are the second word of a copy's name. A stands for an array, which lies on the device.
var directions = map[string]tracedata.Direction{
	"HtoD": tracedata.HostToDevice, "HtoA": tracedata.HostToDevice, "DtoH": tracedata.DeviceToHost, "AtoH": tracedata.DeviceToHost,
	"DtoD": tracedata.DeviceToDevice, "AtoA": tracedata.DeviceToDevice, "AtoD": tracedata.DeviceToDevice, "DtoA": tracedata.DeviceToDevice,
	"PtoP": tracedata.PeerToPeer,
}

// rocmCopies are the names under which some ROCm versions file copies, among the kernels.
var rocmCopies = map[string]tracedata.Direction{
	"CopyHostToDevice": tracedata.HostToDevice, "MEMORY_COPY_HOST_TO_DEVICE": tracedata.HostToDevice,
	"CopyDeviceToHost": tracedata.DeviceToHost, "MEMORY_COPY_DEVICE_TO_HOST": tracedata.DeviceToHost,
	"CopyDeviceToDevice": tracedata.DeviceToDevice, "MEMORY_COPY_DEVICE_TO_DEVICE": tracedata.DeviceToDevice,
}

// trueCategory sorts out what those versions file as kernels. A user's kernel of such a name has registers in its args.
func trueCategory(e *event) category {
	if e.category != kernelCategory || e.hasRegisters {
		return e.category
	}
	switch _, copies := rocmCopies[string(e.name)]; {
	case copies:
		return copyCategory
	case string(e.name) == "FillBuffer":
		return memsetCategory
	case string(e.name) == "Marker": // a wait in the queue
		return ignoredCategory
	}
	return kernelCategory
}

// workOf reads what a copy is from its name, such as "Memcpy HtoD (Pageable -> Device)".
func (r *reader) workOf(e *event, span tracedata.Span, name []byte) tracedata.Work {
	work := tracedata.Work{Span: span, Bytes: e.bytes, Stream: uint32(e.stream), Correlation: uint32(e.correlation)}
	switch e.category {
	case kernelCategory:
		work.Name = r.Name(name)
	case memsetCategory:
		work.Kind = tracedata.Memset
	default:
		direction, memories, _ := bytes.Cut(bytes.TrimPrefix(name, []byte("Memcpy ")), []byte(" "))
		work.Kind = tracedata.Copy
		work.Direction = cmp.Or(directions[string(direction)], rocmCopies[string(name)])
		switch {
		case !work.CrossesBus():
		case bytes.Contains(memories, []byte("Pageable")):
			work.Memory = tracedata.Pageable
		case bytes.Contains(memories, []byte("Pinned")):
			work.Memory = tracedata.Pinned
		}
	}
	return work
}

func rangeOf(from category, name []byte) ([]byte, tracedata.RangeKind) {
	switch {
	case from == annotationCategory:
		return name, tracedata.Annotation
	case from == functionCategory:
		return functionName(name), tracedata.Function
	case bytes.IndexByte(name, '#') >= 0:
		// Before annotations had a category, PyTorch's own stood among the operators: ProfilerStep#5, Optimizer.step#SGD.step.
		return name, tracedata.Annotation
	}
	return name, tracedata.Operator
}

// functionName drops the folders of "/home/me/train.py(12): main", and the address that ends a built-in method's name.
func functionName(name []byte) []byte {
	if address := bytes.Index(name, []byte(" at 0x")); address >= 0 {
		return append(name[:address], '>')
	}
	return name[bytes.LastIndexAny(name, `/\`)+1:]
}
