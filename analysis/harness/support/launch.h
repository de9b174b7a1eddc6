// One launch of a kernel, whose arguments the compiler checks against its parameters.
#pragma once

#include <cmath>
#include <cstdio>
#include <tuple>
#include <utility>

#include "buffers.h"

// Never launched. Its name in the compiler's report tells which instantiation the harness uses.
template <auto Kernel>
__global__ void gpudiag_marker() {}

namespace gpudiag {

// Stands for the parameters past the last, so that a wrong count gives one error.
struct NoParameter {};

// long and long long are one type to a GPU.
template <class Left, class Right>
constexpr bool same_integer() {
  if constexpr (std::is_integral_v<Left> && std::is_integral_v<Right>) {
    return sizeof(Left) == sizeof(Right) && std::is_signed_v<Left> == std::is_signed_v<Right>;
  } else {
    return false;
  }
}

// An Element of void asks for any pointer.
template <class Parameter, class Element>
constexpr bool takes_buffer() {
  using Target = std::remove_cv_t<std::remove_pointer_t<Parameter>>;
  constexpr bool is_untyped = std::is_void_v<Target> || std::is_void_v<Element>;
  constexpr bool is_same_type = std::is_same_v<Target, Element> || same_integer<Target, Element>();
  constexpr bool fits = std::is_pointer_v<Parameter> && (is_untyped || is_same_type);
  return fits || std::is_same_v<Parameter, NoParameter>;
}

template <class Parameter>
constexpr bool takes_real() {
  constexpr bool converts = std::is_constructible_v<Parameter, float> && std::is_constructible_v<float, Parameter>;
  constexpr bool is_float_class = std::is_class_v<Parameter> && converts;  // such as __half
  return std::is_floating_point_v<Parameter> || is_float_class || std::is_same_v<Parameter, NoParameter>;
}

template <class Parameter, class Integer>
constexpr bool takes_integer([[maybe_unused]] Integer value) {
  if constexpr (std::is_enum_v<Parameter>) {
    return takes_integer<std::underlying_type_t<Parameter>>(value);
  } else if constexpr (std::is_integral_v<Parameter>) {
    const auto held = static_cast<Parameter>(value);
    const bool keeps_bits = static_cast<Integer>(held) == value;
    const bool keeps_sign = (held > Parameter{}) == (value > Integer{});
    return keeps_bits && keeps_sign;
  } else {
    return std::is_same_v<Parameter, NoParameter>;
  }
}

template <class Kernel>
class Launch;

template <class... Parameters>
class Launch<void (*)(Parameters...)> {
 public:
  static constexpr std::size_t parameter_count = sizeof...(Parameters);
  template <std::size_t Index>
  using Parameter = std::tuple_element_t<(std::min)(Index, parameter_count), std::tuple<Parameters..., NoParameter>>;

  explicit Launch(void (*kernel)(Parameters...)) : kernel_(reinterpret_cast<const void*>(kernel)) {}

  // The two setters ignore a parameter that does not fit, which the caller's static_assert reports.
  template <std::size_t Index>
  void set_buffer([[maybe_unused]] const Buffer& buffer) {
    if constexpr (std::is_pointer_v<Parameter<Index>>) {
      std::get<Index>(values_) = reinterpret_cast<Parameter<Index>>(buffer.device);
      if (!std::is_const_v<std::remove_pointer_t<Parameter<Index>>>) {
        writable_.push_back(buffer);
      }
    }
  }

  template <std::size_t Index, class Number>
  void set_scalar([[maybe_unused]] Number value) {
    using Wanted = Parameter<Index>;
    constexpr bool is_number = takes_real<Wanted>() || takes_integer<Wanted>(0);
    if constexpr (Index < parameter_count && is_number) {
      std::get<Index>(values_) = converted<Wanted>(value);
    }
  }

  // There is no warm-up: ncu replays the launch itself, and restores the buffers between its passes.
  void run_once(dim3 grid, dim3 block, int shared_bytes) {
    if (shared_bytes > 0) {  // past 48 KiB, a kernel has to opt in
      check(cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
            "asking for dynamic shared memory");
    }
    const auto addresses_of = [](auto&... value) { return std::vector<void*>{static_cast<void*>(&value)...}; };
    std::vector<void*> arguments = std::apply(addresses_of, values_);
    check(cudaLaunchKernel(kernel_, grid, block, arguments.data(), shared_bytes, nullptr), "launching the kernel");
    check(cudaDeviceSynchronize(), "running the kernel");
    std::puts("the kernel ran");
    for (const Buffer& buffer : writable_) {
      const unsigned long long checksum = buffer.checksum();
      std::printf("checksum of %s: %016llx\n", buffer.name.c_str(), checksum);
    }
  }

 private:
  const void* kernel_;
  std::tuple<Parameters...> values_{};
  std::vector<Buffer> writable_;
};

inline int report(const std::exception& error) {
  std::fprintf(stderr, "harness: %s\n", error.what());
  return 1;
}

}  // namespace gpudiag
