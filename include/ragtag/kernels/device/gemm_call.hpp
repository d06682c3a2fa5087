// A row-major product in the column-major terms of BLAS.
#pragma once

#include <limits>

#include "ragtag/kernels/backend/arguments.hpp"

namespace RAGTAG_NAMESPACE::detail {

enum class GemmOperands : std::uint8_t {
  plain,
  may_be_rounded,  // floats in mixed precision, which are not worth a launch to round them
  bfloat16,        // the strides then count those
};

/// C = op(A) op(B) + beta C, `count` times, with BLAS's names.
template <class T>
struct GemmCall {
  bool transpose_a, transpose_b;
  int m, n, k;
  const T* a;
  int lda;
  const T* b;
  int ldb;
  T beta;
  T* c;
  int ldc;
  int count;
  Int a_step, b_step, c_step;
  GemmOperands operands;
};

/// The matrices of several calls, one entry for each of their products, in device memory.
template <class T>
struct GemmPointers {
  const T* const* a;
  const T* const* b;
  T* const* c;
};

/// To BLAS a row-major matrix is its transpose, and c' = b' a': the factors change places, and nothing moves.
template <class E>
GemmCall<Scalar<E>> column_major(const Product<E>& product) {
  const auto narrow = [](Int value) {
    if (value > std::numeric_limits<int>::max())
      fail<ShapeError>("a matrix with a side of ", value, " is too large for cuBLAS");
    return static_cast<int>(value);
  };
  const Int per_value = product.a.is_rounded ? 2 : 1;  // both factors are rounded, or neither
  const GemmOperands of_floats = product.rounding != nullptr ? GemmOperands::may_be_rounded : GemmOperands::plain;
  return GemmCall<Scalar<E>>{.transpose_a = product.b.transposed,
                             .transpose_b = product.a.transposed,
                             .m = narrow(product.columns),
                             .n = narrow(product.rows),
                             .k = narrow(product.depth),
                             .a = product.b.data.address(),
                             .lda = narrow(per_value * product.b.stride),
                             .b = product.a.data.address(),
                             .ldb = narrow(per_value * product.a.stride),
                             .beta = static_cast<Scalar<E>>(product.accumulate ? 1 : 0),
                             .c = product.c.address(),
                             .ldc = narrow(product.c_stride),
                             .count = narrow(product.count),
                             .a_step = product.b_step,
                             .b_step = product.a_step,
                             .c_step = product.c_step,
                             .operands = product.a.is_rounded ? GemmOperands::bfloat16 : of_floats};
}

}  // namespace RAGTAG_NAMESPACE::detail
