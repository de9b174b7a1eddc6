// Launches one empty kernel, for ncu to read a counter from.

__global__ void gpudiag_probe() {}

int main() {
  gpudiag_probe<<<1, 32>>>();
  return cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess;
}
