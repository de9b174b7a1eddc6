// A mock of the CUDA runtime, linked in its place so that a harness's main path runs without a GPU. It runs no kernel.
//   MOCK_ARGUMENTS  a character for each parameter: p for a pointer, or else its size in bytes
//   MOCK_FOLDER     where argument_<index> gets the bytes of the buffer or the scalar
//   MOCK_FAIL       the name of a call that fails
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace {

std::string setting(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }
cudaError_t result_of(const char* call) { return setting("MOCK_FAIL") == call ? cudaErrorUnknown : cudaSuccess; }

// Kernels are registered before main, so this cannot be a plain global.
std::map<const void*, std::string>& kernels() {
  static std::map<const void*, std::string> names;
  return names;
}

std::map<const char*, std::vector<char>> allocations;
int allowed_shared_bytes = 48 << 10;

bool on_device(const void* pointer, size_t bytes) {
  const auto* start = static_cast<const char*>(pointer);
  for (const auto& [base, memory] : allocations) {
    if (start >= base && start + bytes <= base + memory.size()) return true;
  }
  return false;
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  std::vector<char> memory(bytes, '\xAA');  // so that what is not written shows
  char* base = memory.data();
  allocations[base] = std::move(memory);
  *pointer = base;
  return result_of(__func__);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  if (!on_device(kind == cudaMemcpyHostToDevice ? to : from, bytes)) return cudaErrorInvalidValue;
  std::memcpy(to, from, bytes);
  return result_of(__func__);
}

cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) allowed_shared_bytes = value;
  return result_of(__func__);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes, cudaStream_t) {
  if (!kernels().count(kernel) || shared_bytes > size_t(allowed_shared_bytes)) return cudaErrorInvalidValue;
  std::printf("launch of %s grid %u,%u,%u block %u,%u,%u shared %zu\n", kernels()[kernel].c_str(), grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes);
  const std::string kinds = setting("MOCK_ARGUMENTS");
  for (size_t i = 0; i < kinds.size(); i++) {
    std::ofstream file(setting("MOCK_FOLDER") + "/argument_" + std::to_string(i), std::ios::binary);
    if (kinds[i] != 'p') {
      file.write(static_cast<char*>(arguments[i]), kinds[i] - '0');
    } else {
      const std::vector<char>& memory = allocations.at(*static_cast<const char**>(arguments[i]));
      file.write(memory.data(), memory.size());
    }
  }
  return result_of(__func__);
}

cudaError_t cudaDeviceSynchronize() { return result_of(__func__); }
const char* cudaGetErrorName(cudaError_t) { return "mockError"; }
const char* cudaGetErrorString(cudaError_t) { return "the mock refused"; }

// What nvcc's own generated code calls.
void __cudaRegisterFunction(void**, const char* host, char*, const char* name) { kernels()[host] = name; }
void** __cudaRegisterFatBinary(void*) { return nullptr; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterVar() {}
void __cudaInitModule() {}
void __cudaPushCallConfiguration() { std::abort(); }
void __cudaPopCallConfiguration() { std::abort(); }
void __cudaGetKernel() { std::abort(); }
void __cudaLaunchKernel() { std::abort(); }
}
