// The kernels of a product in eight bits. Each 32-bit lane sums four products of bytes at a time, so the depth goes in
// groups of four. Every instruction set gives the same, exact sums.
#pragma once

#include <algorithm>

#include "ragtag/kernels/cpu/product/micro_kernel.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Rounds a row to whole multiples of its scale, a 127th of its largest magnitude, adds `offset`, and returns the
/// scale. Zeros fill the row up to a multiple of four. A value that is not finite makes the scale NaN.
/// The loops have a fixed length, so that compilers vectorise them at -O2.
template <class T>
RAGTAG_INLINE T quantize_row(const T* row, Int count, int offset, std::int8_t* out) {
  using Bits = std::make_signed_t<BitsOf<T>>;
  constexpr Int block = 64;
  const Int whole = count / block * block;
  T rest[block]{};
  if (whole < count) std::memcpy(rest, row + whole, bytes_for<T>(count - whole));

  Bits most[block]{};  // magnitudes are ordered as their bits are, with NaN last
  for (Int first = 0; first < count; first += block) {
    const T* const values = first < whole ? row + first : rest;
    for (Int i = 0; i < block; ++i)
      most[i] = std::max(most[i], std::bit_cast<Bits>(values[i]) & std::numeric_limits<Bits>::max());
  }
  Bits most_of_all = 0;
  for (const Bits each : most) most_of_all = std::max(most_of_all, each);
  const T largest = std::bit_cast<T>(most_of_all);
  if (!std::isfinite(largest) || largest < T{1e-30F}) {
    std::memset(out, offset, static_cast<std::size_t>(round_up(count, 4)));
    return std::isfinite(largest) ? 0 : std::numeric_limits<T>::quiet_NaN();
  }

  const T factor = 127 / largest;
  for (Int first = 0; first < count; first += block) {
    T values[block];  // a copy, which no byte can alias
    std::memcpy(values, first < whole ? row + first : rest, sizeof values);
    std::int8_t bytes[block];
    for (Int i = 0; i < block; ++i)
      bytes[i] = static_cast<std::int8_t>(static_cast<int>(values[i] * factor + T{128.5}) - 128 + offset);
    if (first < whole) std::memcpy(out + first, bytes, sizeof bytes);
    else std::memcpy(out + first, bytes, static_cast<std::size_t>(round_up(count - first, 4)));
  }
  return largest / 127;
}

template <class Set>
inline constexpr Int byte_panel_width = Int{Set::byte_tile.vectors} * Set::template width<std::int32_t>;

/// sums[row][column], from `groups` fours of each row of `a` and of neighbouring panels that each lie
/// [group][column][byte].
template <class Set, int rows, int panels = 1>
RAGTAG_INLINE void byte_micro_kernel(const std::int8_t* a, const std::int8_t* b, Int groups, std::int32_t* out) {
  using V = VectorOf<std::int32_t, Set>;
  constexpr int vectors = panels * Set::byte_tile.vectors;
  constexpr int width = Set::template width<std::int32_t>;
  constexpr Int panel = byte_panel_width<Set>;
  V sums[std::size_t{rows}][std::size_t{vectors}];
  RAGTAG_UNROLL
  for (int i = 0; i < rows * vectors; ++i) sums[i / vectors][i % vectors] = V(0);
  for (Int k = 0; k < groups; ++k, b += 4 * panel) {
    V right[std::size_t{vectors}];
    RAGTAG_UNROLL
    for (int j = 0; j < vectors; ++j) {
      const Int column = j * width % panel;
      const std::int8_t* const own = b + 4 * (j * width / panel * panel * groups + column);
      if (panels == 1 && 4 * column % 64 == 0) RAGTAG_PREFETCH(own + 2048);
      right[j] = Set::load(reinterpret_cast<const std::int32_t*>(own));
    }
    RAGTAG_UNROLL
    for (int i = 0; i < rows; ++i) {
      std::int32_t four = 0;
      std::memcpy(&four, a + 4 * (i * groups + k), sizeof four);
      const V left(four);
      RAGTAG_UNROLL
      for (int j = 0; j < vectors; ++j) sums[i][j] = Set::add_byte_products(sums[i][j], left, right[j]);
    }
  }
  RAGTAG_UNROLL
  for (int i = 0; i < rows * vectors; ++i) Set::store(out + i * width, sums[i / vectors][i % vectors]);
}

/// c = initial + (sums - excess) row_scale column_scale, for one tile.
template <class T>
struct ByteSums {
  Int rows, columns;
  const std::int32_t* sums;
  const std::int32_t* excess;  // what the offset of a's bytes adds to each column's sums
  const T* row_scales;
  const T* column_scales;
  MatrixView<const T> initial;  // if it has no data, zeros
  MatrixView<T> c;
};

template <class Set, class T>
RAGTAG_INLINE void dequantize(const ByteSums<T>& tile) {
  constexpr Int panel = byte_panel_width<Set>;
  constexpr Int width = Set::template width<T>;
  for (Int i = 0; i < tile.rows; ++i) {
    T exact[panel];
    for (Int j = 0; j < panel; ++j) exact[j] = static_cast<T>(tile.sums[i * panel + j] - tile.excess[j]);
    const VectorOf<T, Set> row_scale(tile.row_scales[i]);
    const T* const initial = tile.initial.from(i).data;
    T* const c = tile.c.row(i);
    for (Int j = 0; j < tile.columns; j += width) {
      const auto count = static_cast<int>(tile.columns - j);
      const auto product = Set::load(exact + j) * (row_scale * Set::load(tile.column_scales + j));
      if (count >= width) Set::store(c + j, initial != nullptr ? product + Set::load(initial + j) : product);
      else Set::store(c + j, initial != nullptr ? product + Set::load(initial + j, count) : product, count);
    }
  }
}

template <class T>
struct ByteKernels {
  using Kernel = void (*)(const std::int8_t* a, const std::int8_t* b, Int groups, std::int32_t* sums);

  Int rows, panel;  // of a tile
  Int cache_bytes;
  int offset;  // of the left factor's bytes
  Kernel by_rows[tile_rows];
  Kernel one_row;  // for `panels_of_one_row` panels
  T (*quantize_row)(const T* row, Int count, int offset, std::int8_t* out);
  void (*dequantize)(const ByteSums<T>&);
};

template <class Set, int rows>
inline constexpr auto byte_kernel_entry =
    kernel_entry<Set, &byte_micro_kernel<Set, int{smaller(rows, Set::byte_tile.rows)}>>;

/// `DotSet` is `Set`, or its extension by dot products.
template <class Set, class DotSet, class T>
inline constexpr ByteKernels<T> byte_kernels_for{
    .rows = DotSet::byte_tile.rows,
    .panel = byte_panel_width<Set>,
    .cache_bytes = Set::cache_bytes,
    .offset = DotSet::byte_offset,
    .by_rows = {byte_kernel_entry<DotSet, 1>, byte_kernel_entry<DotSet, 2>, byte_kernel_entry<DotSet, 3>,
                byte_kernel_entry<DotSet, 4>, byte_kernel_entry<DotSet, 5>, byte_kernel_entry<DotSet, 6>},
    .one_row = kernel_entry<DotSet, &byte_micro_kernel<DotSet, 1, panels_of_one_row>>,
    .quantize_row = kernel_entry<Set, &quantize_row<T>>,
    .dequantize = kernel_entry<Set, &dequantize<Set, T>>};

inline namespace RAGTAG_CPU {

template <class T>
const ByteKernels<T>& byte_kernels() {
  return *choose<T>([]<class Set>(Set set) {
    return with_byte_dot(set, []<class DotSet>(DotSet) {
      static_assert(byte_panel_width<DotSet> == byte_panel_width<Set>);
      return &byte_kernels_for<Set, DotSet, T>;
    });
  });
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
