// Convolution as a matrix product whose left factor, the patches, is gathered a few rows at a time into the first-level
// cache. Bias and activation are that product's own.
#pragma once

#include "ragtag/kernels/cpu/convolution/filters.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// [group][panel], each of `words` rows.
template <class T>
void pack_filters(const ProductKernels<T>& kernels, const Filters<T>& filters, Rounding<T> rounding, Int words, T* to) {
  const Int panel = kernels.tiles.panel;
  const Int panels = ceil_div(filters.outputs, panel);
  const Int tap_rows = round_up(filters.inputs, rounding != nullptr ? 2 : 1);
  const Int depth = filters.taps.size() * tap_rows;
  parallel_ranges(filters.groups * panels, filters.groups * filters.outputs * depth, [&](Int begin, Int end) {
    Memory<T> floats = rounding != nullptr ? Memory<T>(depth * panel) : Memory<T>();
    if (tap_rows > filters.inputs) std::fill_n(floats.write(), depth * panel, T{0});
    for (Int i = begin; i < end; ++i) {
      T* const own = to + i * words * panel;
      filters.fill_panel(kernels, i / panels, i % panels * panel, tap_rows, rounding != nullptr ? floats.write() : own);
      if (rounding != nullptr) rounding->pack(*rounding, {.data = floats.read(), .stride = panel}, depth, panel, own);
    }
  });
}

template <class T>
void convolve_patches(const ProductKernels<T>& kernels, const ConvolutionPass<T>& pass) {
  const Filters<T>& filters = pass.filters;
  const bool is_rounded = pass.rounding != nullptr;
  const MicroKernels<T>& tiles = is_rounded ? pass.rounding->tiles : kernels.tiles;
  const Int channel_words = is_rounded ? pairs_for(filters.inputs) : filters.inputs;
  const Int words = filters.taps.size() * channel_words;
  const Int group_size = round_up(filters.outputs, tiles.panel) * words;
  Memory<T> scratch;
  const T* const packed = cached_packing(
      &filters.weights.storage, filters.layout(Storage::Layout::Kind::filters, tiles.panel, is_rounded),
      filters.groups * group_size, scratch, [&](T* to) { pack_filters(kernels, filters, pass.rounding, words, to); });
  const Grid<T> results = pass.result_grid();
  count_multiply_adds(results.rows * results.columns * filters.taps.size() * filters.inputs);
  run_independent(filters.groups, [&](Int group) {
    const PatchMatrix<T> patches(pass.patches, pass.pixels.from(0, group * channel_words), channel_words);
    const auto fetch = [&](const Region& region, MatrixView<T>& to) { patches.fetch(region, to); };
    const Product<T> product{.rows = results.rows,
                             .columns = filters.outputs,
                             .depth = words,
                             .c = pass.out + group * filters.outputs,
                             .c_stride = results.columns,
                             .bias = pass.bias != nullptr ? pass.bias + group * filters.outputs : nullptr};
    multiply_packed<T, T>(product, {.fetch = fetch}, {packed + group * group_size, &tiles},
                          filters.groups == 1 ? pass.epilogue : RegionKernel<T>{});
  });
  if (filters.groups > 1 && pass.epilogue) run_on_grid(results, pass.epilogue);
}

/// One task's share of a filter gradient. A block of positions' dy is packed once, and stays in the second-level cache
/// while bands of their patches' columns pass by.
template <class T>
class PatchGradient {
  static constexpr Int block_words = 128;

 public:
  /// So many columns of the patches: gathering fewer would cost more than copying them.
  static constexpr Int band = 96;

  PatchGradient(const ProductKernels<T>& kernels, const FilterGradientPass<T>& pass, Int group)
      : kernels_(kernels),
        pass_(pass),
        tiles_(pass.rounding != nullptr ? pass.rounding->tiles : kernels.tiles),
        per_word_(pass.rounding != nullptr ? 2 : 1),
        patches_(pass.patches, pass.pixels.from(0, group * pass.inputs / per_word_), pass.inputs / per_word_),
        dy_(pass.dy.from(0, group * pass.outputs / per_word_)),
        packed_dy_(block_words * round_up(pass.outputs, tiles_.panel)),
        gathered_(per_word_ * block_words * band) {}

  /// The region's rows are positions, and its columns those of the patches. `sums` is all of the group's.
  void run(const Region& region, T* sums) {
    for (Int first = region.first_row; first < region.last_row; first += per_word_ * block_words) {
      const Int count = smaller(per_word_ * block_words, region.last_row - first);
      const Int depth = ceil_div(count, per_word_);
      pack_dy(first, count);
      for (Int column = region.first_column; column < region.last_column; column += band) {
        const Int columns = smaller(band, region.last_column - column);
        const MatrixView<T> own{.data = sums + column * pass_.outputs, .row_stride = pass_.outputs};
        tiles_.multiply({.rows = columns,
                         .columns = pass_.outputs,
                         .depth = depth,
                         .a = gather(first, count, column, columns).transposed(),
                         .b = {.data = packed_dy_.read(), .step = depth * tiles_.panel},
                         .initial = first > region.first_row ? own.to_read() : MatrixView<const T>{},
                         .c = own});
      }
    }
  }

 private:
  void pack_dy(Int first, Int count) {
    const Rounding<T> rounding = pass_.rounding;
    if (rounding == nullptr) return pack(kernels_, dy_.from(first), count, pass_.outputs, packed_dy_.write());
    rounding->pack(*rounding, {.data = dy_.row(first), .stride = dy_.row_stride, .is_rounded = true}, count,
                   pass_.outputs, packed_dy_.write());
  }

  /// In mixed precision, the pairs must be neighbouring positions, and not neighbouring channels.
  MatrixView<const T> gather(Int first, Int count, Int column, Int columns) {
    const MatrixView<T> rows{.data = gathered_.write(), .row_stride = band / per_word_};
    patches_.copy({.first_row = first,
                   .last_row = first + count,
                   .first_column = column / per_word_,
                   .last_column = (column + columns) / per_word_},
                  rows);
    if (pass_.rounding == nullptr) return rows.to_read();
    const MatrixView<T> paired{.data = rows.data + block_words * band, .row_stride = band};
    pass_.rounding->pair_rows(rows.to_read(), count, columns, round_up(columns, tiles_.width), paired);
    return paired.to_read();
  }

  const ProductKernels<T>& kernels_;
  const FilterGradientPass<T>& pass_;
  const MicroKernels<T>& tiles_;
  Int per_word_;
  PatchMatrix<T> patches_;
  MatrixView<const T> dy_;
  Memory<T> packed_dy_, gathered_;
};

/// Writes the sums of each of the pass's parts, one after the other. Threads share the parts and groups, and if those
/// do not go round evenly, the patches' columns too.
template <class T>
void sum_patch_gradients(const ProductKernels<T>& kernels, const FilterGradientPass<T>& pass, T* part_sums) {
  constexpr Int band = PatchGradient<T>::band;
  const Int columns = pass.patches.taps() * pass.inputs;
  const Int bands = ceil_div(columns, band);
  const Int multiply_adds = pass.patches.positions * pass.size();
  count_multiply_adds(multiply_adds);
  const Int threads = threads_for(multiply_adds / multiply_adds_per_element);
  const Int wholes = pass.parts() * pass.groups;
  const Int shares = wholes >= 8 * threads ? 1 : smaller(bands, threads / std::gcd(threads, wholes));
  const auto run_task = [&](Int task) {
    const Int share = task % shares;
    const Int whole = task / shares;
    const Int part = whole / pass.groups;
    const Region region{.first_row = pass.first_position_of(part),
                        .last_row = pass.first_position_of(part + 1),
                        .first_column = bands * share / shares * band,
                        .last_column = smaller(bands * (share + 1) / shares * band, columns)};
    PatchGradient<T>(kernels, pass, whole % pass.groups).run(region, part_sums + whole * columns * pass.outputs);
  };
  run_tasks(wholes * shares, threads, run_task);
}

}  // namespace RAGTAG_NAMESPACE::detail
