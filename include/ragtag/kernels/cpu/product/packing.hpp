// Kernels that copy a factor into the order in which the micro-kernel reads it.
#pragma once

#include "ragtag/kernels/cpu/product/micro_kernel.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Copies `count` values, and pads them with zeros to `padded`, a multiple of the vector width.
template <class Set, class T>
RAGTAG_INLINE void copy_padded(const T* from, Int count, T* to, Int padded) {
  constexpr Int width = Set::template width<T>;
  Int i = 0;
  for (; i + width <= count; i += width) Set::store(to + i, Set::load(from + i));
  if (i < count) {
    Set::store(to + i, Set::load(from + i, static_cast<int>(count - i)));
    i += width;
  }
  for (; i < padded; i += width) Set::store(to + i, VectorOf<T, Set>(T{0}));
}

/// For a b whose columns are contiguous. Squares of it are transposed in registers.
template <class Set, class T>
RAGTAG_INLINE void pack_columns(MatrixView<const T> b, Int depth, Int columns, T* to) {
  constexpr Int width = Set::template width<T>;
  constexpr Int panel = panel_width<Set, T>;
  if (columns < panel) std::memset(to, 0, bytes_for<T>(depth * panel));
  const Int stride = b.column_stride;
  for (Int j = 0; j < columns; j += width) {
    const T* const from = b.data + j * stride;
    Int k = 0;
    for (; j + width <= columns && k + width <= depth; k += width) {
      VectorOf<T, Set> square[std::size_t{width}];
      RAGTAG_UNROLL
      for (Int i = 0; i < width; ++i) square[i] = Set::load(from + i * stride + k);
      math::transpose(square);
      RAGTAG_UNROLL
      for (Int i = 0; i < width; ++i) Set::store(to + (k + i) * panel + j, square[i]);
    }
    for (; k < depth; ++k) {
      for (Int i = 0; i < smaller(width, columns - j); ++i) to[k * panel + j + i] = from[i * stride + k];
    }
  }
}

/// One panel from the first `columns` columns of b, whose rows or columns must be contiguous.
template <class Set, class T>
RAGTAG_INLINE void pack_panel(MatrixView<const T> b, Int depth, Int columns, T* to) {
  constexpr Int panel = panel_width<Set, T>;
  if (b.column_stride != 1) return pack_columns<Set>(b, depth, columns, to);
  for (Int k = 0; k < depth; ++k) copy_padded<Set>(b.row(k), columns, to + k * panel, panel);
}

/// A left factor whose columns are contiguous is copied in bands of this many rows: whole tiles, and whole cache lines.
inline constexpr Int band_rows = 48;

/// To [depth][band_rows]. Read in place, each step of the micro-kernel would touch a new page and the same cache set.
template <class Set, class T>
RAGTAG_INLINE void pack_band(MatrixView<const T> a, Int rows, Int depth, T* to) {
  constexpr Int line = 64 / sizeof(T);
  constexpr Int columns_ahead = 16;
  const T* from = a.data;
  for (Int k = 0; k < depth; ++k, from += a.column_stride) {
    RAGTAG_UNROLL
    for (Int i = 0; i < band_rows; i += line) RAGTAG_PREFETCH(from + columns_ahead * a.column_stride + i);
    copy_padded<Set>(from, rows, to + k * band_rows, 0);
  }
}

}  // namespace RAGTAG_NAMESPACE::detail
