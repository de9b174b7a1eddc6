#pragma once
#include <cuda_fp16.h>

__device__ __forceinline__ float widen(const __half* values, int i) {
  return __half2float(values[i]);
}
