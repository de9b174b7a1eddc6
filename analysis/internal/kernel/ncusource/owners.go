package ncusource

import (
	"cmp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cubin"
)

// An owner says whose a source file is, judged by its path. A lower one is nearer to the user.
type owner int

const (
	user owner = iota
	// library code, such as CUTLASS, can be the whole kernel, and is then the best there is to show.
	library
	// toolchain code only wraps instructions, so its lines say nothing.
	toolchain
)

// Each is a part of a path, in lower case and with forward slashes.
var (
	toolchainFolders = []string{
		// Host compilers
		"/usr/include/", "/usr/lib/gcc/", "/include/c++/", "/lib/clang/", "/microsoft visual studio/",
		// The CUDA Toolkit
		"/targets/x86_64-linux/", "/targets/sbsa-linux/", "/targets/aarch64-linux/", "/nvidia gpu computing toolkit/",
		"/usr/local/cuda", "/cuda/include/", "/include/crt/", "/include/cuda/", "/cooperative_groups/",
		"/site-packages/nvidia/", "/dist-packages/nvidia/",
		// Other languages
		"/triton/language/", "/numba/cuda/", "/cupy/_core/include/",
		"/.julia/packages/cuda/", "/.julia/packages/llvm/", "/share/julia/",
	}
	libraryFolders = []string{
		"/site-packages/", "/dist-packages/", "/.julia/packages/", "/.cargo/registry/",
		"/third_party/", "/thirdparty/", "/3rdparty/", "/third-party/", "/external/", "/_deps/",
		"/include/cutlass/", "/include/cute/", "/cub/", "/thrust/", "/torch/include/", "/eigen/src/", "/opt/nvidia/",
	}
	// toolchainFiles start the names of the CUDA headers that hold inlined code.
	// The toolkit can be anywhere, and NVRTC gives them no folder.
	toolchainFiles = []string{
		"cuda_fp16.", "cuda_bf16.", "cuda_fp8.", "cuda_fp6.", "cuda_fp4.",
		"cuda_pipeline", "cuda_awbarrier", "cooperative_groups.", "mma.h", "curand_",
		"sm_20_", "sm_30_", "sm_32_", "sm_35_", "sm_60_", "sm_61_", "sm_70_", "sm_80_", "sm_90_", "sm_100_",
		"device_atomic_functions.", "device_functions.h", "device_double_functions.", "math_functions.hpp",
		"vector_functions.", "texture_indirect_", "surface_indirect_", "__nv_", "__clang_cuda",
	}
)

func ownerOf(path string) owner {
	path = strings.ToLower(withSlashes(path))
	name := phrase.PathEnd(path, 1)
	isInFolder := func(folder string) bool { return strings.Contains(path, folder) }
	isNamed := func(start string) bool { return strings.HasPrefix(name, start) }
	switch {
	case slices.ContainsFunc(toolchainFolders, isInFolder), slices.ContainsFunc(toolchainFiles, isNamed):
		return toolchain
	case strings.HasPrefix(path, "./") && strings.HasSuffix(path, ".jl"): // Julia's own files have no folder
		return toolchain
	case slices.ContainsFunc(libraryFolders, isInFolder):
		return library
	}
	return user
}

// userFrame returns the innermost frame among those nearest to the user. The chain is not empty.
func (m *module) userFrame(chain []cubin.Frame) cubin.Frame {
	return slices.MinFunc(chain, func(a, b cubin.Frame) int {
		return cmp.Compare(m.fileOf(a.Path).owner, m.fileOf(b.Path).owner)
	})
}
