// Prints one tensor's bytes through the harness's loader: load_tensor PATH KEY DTYPE ELEMENT_BYTES DIMENSION...
#include <iostream>

#include "safetensors.h"

int main(int argc, char** argv) try {
  gpudiag::Shape shape;
  for (int i = 5; i < argc; i++) shape.push_back(std::stoull(argv[i]));
  const std::uint64_t element_bytes = std::stoull(argv[4]);
  std::ifstream file = gpudiag::open_tensor(argv[1], argv[2], argv[3], shape, element_bytes);
  std::string bytes(gpudiag::element_count(shape) * element_bytes, '\0');
  if (!file.read(&bytes[0], bytes.size())) return 2;  // the loader promised that they are there
  std::cout << bytes;
} catch (const std::runtime_error& error) {
  std::cout << error.what();
  return 1;
}
