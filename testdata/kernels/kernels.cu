// Kernels written for gpudiag's tests. They are compiled and never run.
#include "helpers.cuh"

__device__ __noinline__ float polish(float value) {
  return value * value + 3.0f;
}

extern "C" __global__ void mixed(const __half* in, float* out, int* bins, int stride) {
  __shared__ float tile[256];
  __shared__ int count;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = widen(in, i * stride);
  __syncthreads();
  float value = tile[(threadIdx.x * 32) % 256];
  value = value * 0.1 + 0.7;
  atomicAdd(&bins[i % 7], 1);
  int ticket = atomicAdd(&bins[stride + i], 2);
  ticket += atomicAdd(&count, i);
  out[ticket] = polish(value);
}

extern "C" __global__ void doubles(double* values, float* sums, int* anywhere) {
  double value = values[threadIdx.x] + values[32];
  values[threadIdx.x] = value > 1.5 ? value * value : fma(value, 0.3, values[33]);
  atomicAdd(&sums[threadIdx.x], 1.0f);
  sums[64] = atomicAdd(&sums[threadIdx.x + 32], 1.0f);
  sums[65] = atomicCAS(anywhere + threadIdx.x, 0, 1);
}
