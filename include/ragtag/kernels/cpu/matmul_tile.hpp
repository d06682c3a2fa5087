// The innermost loop of the matrix product: a tile of the result held in registers.
#pragma once

#include "ragtag/kernels/math.hpp"

namespace ragtag::detail {
inline namespace RAGTAG_ISA {

template <class T>
struct Blocking {
  /// 6 by 4 accumulators, 4 vectors of b and a broadcast fill 29 of 32 registers; 6 by 2 fill 15 of 16.
  static constexpr int rows = 6;
  static constexpr int vectors = vector_registers == 32 ? 4 : 2;
  static constexpr Int panel = Int{vectors} * Simd<T>::width;

  /// Six rows of a, this deep, take 12 kB of the first-level cache.
  static constexpr Int depth = 2048 / sizeof(T);

  /// A block of b takes half of the second-level cache: 1 MB on cores with AVX-512, else 512 kB.
  static constexpr Int block_bytes = Simd<T>::width * sizeof(T) == 64 ? 512 * 1024 : 256 * 1024;
};

template <class T>
struct TileProduct {
  Int depth;
  const T* a;
  Int a_row_stride, a_depth_stride;
  const T* b;        // a packed panel
  const T* initial;  // added to the product unless null
  Int initial_stride;
  T* c;
  Int c_stride;
  Int columns;  // at most a panel
};

template <class T, int rows, int vectors>
[[gnu::flatten, gnu::noinline]] void multiply_tile(const TileProduct<T>& tile) {
  using V = typename Simd<T>::Vector;
  constexpr Int width = Simd<T>::width;
  V sums[std::size_t{rows}][std::size_t{vectors}];
  RAGTAG_UNROLL
  for (int i = 0; i < rows; ++i) {
    RAGTAG_UNROLL
    for (int j = 0; j < vectors; ++j) sums[i][j] = V(T{0});
  }

  const T* a = tile.a;
  const T* b = tile.b;
  const Int row_stride = tile.a_row_stride, depth_stride = tile.a_depth_stride;
  for (Int k = tile.depth; k > 0; --k, a += depth_stride, b += Blocking<T>::panel) {
    V right[std::size_t{vectors}];
    RAGTAG_UNROLL
    for (int j = 0; j < vectors; ++j) right[j] = Simd<T>::load(b + j * width);
    RAGTAG_UNROLL
    for (int i = 0; i < rows; ++i) {
      const V left(a[i * row_stride]);
      RAGTAG_UNROLL
      for (int j = 0; j < vectors; ++j) sums[i][j] = math::multiply_add(left, right[j], sums[i][j]);
    }
  }

  const T* initial = tile.initial;
  T* c = tile.c;
  const Int initial_stride = tile.initial_stride, c_stride = tile.c_stride;
  if (initial != nullptr) {
    RAGTAG_UNROLL
    for (int i = 0; i < rows; ++i) {
      RAGTAG_UNROLL
      for (int j = 0; j < vectors; ++j) sums[i][j] += Simd<T>::load(initial + i * initial_stride + j * width);
    }
  }
  RAGTAG_UNROLL
  for (int i = 0; i < rows; ++i) {
    RAGTAG_UNROLL
    for (int j = 0; j < vectors; ++j) Simd<T>::store(c + i * c_stride + j * width, sums[i][j]);
  }
}

template <class T>
void multiply_whole_tile(Int rows, const TileProduct<T>& tile) {
  constexpr int vectors = Blocking<T>::vectors;
  switch (rows) {
    case 6: return multiply_tile<T, 6, vectors>(tile);
    case 5: return multiply_tile<T, 5, vectors>(tile);
    case 4: return multiply_tile<T, 4, vectors>(tile);
    case 3: return multiply_tile<T, 3, vectors>(tile);
    case 2: return multiply_tile<T, 2, vectors>(tile);
    default: return multiply_tile<T, 1, vectors>(tile);
  }
}

/// A tile at the right edge is computed whole in a buffer, of which the real columns are kept.
template <class T>
void multiply_edge_tile(Int rows, const TileProduct<T>& tile) {
  constexpr Int panel = Blocking<T>::panel, width = Simd<T>::width;
  alignas(64) T buffer[std::size_t{Blocking<T>::rows * panel}];
  TileProduct<T> whole = tile;
  whole.initial = nullptr;
  whole.c = buffer;
  whole.c_stride = panel;
  multiply_whole_tile(rows, whole);
  for (Int i = 0; i < rows; ++i) {
    for (Int j = 0; j < tile.columns; j += width) {
      const auto count = static_cast<int>(smaller(width, tile.columns - j));
      auto sum = Simd<T>::load(buffer + i * panel + j);
      if (tile.initial != nullptr) sum += Simd<T>::load(tile.initial + i * tile.initial_stride + j, count);
      Simd<T>::store(tile.c + i * tile.c_stride + j, sum, count);
    }
  }
}

}  // namespace RAGTAG_ISA
}  // namespace ragtag::detail
