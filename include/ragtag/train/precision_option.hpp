// The trainer's option for mixed precision.
#pragma once

#include <concepts>

#include "ragtag/core/function_ref.hpp"
#include "ragtag/ops/products/mixed_precision.hpp"

namespace RAGTAG_NAMESPACE {

/// A `bool` that stands for an `rt::MixedPrecision` scope. Only a program that sets it compiles the bfloat16 kernels.
class PrecisionOption {
 public:
  /// Not set: the precision stays that of the scope around the call.
  PrecisionOption() = default;

  /// True for mixed precision, and false for float32.
  template <std::same_as<bool> Flag>
  PrecisionOption(Flag mixed) : mixed_(mixed), call_in_scope_(&call_in_scope<Flag>) {}

  /// Whether it was set to true.
  explicit operator bool() const { return mixed_; }

  /// Calls `f()` at this precision.
  void apply(const auto& f) const {
    if (call_in_scope_ != nullptr) call_in_scope_(mixed_, f);
    else f();
  }

 private:
  template <class Flag>
  static void call_in_scope(Flag mixed, detail::FunctionRef<> f) {
    const MixedPrecision scope{mixed};
    f();
  }

  bool mixed_ = false;
  void (*call_in_scope_)(bool, detail::FunctionRef<>) = nullptr;
};

}  // namespace RAGTAG_NAMESPACE
