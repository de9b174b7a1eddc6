package kineto

import (
	"bytes"
	"cmp"

	"gpudiag/analysis/internal/encoding/jsonscan"
	"gpudiag/analysis/internal/trace/tracedata"
)

// directions are the second word of a copy's name. A stands for an array, which lies on the device.
var directions = map[string]tracedata.Direction{
	"HtoD": tracedata.HostToDevice,
	"HtoA": tracedata.HostToDevice,
	"DtoH": tracedata.DeviceToHost,
	"AtoH": tracedata.DeviceToHost,
	"DtoD": tracedata.DeviceToDevice,
	"AtoA": tracedata.DeviceToDevice,
	"AtoD": tracedata.DeviceToDevice,
	"DtoA": tracedata.DeviceToDevice,
	"PtoP": tracedata.PeerToPeer,
}

// rocmCopies are the names under which some ROCm versions file copies, among the kernels.
var rocmCopies = map[string]tracedata.Direction{
	"CopyHostToDevice":             tracedata.HostToDevice,
	"CopyDeviceToHost":             tracedata.DeviceToHost,
	"CopyDeviceToDevice":           tracedata.DeviceToDevice,
	"MEMORY_COPY_HOST_TO_DEVICE":   tracedata.HostToDevice,
	"MEMORY_COPY_DEVICE_TO_HOST":   tracedata.DeviceToHost,
	"MEMORY_COPY_DEVICE_TO_DEVICE": tracedata.DeviceToDevice,
}

// describeCopy fills in a copy from its name, such as "Memcpy HtoD (Pageable -> Device)".
func describeCopy(work *tracedata.Work, name []byte) {
	direction, memories, _ := bytes.Cut(bytes.TrimPrefix(name, []byte("Memcpy ")), []byte(" "))
	work.Kind = tracedata.Copy
	work.Direction = cmp.Or(directions[string(direction)], rocmCopies[string(name)])
	if !work.CrossesBus() {
		return
	}
	switch {
	case bytes.Contains(memories, []byte("Pageable")):
		work.Memory = tracedata.Pageable
	case bytes.Contains(memories, []byte("Pinned")):
		work.Memory = tracedata.Pinned
	}
}

// rangeOf gives the name and the kind of a host event that is no CUDA call.
func rangeOf(from category, name []byte) ([]byte, tracedata.RangeKind) {
	switch {
	case from == annotationCategory:
		return name, tracedata.Annotation
	case from == functionCategory:
		return functionName(name), tracedata.Function
	case bytes.IndexByte(name, '#') >= 0:
		// Before annotations had a category, PyTorch filed its own as operators: ProfilerStep#5, Optimizer.step#SGD.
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

// unescapedName remembers its results, since a writer that escapes each < does so in most kernels' names.
func (r *reader) unescapedName(e *event) []byte {
	if bytes.IndexByte(e.name, '\\') < 0 {
		return e.name
	}
	plain, known := r.unescapedNames[string(e.name)]
	if !known {
		plain = jsonscan.Unescape(e.name)
		if r.Reserve(len(e.name) + len(plain)) {
			r.unescapedNames[string(e.name)] = plain
		}
	}
	return append(e.name[:0], plain...)
}

// callName is tracedata.CallName, worked out once for each name.
func (r *reader) callName(written tracedata.NameID) tracedata.NameID {
	name, known := r.callNames[written]
	if !known {
		name = r.Name([]byte(tracedata.CallName(r.Names[written])))
		r.callNames[written] = name
	}
	return name
}
