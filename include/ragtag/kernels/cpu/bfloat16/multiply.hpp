// The matrix product in mixed precision, and the table that holds it.
#pragma once

#include "ragtag/kernels/cpu/bfloat16/conversions.hpp"
#include "ragtag/kernels/cpu/product/multiply.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
Memory<T> round_matrix(const Bfloat16Kernels<T>& kernels, MatrixView<const T> from, Int rows, Int columns) {
  Memory<T> pairs(rows * pairs_for(columns));
  const MatrixView<T> to{.data = pairs.write(), .row_stride = pairs_for(columns)};
  parallel_ranges(rows, rows * columns / 2, [&](Int begin, Int end) {
    kernels.round_rows(from.from(begin), end - begin, columns, to.from(begin));
  });
  return pairs;
}

/// While a tape records, the floats keep their rounded copy, so that all ops that need it for their backward pass share
/// one.
template <class T>
Memory<T> rounded_storage(const Bfloat16Kernels<T>& kernels, const Storage& floats, Int rows, Int columns) {
  const Storage::Layout layout{.kind = Storage::Layout::Kind::rounded_rows, .rows = rows, .columns = columns};
  if (const Storage* kept = floats.derived(layout)) return Memory<T>(*kept);
  Memory<T> pairs =
      round_matrix<T>(kernels, {.data = static_cast<const T*>(floats.read()), .row_stride = columns}, rows, columns);
  if (Scoped<void, ScopeKind::recording>::current() != nullptr) floats.keep_derived(layout, pairs.storage);
  return pairs;
}

template <class T>
Memory<T> widened_storage(const Bfloat16Kernels<T>& kernels, const Storage& pairs, Int rows, Int columns) {
  Memory<T> floats(rows * columns);
  const MatrixView<const T> from{.data = static_cast<const T*>(pairs.read()), .row_stride = pairs_for(columns)};
  const MatrixView<T> to{.data = floats.write(), .row_stride = columns};
  parallel_ranges(rows, rows * columns, [&](Int begin, Int end) {
    kernels.widen_rows(from.from(begin), end - begin, columns, to.from(begin));
  });
  return floats;
}

/// Some of the rows that a factor has in memory, rounded: where they lie if they are so already, and else in `scratch`.
template <class T>
MatrixView<const T> rounded_rows_of(const Bfloat16Kernels<T>& kernels, const Factor<T>& factor, Int first, Int count,
                                    Int columns, T* scratch) {
  const MatrixView<const T> rows{.data = factor.data, .row_stride = factor.stride};
  if (factor.is_rounded) return rows.from(first);
  const MatrixView<T> to{.data = scratch, .row_stride = pairs_for(columns)};
  if (factor.data != nullptr) {
    kernels.round_rows(rows.from(first), count, columns, to);
  } else {
    List<T> restored(columns);
    for (Int i = 0; i < count && columns > 0; ++i) {
      factor.weights->compact_form()->restore_row(first + i, restored.data());
      kernels.round_rows({.data = restored.data()}, 1, columns, to.from(i));
    }
  }
  return to.to_read();
}

/// All panels of b.
template <class T>
void pack_rounded(const Bfloat16Kernels<T>& kernels, const Factor<T>& b, Int depth, Int columns, T* to) {
  const Int panel = kernels.tiles.panel;
  const Int pairs = pairs_for(depth);
  if (b.transposed) {
    return parallel_ranges(ceil_div(columns, panel), depth * columns, [&](Int begin, Int end) {
      Memory<T> scratch(panel * pairs);
      for (Int column = begin * panel; column < end * panel; column += panel) {
        const Int count = smaller(panel, columns - column);
        const MatrixView<const T> rows = rounded_rows_of(kernels, b, column, count, depth, scratch.write());
        kernels.floats->pack_panel(rows.transposed(), pairs, count, to + column * pairs);
      }
    });
  }
  constexpr Int band = 16;  // so many rows are read side by side
  parallel_ranges(ceil_div(depth, band), depth * columns, [&](Int begin, Int end) {
    Memory<T> scratch(band * pairs_for(columns));
    for (Int k = begin * band; k < end * band; k += band) {
      const Int count = smaller(band, depth - k);
      const MatrixView<const T> rows = rounded_rows_of(kernels, b, k, count, columns, scratch.write());
      for (Int column = 0; column < columns; column += panel)
        kernels.pair_rows(rows.from(0, column / 2), count, smaller(panel, columns - column), panel,
                          {.data = to + column * pairs + k / 2 * panel, .row_stride = panel});
    }
  });
}

template <class T>
void multiply_rounded(const Product<T>& product, RegionKernel<T> epilogue) {
  const Bfloat16Kernels<T>& kernels = *product.rounding;
  const Int panel = kernels.tiles.panel;
  Product<T> of_pairs = product;
  of_pairs.depth = pairs_for(product.depth);

  Memory<T> scratch;
  const T* const packed = cached_packing(
      product.b.weights, layout_of_panels(product, panel), round_up(product.columns, panel) * of_pairs.depth, scratch,
      [&](T* to) { pack_rounded(kernels, product.b, product.depth, product.columns, to); });
  Memory<T> rounded;
  if (!product.a.is_rounded) {
    const auto [rows, columns] =
        product.a.transposed ? std::pair{product.depth, product.rows} : std::pair{product.rows, product.depth};
    rounded = round_matrix<T>(kernels, {.data = product.a.data, .row_stride = product.a.stride}, rows, columns);
    of_pairs.a.data = rounded.read();
    of_pairs.a.stride = pairs_for(columns);
  }
  // A band starts at a multiple of `tile_rows`, and so at the start of a pair.
  const auto pair_band = [&](const Region& band, MatrixView<T>& to) {
    const MatrixView<const T> rows{.data = of_pairs.a.data, .row_stride = of_pairs.a.stride};
    const Int first = 2 * band.first_column;
    kernels.pair_rows(rows.from(first, band.first_row / 2), smaller(2 * band.columns(), product.depth - first),
                      band.rows(), band_rows, to.transposed());
  };
  const LeftFactor<T> a =
      product.a.transposed ? LeftFactor<T>{.fetch = pair_band, .is_transposed = true} : LeftFactor<T>{};
  multiply_packed<T, T>(of_pairs, a, {packed, &kernels.tiles}, epilogue);
}

/// `PairSet` is the extension of `Set` that multiplies pairs.
template <class Set, class PairSet, class T>
inline constexpr Bfloat16Kernels<T> bfloat16_kernels_for{.tiles = micro_kernels_for<PairSet, T>(),
                                                         .floats = &product_kernels_for<Set, T>,
                                                         .round_rows = kernel_entry<PairSet, &round_rows<PairSet, T>>,
                                                         .widen_rows = kernel_entry<Set, &widen_rows<Set, T>>,
                                                         .pair_rows = kernel_entry<Set, &pair_rows<Set, T>>,
                                                         .rounded = &rounded_storage<T>,
                                                         .widened = &widened_storage<T>,
                                                         .pack = &pack_rounded<T>,
                                                         .multiply = &multiply_rounded<T>};

inline namespace RAGTAG_CPU {

/// Whether the set that the kernels use has an extension that multiplies bfloat16, and the processor gains by it.
inline bool has_bfloat16() {
  const auto is_extended = []<class Set>(Set) { return std::is_base_of_v<Set, Bfloat16Set>; };
  return processor().has_fast_bfloat16 && choose<float>(is_extended);
}

/// Null if the processor has none, and for doubles.
template <class T>
const Bfloat16Kernels<T>* bfloat16_kernels() {
  if (!has_bfloat16()) return nullptr;
  return choose<T>([]<class Set>(Set) -> const Bfloat16Kernels<T>* {
    if constexpr (std::is_base_of_v<Set, Bfloat16Set> && std::is_same_v<T, float>)
      return &bfloat16_kernels_for<Set, Bfloat16Set, T>;
    else return nullptr;
  });
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
