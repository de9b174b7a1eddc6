package kineto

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

// The legacy autograd profiler has no categories, and puts these names in place of a process id.
var (
	legacyCPU = parseID([]byte("CPU functions"))
	legacyGPU = parseID([]byte("CUDA functions"))
)

// correctedCategory mends what the legacy profiler leaves out, and what some ROCm versions file as kernels.
func correctedCategory(e *event) category {
	switch {
	case e.pid == legacyCPU:
		return oldOperatorCategory
	case e.pid == legacyGPU:
		return ignoredCategory
	case e.category != kernelCategory:
		return e.category
	case e.hasRegisters: // a user's kernel, whatever its name
		return kernelCategory
	}
	if _, isCopy := rocmCopies[string(e.name)]; isCopy {
		return copyCategory
	}
	switch string(e.name) {
	case "FillBuffer":
		return memsetCategory
	case "Marker": // a wait in the queue
		return ignoredCategory
	}
	return kernelCategory
}
