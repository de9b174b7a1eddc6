// Launches one empty kernel, for ncu to read a counter from.

__global__ void gpudiag_probe() {}

int main() {
  gpudiag_probe<<<1, 32>>>();
  if (cudaGetLastError() != cudaSuccess) return 1;
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  return 0;
}
