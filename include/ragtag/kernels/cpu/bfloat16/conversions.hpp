// The kernels that round floats to pairs of bfloat16s, widen them again, and pair them the other way. A bfloat16 is the
// upper half of a float, so only rounding needs an instruction of its own.
#pragma once

#include "ragtag/kernels/cpu/bfloat16/table.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The vector from `first` on, of a row of `count` values. Lanes beyond the row are zero.
template <class Set, class T>
RAGTAG_INLINE VectorOf<T, Set> load_within(const T* row, Int first, Int count) {
  const Int start = smaller(first, count);
  return Set::load(row + start, static_cast<int>(smaller(count - start, Set::template width<T>)));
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

/// For the pixels of a colour image, which would leave a vector nearly empty. Returns how many it has done.
template <class Set, class T>
RAGTAG_INLINE Int round_triples(const T* from, Int rows, T* to) {
  constexpr Int width = Set::template width<T>;
  constexpr Int together = 64;
  T padded[together * 4]{};
  Int done = 0;
  for (; done + together <= rows; done += together) {
    for (Int i = 0; i < together; ++i) std::memcpy(padded + 4 * i, from + 3 * (done + i), 3 * sizeof(T));
    for (Int j = 0; j < together * 4; j += 2 * width)
      Set::store(to + 2 * done + j / 2, Set::round_to_pairs(Set::load(padded + j), Set::load(padded + j + width)));
  }
  return done;
}

template <class Set, class T>
RAGTAG_INLINE void round_rows(MatrixView<const T> from, Int rows, Int columns, MatrixView<T> to) {
  constexpr Int width = Set::template width<T>;
  const bool has_triples = columns == 3 && from.row_stride == 3 && to.row_stride == 2;
  for (Int i = has_triples ? round_triples<Set>(from.data, rows, to.data) : 0; i < rows; ++i) {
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

/// Pairs each value of one row with that of the row below.
template <class Set, class T>
RAGTAG_INLINE void store_paired(T* row, Int first, Int count, VectorOf<T, Set> above, VectorOf<T, Set> below) {
  const auto even = (above ^ second_of_pairs<Set>(above)) | Set::template shift_left<16>(below);
  const auto odd = Set::template shift_right<16>(above) | second_of_pairs<Set>(below);
  store_interleaved<Set>(row, first, count, even, odd);
}

/// The rows are pieces of longer ones, of two cache lines at most, and the next call wants the pieces after them. The
/// processor does not see that coming.
template <class Set, class T>
RAGTAG_INLINE void pair_rows(MatrixView<const T> from, Int rows, Int columns, Int padded, MatrixView<T> to) {
  constexpr Int width = Set::template width<T>;
  constexpr Int line = 64 / sizeof(T);
  const Int count = pairs_for(columns);
  for (Int i = 0; i < rows; i += 2) {
    const T* const above = from.row(i);
    const T* const below = from.row(smaller(i + 1, rows - 1));
    const Int count_below = i + 1 < rows ? count : 0;
    RAGTAG_UNROLL
    for (Int j = 0; j < 2 * line; j += line) {
      RAGTAG_PREFETCH(above + 2 * count - 1 - j, 0, 2);
      RAGTAG_PREFETCH(below + 2 * count - 1 - j, 0, 2);
    }
    T* const paired = to.row(i / 2);
    Int j = 0;
    for (; j + width <= count_below && 2 * (j + width) <= padded; j += width)
      store_paired<Set>(paired + 2 * j, 0, 2 * width, Set::load(above + j), Set::load(below + j));
    for (; 2 * j < padded; j += width)
      store_paired<Set>(paired, 2 * j, padded, load_within<Set>(above, j, count),
                        load_within<Set>(below, j, count_below));
  }
}

}  // namespace RAGTAG_NAMESPACE::detail
