// Attention for a decoder's step. One query would fill one lane of a panel, and read each key once; so here the keys
// are read as they lie, and several heads side by side.
#pragma once

#include <algorithm>

#include "ragtag/kernels/cpu/attention/softmax.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Each query and head keeps these for the backward pass.
template <class T>
struct SoftmaxStatistics {
  T max, inverse_sum;
};

/// Some neighbouring heads of one query. All pointers are to the first of them, but the keys and values are whole.
template <class T>
struct OneQuery {
  Int heads, head_size;
  Int first_head, group;  // a group of heads shares one head of keys and values
  Int key_count;
  T scale;
  const T* query;
  MatrixView<const T> keys, values;
  MatrixView<T> weights;  // scratch: a row for each head, padded to whole vectors
  SoftmaxStatistics<T>* statistics;
  T* output;

  Int key_column(Int head) const { return (first_head + head) / group * head_size; }
};

/// So many keys ahead are prefetched, and so many values are summed in a register.
inline constexpr Int key_block = 8;

template <class Set, class T>
RAGTAG_INLINE void score_one_query(const OneQuery<T>& call) {
  constexpr Int line = 64 / sizeof(T);
  const Int first_column = call.key_column(0);
  const Int last_column = call.key_column(call.heads - 1) + call.head_size;
  const Int first_member = call.first_head % call.group;
  for (Int key = 0; key < call.key_count; ++key) {
    for (Int j = first_column; j < last_column; j += line) RAGTAG_PREFETCH(call.keys.row(key + key_block) + j);
    const T* own_key = call.keys.row(key) + first_column;
    for (Int head = 0, member = first_member; head < call.heads; ++head) {
      call.weights.row(head)[key] = dot_product<Set>(call.query + head * call.head_size, own_key, call.head_size);
      if (++member < call.group) continue;
      member = 0;
      own_key += call.head_size;
    }
  }
}

/// Overwrites the scores with exp(scale (scores - max)).
template <class Set, class T>
RAGTAG_INLINE SoftmaxStatistics<T> exponentiate(T* scores, Int count, T scale) {
  using V = VectorOf<T, Set>;
  constexpr Int width = Set::template width<T>;
  const T max = reduce_piece<Set, T, Maximum>(cells<const T*>(scores), 0, 0, 0, count);
  std::fill(scores + count, scores + round_up(count, width), -std::numeric_limits<T>::infinity());
  V sum(T{0});
  for (Int key = 0; key < count; key += width) {
    const V weight = math::exp(MinusMax{}(Set::load(scores + key), V(max)) * V(scale));
    Set::store(scores + key, weight);
    sum = sum + weight;
  }
  return {.max = max, .inverse_sum = 1 / AtLeastOne{}(math::reduce_lanes(Add{}, sum))};
}

/// Adds a head's values from `first_key` to `last_key`, in the columns of one place, to the output.
template <class T, class At>
RAGTAG_INLINE void add_values(const OneQuery<T>& call, const At& at, MatrixView<const T> values, Int first_key,
                              Int last_key) {
  using V = typename At::Value;
  const T* const weights = call.weights.row(at.row);
  V sum(T{0});
  for (Int key = first_key; key < last_key; ++key) {
    RAGTAG_PREFETCH(values.row(key + key_block) + at.column);
    sum = math::multiply_add(V(weights[key]), at.load(values.row(key) + at.column), sum);
  }
  T* const output = call.output + at.index;
  at.store(output, math::multiply_add(sum, V(call.statistics[at.row].inverse_sum), at.load(output)));
}

template <class Set, class T>
RAGTAG_INLINE void attend_one_query(const OneQuery<T> call) {
  constexpr Int width = Set::template width<T>;
  score_one_query<Set>(call);
  for (Int head = 0; head < call.heads; ++head)
    call.statistics[head] = exponentiate<Set>(call.weights.row(head), call.key_count, call.scale);
  std::fill_n(call.output, call.heads * call.head_size, T{0});
  for (Int first_key = 0; first_key < call.key_count; first_key += key_block) {
    const Int last_key = smaller(first_key + key_block, call.key_count);
    for (Int head = 0; head < call.heads; ++head) {
      const Int start = head * call.head_size;
      const MatrixView<const T> values = call.values.from(0, call.key_column(head));
      Int j = 0;
      for (; j + width <= call.head_size; j += width)
        add_values(call, Lanes<T, Set, true>{head, j, start + j}, values, first_key, last_key);
      if (const auto rest = static_cast<int>(call.head_size - j); rest > 0)
        add_values(call, Lanes<T, Set, false>{.row = head, .column = j, .index = start + j, .count = rest}, values,
                   first_key, last_key);
    }
  }
}

}  // namespace RAGTAG_NAMESPACE::detail
