package kineto

import (
	"bytes"
	"slices"

	"gpudiag/analysis/internal/trace/tracedata"
)

type category uint8

const (
	foreignCategory category = iota
	// ignoredCategory repeats other events, or marks waits on the GPU's row. It is not work.
	ignoredCategory
	kernelCategory
	copyCategory
	memsetCategory
	callCategory
	operatorCategory
	oldOperatorCategory // operators and annotations alike
	annotationCategory
	functionCategory
	overheadCategory
	sessionCategory
)

func categoryOf(name []byte) category {
	switch string(name) {
	case "kernel", "Kernel":
		return kernelCategory
	case "gpu_memcpy", "Memcpy":
		return copyCategory
	case "gpu_memset", "Memset":
		return memsetCategory
	case "cuda_runtime", "cuda_driver", "Runtime", "runtime":
		return callCategory
	case "cpu_op":
		return operatorCategory
	case "Operator", "operator":
		return oldOperatorCategory
	case "user_annotation":
		return annotationCategory
	case "python_function":
		return functionCategory
	case "overhead":
		return overheadCategory
	case "Trace":
		return sessionCategory
	case "cuda_sync", "gpu_user_annotation":
		return ignoredCategory
	}
	return foreignCategory
}

var legacyCPU, legacyGPU = identity([]byte("CPU functions")), identity([]byte("CUDA functions"))

// An event holds the fields that we use. They come in any order.
type event struct {
	isSpan, hasStart, hasDuration, hasDevice, hasIndex, hasRegisters bool
	category                                                         category
	name                                                             []byte
	start, duration, pid, tid                                        int64
	device, stream, correlation, bytes, index                        int64
}

func (r *reader) readEvent() {
	e := &r.event
	*e = event{name: e.name[:0]}
	for more := r.enter('{', '}'); more; more = r.next('}') {
		switch string(r.key(r.keyBuffer[:])) {
		case "ph":
			e.isSpan = string(r.scalar()) == "X"
		case "cat":
			e.category = categoryOf(r.scalar())
		case "name":
			e.name = append(e.name[:0], r.scalar()...)
		case "pid":
			e.pid = identity(r.scalar())
		case "tid":
			e.tid = identity(r.scalar())
		case "ts":
			e.start, e.hasStart = nanoseconds(r.scalar())
		case "dur":
			e.duration, e.hasDuration = nanoseconds(r.scalar())
		case "args":
			r.readArguments(e)
		default:
			r.scalar()
		}
	}
	if e.hasIndex {
		r.numbering.add(e.index)
	}
	if !e.isSpan || r.err != nil {
		return
	}
	e.category = trueCategory(e)
	switch e.pid {
	case legacyCPU:
		e.category = oldOperatorCategory
		r.legacy = true
	case legacyGPU:
		e.category = ignoredCategory
	}
	r.foreign = r.foreign || e.category == foreignCategory
	r.recognised = r.recognised || e.category != foreignCategory
	switch {
	case e.category <= ignoredCategory:
	case !e.hasStart || !e.hasDuration:
		r.Skip()
	case e.start != 0:
		r.add(e)
	case len(r.atZero) == maxAtZero:
		r.Skip()
	case r.Reserve(len(e.name)):
		r.atZero = append(r.atZero, *e)
		r.atZero[len(r.atZero)-1].name = slices.Clone(e.name)
	}
}

// maxAtZero is far more events than can really begin in one instant.
const maxAtZero = 100_000

func (r *reader) readArguments(e *event) {
	for more := r.enter('{', '}'); more; more = r.next('}') {
		switch key, value := r.key(r.keyBuffer[:]), r.scalar(); string(key) {
		case "device":
			e.device, e.hasDevice = count(value)
		case "stream":
			e.stream = identity(value)
		case "correlation":
			e.correlation, _ = count(value)
		case "Ev Idx":
			e.index, e.hasIndex = count(value)
		case "registers per thread":
			e.hasRegisters = true
		case "bytes":
			e.bytes, _ = count(value)
		}
	}
}

// add puts all events into one process, since a GPU's events do not say whose they are and a file is one rank.
func (r *reader) add(e *event) {
	span := tracedata.Span{Start: e.start, End: e.start + e.duration}
	name := r.plainName(e)
	switch e.category {
	case kernelCategory, copyCategory, memsetCategory:
		if !e.hasDevice {
			e.device = max(e.pid, 0)
		}
		r.AddWork(r.Device(int(e.device)), 0, r.workOf(e, span, name))
	case callCategory:
		r.AddCall(r.Thread(0, e.tid), span, r.callName(r.Name(name)), uint32(e.correlation))
	case overheadCategory:
		r.AddOverhead(nil, span, string(name))
	case sessionCategory:
		r.Admit(span)
	default:
		name, kind := rangeOf(e.category, name)
		r.AddRange(r.Thread(0, e.tid), span, r.Name(name), kind)
	}
}

// plainName undoes the escapes in an event's name. A writer that escapes each < does so for most kernels, so names are remembered.
func (r *reader) plainName(e *event) []byte {
	if bytes.IndexByte(e.name, '\\') < 0 {
		return e.name
	}
	plain, known := r.plainNames[string(e.name)]
	if !known {
		plain = string(unescaped(e.name))
		if r.Reserve(len(e.name) + len(plain)) {
			r.plainNames[string(e.name)] = plain
		}
	}
	return append(e.name[:0], plain...)
}

func (r *reader) callName(written tracedata.NameID) tracedata.NameID {
	name, known := r.callNames[written]
	if !known {
		name = r.Name([]byte(tracedata.CallName(r.Names[written])))
		r.callNames[written] = name
	}
	return name
}
