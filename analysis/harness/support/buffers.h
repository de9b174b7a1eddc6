// Device buffers and their contents. They are filled on the host, so that a profile holds no kernel but yours.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <memory>
#include <type_traits>

#include "safetensors.h"

namespace gpudiag {

inline void check(cudaError_t status, const std::string& doing) {
  if (status != cudaSuccess) throw std::runtime_error(doing + ": " + cudaGetErrorName(status) + ": " + cudaGetErrorString(status));
}

// Copies go in pieces, so that a buffer may be larger than the host's memory.
constexpr std::uint64_t piece_bytes = 16 << 20;

constexpr std::uint64_t empty_hash = 0xCBF29CE484222325;

// FNV-1a.
inline std::uint64_t hashed(std::uint64_t hash, const char* bytes, std::uint64_t count) {
  for (std::uint64_t i = 0; i < count; i++) hash = (hash ^ static_cast<unsigned char>(bytes[i])) * 0x100000001B3;
  return hash;
}

// A buffer lives until the program ends.
struct Buffer {
  std::string name;
  char* device = nullptr;
  std::uint64_t bytes = 0;

  std::uint64_t checksum() const {
    std::vector<char> piece((std::min)(bytes, piece_bytes));
    std::uint64_t hash = empty_hash;
    for (std::uint64_t at = 0; at < bytes; at += piece_bytes) {
      const std::uint64_t count = (std::min)(bytes - at, piece_bytes);
      check(cudaMemcpy(piece.data(), device + at, count, cudaMemcpyDeviceToHost), "reading " + name);
      hash = hashed(hash, piece.data(), count);
    }
    return hash;
  }
};

// fill(elements, count) is called for each piece in turn.
template <class Element, class Fill> Buffer upload(const std::string& name, const Shape& shape, Fill fill) {
  const std::uint64_t bytes = element_count(shape) * sizeof(Element);
  void* device = nullptr;
  check(cudaMalloc(&device, bytes ? bytes : 1), "allocating " + std::to_string(bytes) + " bytes for " + name);
  const Buffer buffer{name, static_cast<char*>(device), bytes};
  const auto piece = std::make_unique<Element[]>((std::min)(bytes, piece_bytes) / sizeof(Element));
  for (std::uint64_t at = 0; at < bytes; at += piece_bytes) {
    const std::uint64_t count = (std::min)(bytes - at, piece_bytes);
    fill(piece.get(), count / sizeof(Element));
    check(cudaMemcpy(buffer.device + at, piece.get(), count, cudaMemcpyHostToDevice), "writing " + name);
  }
  return buffer;
}

// The 16-bit and 8-bit floating types convert from float in every toolkit.
template <class Element, class Number> Element converted(Number value) {
  if constexpr (std::is_class_v<Element>) return Element(static_cast<float>(value));
  else return static_cast<Element>(value);
}

template <class Element, class Next> Buffer generated(const std::string& name, const Shape& shape, Next next) {
  return upload<Element>(name, shape, [&](Element* elements, std::uint64_t count) {
    for (std::uint64_t i = 0; i < count; i++) elements[i] = converted<Element>(next());
  });
}

template <class Element> Buffer zeros(const std::string& name, const Shape& shape) {
  return generated<Element>(name, shape, [] { return 0; });
}

template <class Element> Buffer iota(const std::string& name, const Shape& shape) {
  std::uint64_t index = 0;
  return generated<Element>(name, shape, [&] { return index++; });
}

template <class Element> Buffer listed(const std::string& name, const Shape& shape, const std::vector<double>& values) {
  std::size_t index = 0;
  return generated<Element>(name, shape, [&] { return values.at(index++); });
}

// Uniform from low to high. The generator is SplitMix64, since <random>'s distributions differ between libraries.
// Each name has a stream of its own, so that adding an argument leaves the others as they were.
template <class Element> Buffer uniform(const std::string& name, const Shape& shape, double low, double high, std::uint64_t seed) {
  std::uint64_t state = hashed(empty_hash, name.data(), name.size()) ^ seed;
  return generated<Element>(name, shape, [&] {
    std::uint64_t bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    bits ^= bits >> 31;
    if constexpr (std::is_integral_v<Element>) {
      const auto first = static_cast<std::int64_t>(low), last = static_cast<std::int64_t>(high);
      return first + static_cast<std::int64_t>(bits % static_cast<std::uint64_t>(last - first + 1));
    } else {
      const double share = static_cast<double>(bits >> 11) * 0x1p-53;
      return low == high ? low : low * (1 - share) + high * share;
    }
  });
}

inline std::string beside(const std::string& program, const std::string& name) {
  return program.substr(0, program.find_last_of("/\\") + 1) + name;
}

template <class Element> Buffer loaded(const std::string& name, const Shape& shape, const std::string& path, const std::string& key, const std::string& dtype) {
  std::ifstream file = open_tensor(path, key, dtype, shape, sizeof(Element));
  return upload<Element>(name, shape, [&](Element* elements, std::uint64_t count) {
    if (!file.read(reinterpret_cast<char*>(elements), static_cast<std::streamsize>(count * sizeof(Element)))) {
      throw std::runtime_error("reading " + name + " from " + path + " failed");
    }
  });
}

}  // namespace gpudiag
