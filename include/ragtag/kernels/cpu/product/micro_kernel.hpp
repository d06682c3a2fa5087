// The innermost loop of the matrix product, which BLIS calls the micro-kernel: a tile of the result stays in registers
// while a few rows of a and one panel of b pass by.
#pragma once

#include "ragtag/kernels/cpu/for_each.hpp"
#include "ragtag/kernels/cpu/product/views.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// 6 by 4 sums, 4 vectors of b and a broadcast fill 29 of 32 registers; 6 by 2 fill 15 of 16.
inline constexpr int tile_rows = 6, most_tile_vectors = 4;
template <class Set>
inline constexpr int tile_vectors = Set::registers == 32 ? 4 : 2;

/// The columns of a panel.
template <class Set, class T>
inline constexpr Int panel_width = Int{tile_vectors<Set>} * Set::template width<T>;
inline constexpr Int widest_panel = 64;

/// A single row goes through so many panels side by side. That gives the multipliers enough sums in flight, and the
/// memory enough streams.
inline constexpr int panels_of_one_row = 4;

/// Bfloat16s lie in pairs of vectors. Each 32-bit lane holds one of the first vector's in its lower half, and one of
/// the second's in its upper half.
template <class Set>
RAGTAG_INLINE VectorOf<float, Set> load_bfloats(const void* pair, bool is_second) {
  using Bits = VectorOf<std::int32_t, Set>;
  const Bits both = Set::load(static_cast<const std::int32_t*>(pair));
  return Set::as_floats(is_second ? both & Bits(-65536) : Set::template shift_left<16>(both));
}

/// The place of a panel's column in that layout.
inline Int paired_place(Int column, Int width) {
  return column / (2 * width) * 2 * width + column % width * 2 + column / width % 2;
}

/// Vector `number` of a panel's row, from weights in any format. `from` is the place of its first column.
template <class Set, class T, class B>
RAGTAG_INLINE VectorOf<T, Set> load_weights(const B* from, [[maybe_unused]] int number) {
  if constexpr (std::is_same_v<B, Half>) return Set::template widen<T>(from);
  else if constexpr (std::is_same_v<B, Bfloat>)
    return load_bfloats<Set>(from - number % 2 * Set::template width<T>, number % 2 == 1);
  else return Set::load(from);
}

/// sum + a b, where each lane of the factors is a number or, for a set that multiplies them, a pair of bfloat16s.
template <class Set, class V>
RAGTAG_INLINE V add_products(V sum, V a, V b) {
  if constexpr (requires { Set::multiplies_pairs; }) return Set::add_pair_products(sum, a, b);
  else return math::multiply_add(a, b, sum);
}

/// Whether a part of a vector is loaded and stored as fast as all of it.
template <class Set>
inline constexpr bool has_free_masks = requires { Set::has_mask_registers; };

/// Computes `rows` by `vectors` whole vectors, which may span several panels. It stores them all, whatever the tile
/// says of its size; but with free masks, a tile of `tile_rows` rows may end within its last vector.
template <class Set, class T, class B, int rows, int vectors>
RAGTAG_INLINE void micro_kernel(const TileProduct<T, B>& tile) {
  using V = VectorOf<T, Set>;
  constexpr Int width = Set::template width<T>;
  constexpr Int panel = panel_width<Set, T>;
  constexpr Int line = 64 / sizeof(T);
  constexpr Int b_line = 64 / sizeof(B);
  constexpr Int b_ahead = 2048 / sizeof(B);
  constexpr bool spans_panels = vectors > tile_vectors<Set>;  // then loads are scarce, and the processor prefetches
  T* const c = tile.c.data;
  const Int c_stride = tile.c.row_stride;

  const Int rows_ahead = tile.rows_beyond >= rows ? rows : 0;
  // A shallow tile is done before its own results could arrive, so it asks for those of the next strip.
  const Int c_ahead = tile.depth <= 2 * line ? rows_ahead : 0;

  const V zero(T{0});
  V sums[std::size_t{rows}][std::size_t{vectors}];
  RAGTAG_UNROLL
  for (int i = 0; i < rows; ++i) {
    RAGTAG_UNROLL
    for (int j = 0; j < vectors; ++j) {
      sums[i][j] = zero;
      if (j * width % line == 0) RAGTAG_PREFETCH(c + (c_ahead + i) * c_stride + j * width, 1);
    }
  }

  const T* a = tile.a.data;
  const B* b = tile.b.data;
  const Int a_row_stride = tile.a.row_stride;
  const Int a_column_stride = tile.a.column_stride;
  for (Int left = tile.depth; left > 0; left -= line) {
    // The next tile's rows of a, which are too short for the processor to see them coming. Only if there are any: each
    // prefetch from an unmapped page walks the page tables anew, which in a virtual machine costs five times the
    // product.
    RAGTAG_UNROLL
    for (int i = 0; i < rows; ++i) RAGTAG_PREFETCH(a + (rows_ahead + i) * a_row_stride, 0, 2);
    if (const Int fetched = (tile.depth - left) * 64; fetched < tile.upcoming.bytes) {
      RAGTAG_UNROLL
      for (Int i = 0; i < line; ++i) RAGTAG_PREFETCH(tile.upcoming.data + fetched + i * 64, 0, 2);
    }
    for (const B* const end = b + smaller(left, line) * panel; b != end; a += a_column_stride, b += panel) {
      V right[std::size_t{vectors}];
      RAGTAG_UNROLL
      for (int j = 0; j < vectors; ++j) {
        const Int column = j * width % panel;
        const B* const own = b + j * width / panel * tile.b.step + column;
        if (!spans_panels && column % b_line == 0) RAGTAG_PREFETCH(own + b_ahead);
        right[j] = load_weights<Set, T>(own, j);
      }
      RAGTAG_UNROLL
      for (int i = 0; i < rows; ++i) {
        const V factor(a[i * a_row_stride]);
        RAGTAG_UNROLL
        for (int j = 0; j < vectors; ++j) sums[i][j] = add_products<Set>(sums[i][j], factor, right[j]);
      }
    }
  }

  constexpr int whole = has_free_masks<Set> && rows == tile_rows ? vectors - 1 : vectors;
  [[maybe_unused]] const auto last_lanes = static_cast<int>(tile.columns - whole * width);
  if (tile.initial.data != nullptr) {
    RAGTAG_UNROLL
    for (int i = 0; i < rows; ++i) {
      const T* const initial = tile.initial.row(i);
      RAGTAG_UNROLL
      for (int j = 0; j < whole; ++j) sums[i][j] = sums[i][j] + Set::load(initial + j * width);
      if constexpr (whole < vectors) sums[i][whole] = sums[i][whole] + Set::load(initial + whole * width, last_lanes);
    }
  }
  RAGTAG_UNROLL
  for (int i = 0; i < rows; ++i) {
    RAGTAG_UNROLL
    for (int j = 0; j < whole; ++j) Set::store(c + i * c_stride + j * width, sums[i][j]);
    if constexpr (whole < vectors) Set::store(c + i * c_stride + whole * width, sums[i][whole], last_lanes);
  }
}

/// c = initial + sums, in just the tile's own columns. The rows of `sums` are a panel apart.
template <class Set, class T, class B>
RAGTAG_INLINE void store_edge_tile(const T* sums, const TileProduct<T, B>& tile) {
  constexpr Int width = Set::template width<T>;
  for (Int i = 0; i < tile.rows; ++i) {
    for (Int j = 0; j < tile.columns; j += width) {
      const auto count = static_cast<int>(smaller(width, tile.columns - j));
      auto sum = Set::load(sums + i * panel_width<Set, T> + j);
      if (tile.initial.data != nullptr) sum = sum + Set::load(tile.initial.row(i) + j, count);
      Set::store(tile.c.row(i) + j, sum, count);
    }
  }
}

/// The last two tiles are made even: 7 rows as 4 and 3 keep the multipliers busier than as 6 and 1.
inline Int next_tile_rows(Int left) { return left <= tile_rows ? left : smaller(tile_rows, ceil_div(left, 2)); }

/// One set's micro-kernels for one format of the right factor, and the layout and blocking that go with them.
template <class T, class B = T>
struct MicroKernels {
  using Kernel = void (*)(const TileProduct<T, B>&);

  Int width;                             // of a vector
  Int panel;                             // of a panel
  Int cache_bytes;                       // of the second level
  bool masks_columns;                    // whether the kernels `by_vectors` take any number of columns
  Kernel by_rows[tile_rows];             // for a whole panel
  Kernel by_vectors[most_tile_vectors];  // for `tile_rows` rows
  Kernel one_row;                        // for `panels_of_one_row` whole panels
  void (*store_edge)(const T*, const TileProduct<T, B>&);

  /// Covers any number of rows and columns with tiles. BLIS calls this the macro-kernel.
  RAGTAG_NOINLINE void multiply(const TileProduct<T, B>& all) const {
    TileProduct<T, B> tile = all;
    for (Int row = 0; row < all.rows; row += tile.rows) {
      tile.rows = next_tile_rows(all.rows - row);
      tile.rows_beyond = all.rows - row - tile.rows + all.rows_beyond;
      tile.a.data = all.a.row(row);
      tile.b.data = all.b.data;
      for (Int column = 0, panels = 1; column < all.columns;
           column += tile.columns, tile.b.data += panels * all.b.step) {
        panels = all.rows == 1 && all.columns - column >= panels_of_one_row * panel ? panels_of_one_row : 1;
        tile.columns = smaller(panels * panel, all.columns - column);
        tile.c.data = all.c.row(row) + column;
        if (all.initial.data != nullptr) tile.initial.data = all.initial.row(row) + column;
        if (panels > 1) one_row(tile);
        else if (tile.columns == panel) by_rows[tile.rows - 1](tile);
        else multiply_edge(tile);
        const Int fetched = smaller(tile.depth * 64, tile.upcoming.bytes);
        tile.upcoming = {.data = tile.upcoming.data + fetched, .bytes = tile.upcoming.bytes - fetched};
      }
    }
  }

 private:
  /// Unless a kernel fits it, a tile at the right edge is computed in a buffer.
  void multiply_edge(const TileProduct<T, B>& tile) const {
    const bool is_tall = tile.rows == tile_rows;
    const Kernel kernel = is_tall ? by_vectors[ceil_div(tile.columns, width) - 1] : by_rows[tile.rows - 1];
    if (is_tall && (masks_columns || tile.columns % width == 0)) return kernel(tile);
    alignas(64) T sums[tile_rows * widest_panel];
    TileProduct<T, B> whole = tile;
    whole.initial = {};
    whole.c = {.data = sums, .row_stride = panel};
    kernel(whole);
    store_edge(sums, tile);
  }
};

template <class Set, class T, class B, int rows, int vectors = tile_vectors<Set>>
inline constexpr auto micro_kernel_entry =
    kernel_entry<Set, &micro_kernel<Set, T, B, rows, int{smaller(vectors, tile_vectors<Set>)}>>;

template <class Set, class T, class B = T>
constexpr MicroKernels<T, B> micro_kernels_for() {
  return {
      .width = Set::template width<T>,
      .panel = panel_width<Set, T>,
      .cache_bytes = Set::cache_bytes,
      .masks_columns = has_free_masks<Set>,
      .by_rows = {micro_kernel_entry<Set, T, B, 1>, micro_kernel_entry<Set, T, B, 2>, micro_kernel_entry<Set, T, B, 3>,
                  micro_kernel_entry<Set, T, B, 4>, micro_kernel_entry<Set, T, B, 5>, micro_kernel_entry<Set, T, B, 6>},
      .by_vectors = {micro_kernel_entry<Set, T, B, 6, 1>, micro_kernel_entry<Set, T, B, 6, 2>,
                     micro_kernel_entry<Set, T, B, 6, 3>, micro_kernel_entry<Set, T, B, 6, 4>},
      .one_row = kernel_entry<Set, &micro_kernel<Set, T, B, 1, panels_of_one_row * tile_vectors<Set>>>,
      .store_edge = kernel_entry<Set, &store_edge_tile<Set, T, B>>};
}

}  // namespace RAGTAG_NAMESPACE::detail
