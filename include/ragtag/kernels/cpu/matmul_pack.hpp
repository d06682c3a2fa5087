// Packs the right factor of a product into panels: [panel][depth][column in the panel], padded with zeros.
#pragma once

#include "ragtag/core/threads.hpp"
#include "ragtag/kernels/arguments.hpp"
#include "ragtag/kernels/cpu/matmul_tile.hpp"

namespace ragtag::detail {
inline namespace RAGTAG_ISA {

/// Copies `count` values and pads them with zeros to `padded`, a multiple of the vector width.
template <class T>
inline void copy_padded(const T* from, Int count, T* to, Int padded) {
  constexpr Int width = Simd<T>::width;
  Int i = 0;
  for (; i + width <= count; i += width) Simd<T>::store(to + i, Simd<T>::load(from + i));
  if (i < count) {
    Simd<T>::store(to + i, Simd<T>::load(from + i, static_cast<int>(count - i)));
    i += width;
  }
  for (; i < padded; i += width) Simd<T>::store(to + i, typename Simd<T>::Vector(T{0}));
}

template <class T>
void pack_panel(const Factor<T>& b, Int depth, Int first_column, Int columns, T* to) {
  constexpr Int panel = Blocking<T>::panel;
  if (!b.transposed) {
    for (Int k = 0; k < depth; ++k) copy_padded(b.data + k * b.stride + first_column, columns, to + k * panel, panel);
    return;
  }
  if (columns < panel) std::memset(to, 0, bytes_for<T>(depth * panel));
  constexpr Int band = 16;  // a cache line of each source row at a time
  for (Int first = 0; first < depth; first += band) {
    for (Int j = 0; j < columns; ++j) {
      const T* from = b.data + (first_column + j) * b.stride;
      for (Int k = first; k < smaller(first + band, depth); ++k) to[k * panel + j] = from[k];
    }
  }
}

template <class T>
Memory<T> pack(const Factor<T>& b, Int depth, Int columns) {
  constexpr Int panel = Blocking<T>::panel;
  Memory<T> packed(round_up(columns, panel) * depth);
  T* const to = packed.write();
  parallel_ranges(ceil_div(columns, panel), depth * columns, [&](Int begin, Int end) {
    for (Int column = begin * panel; column < end * panel; column += panel) {
      pack_panel(b, depth, column, smaller(panel, columns - column), to + column * depth);
    }
  });
  return packed;
}

/// The packed form of `b`. Weights keep theirs until they change, since packing costs as much as three
/// matrix-vector products; anything else is packed into `scratch`.
template <class T>
const T* packed_form(const Factor<T>& b, Int depth, Int columns, Memory<T>& scratch) {
  const int slot = b.transposed ? 1 : 0;
  const std::array<Int, 3> recipe{depth, columns, Blocking<T>::panel};
  const Storage::Derived* kept = b.weights != nullptr ? b.weights->derived(slot) : nullptr;
  if (kept != nullptr && kept->recipe == recipe) return static_cast<const T*>(kept->bytes.read());
  scratch = pack(b, depth, columns);
  if (b.weights != nullptr) b.weights->keep_derived(slot, {scratch.storage, recipe});
  return scratch.read();
}

}  // namespace RAGTAG_ISA
}  // namespace ragtag::detail
