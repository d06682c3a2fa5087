// `rt::MixedPrecision`: the scope in which products round their operands to bfloat16.
#pragma once

#include "ragtag/kernels/cpu/bfloat16/multiply.hpp"

namespace RAGTAG_NAMESPACE {

/// While it lives, this thread's linear layers, convolutions, recurrences and attention on `float` round their operands
/// to bfloat16, and sum in float. So do their backward passes, whenever those run. All else stays float, the tensors
/// too. Where the processor would not gain by it, the scope changes nothing. PyTorch's `autocast`.
class MixedPrecision {
 public:
  /// With `false`, products are in float, even inside another such scope. As a template, it compiles its kernels only
  /// in the programs that use it.
  template <class T = float>
  explicit MixedPrecision(bool enabled = true) : scope_(enabled ? detail::bfloat16_kernels<T>() : nullptr) {}

  /// Whether such a scope gives bfloat16 here: on AMD's processors with AVX-512 BF16, and on Arm's with BF16.
  static bool available() { return detail::has_bfloat16(); }

  /// Whether this thread's products are in bfloat16 now.
  static bool active() { return detail::PrecisionScope::current() != nullptr; }

 private:
  detail::PrecisionScope scope_;
};

}  // namespace RAGTAG_NAMESPACE
