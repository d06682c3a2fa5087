// Attention's kernels for the processor at hand.
#pragma once

#include "ragtag/kernels/cpu/attention/one_query.hpp"
#include "ragtag/kernels/cpu/bfloat16/table.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
struct AttentionKernels {
  const ProductKernels<T>* products;  // whose panel is the stride of a block of scores
  void (*update_softmax)(ScoreBlock<T> scores, T scale, RunningSoftmax<T>&);
  void (*softmax_backward)(ScoreBlock<T> scores, T* gradients, T scale, const FinishedSoftmax<T>&);
  void (*apply_dropout)(ScoreBlock<T>, AttentionDropout, BlockOrigin);
  void (*scale_rows)(MatrixView<const T> from, const T* factors, Int rows, Int columns, MatrixView<T> to);
  T (*dot_product)(const T* a, const T* b, Int count);
  void (*attend_one_query)(OneQuery<T>);
};

template <class Set, class T>
inline constexpr AttentionKernels<T> attention_kernels_for{
    .products = &product_kernels_for<Set, T>,
    .update_softmax = kernel_entry<Set, &update_softmax<Set, T>>,
    .softmax_backward = kernel_entry<Set, &softmax_backward<Set, T>>,
    .apply_dropout = kernel_entry<Set, &apply_dropout<Set, T>>,
    .scale_rows = kernel_entry<Set, &scale_rows<Set, T>>,
    .dot_product = kernel_entry<Set, &dot_product<Set, T>>,
    .attend_one_query = kernel_entry<Set, &attend_one_query<Set, T>>};

inline namespace RAGTAG_CPU {

template <class T>
const AttentionKernels<T>& attention_kernels() {
  return *choose<T>([]<class Set>(Set) { return &attention_kernels_for<Set, T>; });
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
