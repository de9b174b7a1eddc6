// Made-up kernels for the tests of create_harness.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "tile.cuh"

namespace ops {
namespace {

// Its shared memory tells its instantiations apart.
template <class T, int Width, bool Centred = false>
__global__ void norm(const T* __restrict__ x, const T* weight, T* y, int rows, float epsilon) {
  __shared__ float squares[Width];
  if (blockIdx.x >= rows) return;
  const float value = x[blockIdx.x * Width + threadIdx.x];
  squares[threadIdx.x] = value * value;
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < Width; i++) sum += squares[i];
  y[blockIdx.x * Width + threadIdx.x] = value * rsqrtf(sum / Width + epsilon) * float(weight[threadIdx.x]);
}

}  // namespace
}  // namespace ops

namespace ops {

// Keeps more values alive than its bounds leave registers for.
extern "C" __global__ void __launch_bounds__(1024, 2) spills(float* data, int rounds) {
  float live[TILE];
#pragma unroll
  for (int i = 0; i < TILE; i++) live[i] = data[i * 1024 + threadIdx.x];
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < TILE; i++) live[i] = live[i] * live[(i + 7) % TILE] + 1;
  }
#pragma unroll
  for (int i = 0; i < TILE; i++) data[i * 1024 + threadIdx.x] = live[i];
}

}  // namespace ops

enum class Order { ascending, descending };

// Takes one parameter of each kind that a harness can fill.
static __global__ void every_kind(const float4* noise, const int* picks, const long long* counting, const int* offsets, const short* stored,
                                  const __half* ones, const __nv_fp8_e4m3* tiny, bool* flags, const void* nothing,
                                  unsigned long long large, double lowest, __half scale, Order order, bool on) {}

// Neither of these is a kernel.
__device__ void pause_briefly() { __nanosleep(1); }
void launch_spills() { ops::spills<<<1, 1024>>>(nullptr, 0); }

// The harness has to set this aside, and to tell its own instantiation from this one.
int main() { ops::norm<__nv_bfloat16, 32><<<1, 32>>>(nullptr, nullptr, nullptr, 0, 0); }
