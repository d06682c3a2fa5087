// The matrix product on a device: one library call, which adds the bias, then at most one kernel for the epilogue.
#pragma once

#include "ragtag/kernels/device/bfloat16.hpp"
#include "ragtag/kernels/device/gemm_call.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct NoEpilogue {
  template <class At>
  RAGTAG_FORMULA void operator()(const At&) const {}
};

/// Runs over the rows of all `count` results.
template <class E, class F>
struct BiasAndEpilogue {
  Out<E> c;
  Int rows, c_stride, c_step;
  bool clear;
  In<E> bias;
  F epilogue;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    Scalar<E>& value =
        c[(at.row < rows ? at.row * c_stride : at.row / rows * c_step + at.row % rows * c_stride) + at.column];
    if (clear) value = 0;
    if (bias) value += bias[at.column];
    epilogue(at);
  }
};

/// BLAS is not asked about matrices without entries: their strides may be 0, which it refuses.
template <class E>
bool has_terms(const Product<E>& product) {
  return product.count > 0 && product.rows > 0 && product.columns > 0 && product.depth > 0;
}

/// Rounds a factor with so many rows and columns, and returns what holds it. Weights keep that.
template <class E>
Memory<E> round_factor(Factor<E>& factor, Int rows, Int columns) {
  if (factor.is_rounded) return {};
  if (factor.transposed) std::swap(rows, columns);
  Memory<E> pairs = factor.weights != nullptr
                        ? Bfloat16Kernels<E>::rounded_storage(*factor.weights, rows, columns, true)
                        : Bfloat16Kernels<E>::rounded_copy(factor.data, factor.stride, rows, columns);
  factor = Factor<E>{
      .data = pairs.read(), .stride = pairs_for(columns), .transposed = factor.transposed, .is_rounded = true};
  return pairs;
}

/// Returns whether it has added the bias, which it tries only `with_bias`.
template <class E>
RAGTAG_NOINLINE bool run_gemm(Product<E> product, bool with_bias) {
  Memory<E> rounded_a;
  Memory<E> rounded_b;
  if constexpr (std::is_same_v<Scalar<E>, float>) {
    if (product.a.is_rounded || product.b.is_rounded) {
      rounded_a = round_factor(product.a, product.rows, product.depth);
      rounded_b = round_factor(product.b, product.depth, product.columns);
    }
  }
  ++Space<E>::counters().launches;
  const GemmCall<Scalar<E>> call = column_major(product);
  if (with_bias && product.bias && product.count == 1 && SystemOf<E>::gemm_with_bias(call, product.bias.address()))
    return true;
  SystemOf<E>::gemm(call);
  return false;
}

template <DeviceElement E, class F = NoEpilogue>
void multiply(const Product<E>& product, const F& epilogue = {}) {
  constexpr bool has_epilogue = !std::is_same_v<F, NoEpilogue>;
  const bool has_added_bias = has_terms(product) && run_gemm(product, !has_epilogue);
  const bool clear = product.depth == 0 && !product.accumulate;
  if (!clear && !has_epilogue && (has_added_bias || !product.bias)) return;
  for_each(Grid<E>{product.count * product.rows, product.columns}, BiasAndEpilogue<E, F>{.c = product.c,
                                                                                         .rows = product.rows,
                                                                                         .c_stride = product.c_stride,
                                                                                         .c_step = product.c_step,
                                                                                         .clear = clear,
                                                                                         .bias = product.bias,
                                                                                         .epilogue = epilogue});
}

/// Products of different sizes, such as one for each sequence, go as one grouped call.
template <DeviceElement E>
void multiply_all(const List<Product<E>>& products) {
  using T = Scalar<E>;
  if (products.size() == 1) return multiply(products[0]);
  List<GemmCall<T>> calls;
  List<const T*> a;
  List<const T*> b;
  List<T*> c;
  for (const Product<E>& product : products) {
    if (!has_terms(product) || product.bias) {
      multiply(product);
      continue;
    }
    const GemmCall<T>& call = calls.emplace_back(column_major(product));
    for (Int i = 0; i < call.count; ++i) {
      a.push_back(call.a + i * call.a_step);
      b.push_back(call.b + i * call.b_step);
      c.push_back(call.c + i * call.c_step);
    }
  }
  if (calls.empty()) return;
  const auto a_table = upload<E>(a);
  const auto b_table = upload<E>(b);
  const auto c_table = upload<E>(c);
  ++Space<E>::counters().launches;
  SystemOf<E>::gemm(calls,
                    GemmPointers<T>{a_table.read().address(), b_table.read().address(), c_table.read().address()});
}

}  // namespace RAGTAG_NAMESPACE::detail
