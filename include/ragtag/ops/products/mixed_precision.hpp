// `rt::MixedPrecision`: the scope in which products round their operands to bfloat16.
#pragma once

#include "ragtag/kernels/cpu/bfloat16/multiply.hpp"

namespace RAGTAG_NAMESPACE {

/// While it lives, this thread's linear layers, convolutions, recurrences and attention on `float` or `rt::Cuda<float>`
/// round their operands to bfloat16, and sum in float. So do their backward passes, whenever those run. All else stays
/// float, the tensors too. Where the processor or the GPU would not gain by it, the scope changes nothing. PyTorch's
/// `autocast`.
class MixedPrecision {
 public:
  /// With `false`, products are in float, even inside another such scope. As a template, it compiles its kernels only
  /// in the programs that use it.
  template <class T = float>
  explicit MixedPrecision(bool enabled = true)
      : scope_(!enabled      ? nullptr
               : available() ? detail::bfloat16_kernels<T>()
                             : &detail::only_on_devices) {}

  /// Whether such a scope gives bfloat16 for the element type `E`: on AMD's processors with AVX-512 BF16, on Arm's with
  /// BF16, and on GPUs from Ampere on.
  template <class E = float>
  static bool available() {
    if constexpr (!std::is_same_v<detail::Scalar<E>, float>) return false;
    else if constexpr (detail::HostElement<E>) return detail::has_bfloat16();
    else return detail::Bfloat16Kernels<E>::of_device() != nullptr;
  }

  /// Whether this thread's products of `E` are in bfloat16 now.
  template <class E = float>
  static bool active() {
    return detail::current_rounding<E>() != nullptr;
  }

 private:
  detail::PrecisionScope scope_;
};

}  // namespace RAGTAG_NAMESPACE
