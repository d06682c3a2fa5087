// For looking inside a network expression.
#pragma once

#include "ragtag/module/module.hpp"
#include "ragtag/tensor/inspect.hpp"

namespace RAGTAG_NAMESPACE {

/// A stage that passes its input on, and prints it to standard error: `a | rt::Print{"after a"} | b`.
struct Print {
  static constexpr bool keeps_dims = true;
  static constexpr bool frame_wise = true;

  std::string title;  ///< printed in front of the tensor
  RAGTAG_MODULE(title);

  /// Prints `x`, and returns it.
  template <AnyTensor X>
  PlainTensor<X> operator()(const X& x) const {
    std::fprintf(stderr, "%s%s%s\n", title.c_str(), title.empty() ? "" : ": ", to_string(x).c_str());
    return x;
  }
};

}  // namespace RAGTAG_NAMESPACE
