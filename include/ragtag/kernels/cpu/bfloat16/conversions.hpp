// The kernels that round floats to pairs of bfloat16s, widen them again, and pair them the other way. A bfloat16 is the
// upper half of a float, so only rounding needs an instruction of its own.
#pragma once

#include "ragtag/kernels/cpu/bfloat16/table.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The vector from `first` on, of a row of `count` values. Lanes beyond the row are zero.
template <class Set, class T>
RAGTAG_INLINE VectorOf<T, Set> load_within(const T* row, Int first, Int count) {
  if (first + Set::template width<T> <= count) return Set::load(row + first);
  return first < count ? Set::load(row + first, static_cast<int>(count - first)) : VectorOf<T, Set>(T{0});
}

template <class Set, class T>
RAGTAG_INLINE void store_within(T* row, Int first, Int count, VectorOf<T, Set> value) {
  if (first + Set::template width<T> <= count) Set::store(row + first, value);
  else if (first < count) Set::store(row + first, value, static_cast<int>(count - first));
}

/// The lanes of `even` and `odd` in turn, which fill two vectors.
template <class Set, class T>
RAGTAG_INLINE void store_interleaved(T* row, Int first, Int count, VectorOf<T, Set> even, VectorOf<T, Set> odd) {
  constexpr int width = Set::template width<T>;
  constexpr std::make_integer_sequence<int, width> lanes;
  store_within<Set>(row, first, count, math::interleaved<0>(even, odd, lanes));
  store_within<Set>(row, first + width, count, math::interleaved<width / 2>(even, odd, lanes));
}

/// Each pair's second value, as a float.
template <class Set, class V>
RAGTAG_INLINE V second_of_pairs(V pairs) {
  return Set::template shift_left<16>(Set::template shift_right<16>(pairs));
}

template <class Set, class T>
RAGTAG_INLINE void round_rows(MatrixView<const T> from, Int rows, Int columns, MatrixView<T> to) {
  constexpr Int width = Set::template width<T>;
  for (Int i = 0; i < rows; ++i) {
    const T* const row = from.row(i);
    Int j = 0;
    for (; j + 2 * width <= columns; j += 2 * width)
      Set::store(to.row(i) + j / 2, Set::round_to_pairs(Set::load(row + j), Set::load(row + j + width)));
    if (j == columns) continue;
    const auto last = Set::round_to_pairs(load_within<Set>(row, j, columns), load_within<Set>(row, j + width, columns));
    store_within<Set>(to.row(i), j / 2, pairs_for(columns), last);
  }
}

template <class Set, class T>
RAGTAG_INLINE void widen_rows(MatrixView<const T> from, Int rows, Int columns, MatrixView<T> to) {
  for (Int i = 0; i < rows; ++i) {
    for (Int j = 0; 2 * j < columns; j += Set::template width<T>) {
      const auto pairs = load_within<Set>(from.row(i), j, pairs_for(columns));
      store_interleaved<Set>(to.row(i), 2 * j, columns, Set::template shift_left<16>(pairs),
                             second_of_pairs<Set>(pairs));
    }
  }
}

template <class Set, class T>
RAGTAG_INLINE void pair_rows(MatrixView<const T> from, Int rows, Int columns, Int padded, MatrixView<T> to) {
  const Int count = pairs_for(columns);
  for (Int i = 0; i < rows; i += 2) {
    const Int count_below = i + 1 < rows ? count : 0;
    for (Int j = 0; 2 * j < padded; j += Set::template width<T>) {
      const auto above = load_within<Set>(from.row(i), j, count);
      const auto below = load_within<Set>(from.row(smaller(i + 1, rows - 1)), j, count_below);
      const auto even = (above ^ second_of_pairs<Set>(above)) | Set::template shift_left<16>(below);
      const auto odd = Set::template shift_right<16>(above) | second_of_pairs<Set>(below);
      store_interleaved<Set>(to.row(i / 2), 2 * j, padded, even, odd);
    }
  }
}

}  // namespace RAGTAG_NAMESPACE::detail
