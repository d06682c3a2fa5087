// Products in mixed precision: factors are rounded to bfloat16, and sums are floats.
//
// Layout: two bfloat16s that are neighbours along the depth take the place of one float, as a pair. A rounded matrix
// thus has the layout of a float one of half the depth, and the same code blocks, transposes and gathers both. Only the
// micro-kernel's instruction differs. An odd depth ends with a zero.
//
// Ops reach all this through the table alone, so a program that opens no `rt::MixedPrecision` compiles none of it.
#pragma once

#include "ragtag/core/scoped.hpp"
#include "ragtag/kernels/cpu/product/table.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The pairs that hold so many values.
RAGTAG_FORMULA constexpr Int pairs_for(Int count) { return ceil_div(count, 2); }

/// `T` is float. Columns are counted in values, and strides in floats or pairs.
template <class T>
struct Bfloat16Kernels {
  MicroKernels<T> tiles;
  const ProductKernels<T>* floats;  // of the same set

  /// Floats to rounded rows, whose pairs are neighbours in a row; and back.
  void (*round_rows)(MatrixView<const T> from, Int rows, Int columns, MatrixView<T> to);
  void (*widen_rows)(MatrixView<const T> from, Int rows, Int columns, MatrixView<T> to);
  /// Rounded rows to half as many, whose pairs are neighbours in a column. Zeros pad them to `padded` columns, a
  /// multiple of the vector width.
  void (*pair_rows)(MatrixView<const T> from, Int rows, Int columns, Int padded, MatrixView<T> to);

  /// These use all threads. `rounded` and `widened` convert all of a storage, which holds a matrix.
  Memory<T> (*rounded)(const Bfloat16Kernels&, const Storage& floats, Int rows, Int columns);
  Memory<T> (*widened)(const Bfloat16Kernels&, const Storage& pairs, Int rows, Int columns);
  void (*pack)(const Bfloat16Kernels&, const Factor<T>& b, Int depth, Int columns, T* to);
  void (*multiply)(const Product<T>&, RegionKernel<T> epilogue);
};

/// Holds the CPU's kernels, or null for float32.
using PrecisionScope = Scoped<const Bfloat16Kernels<float>, ScopeKind::precision>;

/// What the scope holds if this processor has no such kernels. A GPU may still have its own.
inline constexpr Bfloat16Kernels<float> only_on_devices{};

/// This thread's choice. An op asks once, and hands the answer to its tasks and to its backward pass.
template <class E>
Rounding<E> current_rounding() {
  if constexpr (!std::is_same_v<Scalar<E>, float>) {
    return nullptr;
  } else {
    const Bfloat16Kernels<float>* const chosen = PrecisionScope::current();
    if constexpr (HostElement<E>) return chosen != nullptr && chosen->multiply != nullptr ? chosen : nullptr;
    else return chosen != nullptr ? Bfloat16Kernels<E>::of_device() : nullptr;
  }
}

}  // namespace RAGTAG_NAMESPACE::detail
