// 3 x 3 convolution with a quarter of the multiplications (Lavin and Gray, 2016). The result is cut into tiles of 4 x 4
// positions, each of which reads 6 x 6 pixels. Transformed, each of a tile's 36 cells meets only the same cell of the
// transformed filters, so the convolution is 36 matrix products [tile][input] by [input][output].
//
//   forward            y  = A' [sum over inputs of (G g G') * (B' d B)] A
//   filter gradient    dg = G' [sum over tiles of (B' d B) * (A dy A')] G
#pragma once

#include "ragtag/kernels/cpu/convolution/filters.hpp"
#include "ragtag/kernels/cpu/convolution/winograd_transforms.hpp"

namespace RAGTAG_NAMESPACE::detail::winograd {

inline constexpr Int cells = Int{pixels} * pixels, tile_positions = Int{outputs} * outputs;

/// With fewer channels the transforms cost more than they save. With more, the transformed filters, which are four
/// times as large, come from memory too slowly. The images' sizes play no part, lest a result depend on its batch.
inline bool pays_off(const Patches& patches, Int input_channels, Int output_channels) {
  const auto fits = [](const KernelAxis& axis) { return axis.taps == taps && axis.stride == 1 && axis.dilation == 1; };
  return fits(patches.axes[1]) && fits(patches.axes[2]) && smaller(input_channels, output_channels) >= 32 &&
         input_channels * output_channels <= Int{256} * 512;
}

/// The tiles of images with two axes, as the positions of two larger kernels: one reads their pixels, and the other
/// covers their results.
struct Tiles {
  Patches inputs{}, results{};

  explicit Tiles(const Patches& patches) {
    inputs.axes[1] = inputs.axes[2] = {.taps = pixels, .stride = outputs};
    results.axes[1] = results.axes[2] = {.taps = outputs, .stride = outputs};
    for (const Image& image : patches.images) {
      const Coordinates tiles{1, ceil_div(image.positions[1], outputs), ceil_div(image.positions[2], outputs)};
      inputs.add({.pixels = image.pixels, .positions = tiles, .front = image.front});
      results.add({.pixels = image.positions, .positions = tiles});
    }
  }

  Int count() const { return inputs.positions; }
};

/// [tile][tap]
template <class T>
List<T*> table_of(const Patches& tiles, MatrixView<T> values, T* outside, Int first, Int last) {
  List<T*> table((last - first) * tiles.taps());
  point_at_pixels<T>(tiles, values, outside, first, last, {.data = table.data(), .row_stride = tiles.taps()});
  return table;
}

/// From a pixel to the same one of the next tile.
inline Int tile_step(Int channels) { return outputs * channels; }

/// For each cell, a matrix [square][channel], with a table of addresses for the transforms.
template <class T>
struct CellMatrices {
  Int step;  // a cache line more than needed, which spreads the cells over the cache's sets
  Memory<T> values;
  List<T*> table;

  CellMatrices(Int cell_count, Int squares, Int channels)
      : step(round_up(squares * channels, 32) + 16), values(cell_count * step), table(squares * cell_count) {
    T* const first = values.write();
    for (Int square = 0; square < squares; ++square) {
      for (Int cell = 0; cell < cell_count; ++cell)
        table[square * cell_count + cell] = first + cell * step + square * channels;
    }
  }

  T* of(Int cell) const { return table[cell]; }
};

inline namespace RAGTAG_CPU {

/// [cell][panel][input][output in the panel]
template <class T>
void transform_filters(const ProductKernels<T>& kernels, const Filters<T>& filters, T* to) {
  const Int panel = kernels.tiles.panel;
  const Int panels = ceil_div(filters.outputs, panel);
  const Int size = filters.inputs * panel;
  parallel_ranges(panels, cells * panels * size, [&](Int begin, Int end) {
    Memory<T> plain(filters.taps.size() * size);
    for (Int number = begin; number < end; ++number) {
      filters.fill_panel(kernels, 0, number * panel, filters.inputs, plain.write());
      const T* by_tap[taps * taps];
      T* by_cell[cells];
      for (Int tap = 0; tap < filters.taps.size(); ++tap) by_tap[tap] = plain.read() + tap * size;
      for (Int cell = 0; cell < cells; ++cell) by_cell[cell] = to + (cell * panels + number) * size;
      for_each(flat<T>(size), Transform<T, from_filter>{.x = by_tap, .y = by_cell});
    }
  });
}

/// All three steps for some tiles, whose cells stay in the second-level cache between them.
template <class T>
void convolve_tiles(const MicroKernels<T>& kernels, const ConvolutionPass<T>& pass, const Tiles& tiles,
                    const T* filters, Int first, Int last) {
  const Int count = last - first;
  const Int depth = pass.filters.inputs;
  const Int columns = pass.filters.outputs;
  // A cell's inputs lie one slot further on than its products, which thus overwrite inputs that have been used.
  const Int stride = larger(depth, columns);
  const CellMatrices<T> slots(cells + 1, count, stride);
  const auto slots_of = [&](Int tile) { return slots.table.data() + tile * (cells + 1); };

  const List<T> zeros(depth);
  const List<const T*> inputs = table_of<const T>(tiles.inputs, pass.pixels, zeros.data(), first, last);
  for (Int tile = 0; tile < count; ++tile) {
    for_each(flat<T>(depth),
             Transform<T, from_pixels>{
                 .x = inputs.data() + tile * cells, .y = slots_of(tile) + 1, .x_ahead = tile_step(depth)});
  }

  const Int filter_step = round_up(columns, kernels.panel) * depth;
  for (Int cell = 0; cell < cells; ++cell) {
    kernels.multiply({.rows = count,
                      .columns = columns,
                      .depth = depth,
                      .a = {.data = slots.of(cell + 1), .row_stride = stride},
                      .b = {.data = filters + cell * filter_step, .step = kernels.panel * depth},
                      .c = {.data = slots.of(cell), .row_stride = stride},
                      .upcoming = {.data = reinterpret_cast<const char*>(filters + (cell + 1) % cells * filter_step),
                                   .bytes = filter_step * Int{sizeof(T)}}});
  }

  List<T> dropped(columns);
  const List<T*> results =
      table_of<T>(tiles.results, {.data = pass.out, .row_stride = columns}, dropped.data(), first, last);
  for (Int tile = 0; tile < count; ++tile) {
    T* const* const own = results.data() + tile * tile_positions;
    for_each(flat<T>(columns),
             Transform<T, to_outputs>{.x = slots_of(tile), .y = own, .bias = pass.bias, .y_ahead = tile_step(columns)});
    for (Int row = 0; pass.epilogue && row < tile_positions && own[row] != dropped.data(); row += outputs) {
      const Int position = (own[row] - pass.out) / columns;
      pass.run_epilogue(position, position + (std::find(own + row, own + row + outputs, dropped.data()) - (own + row)));
    }
  }
}

template <class T>
void convolve(const ProductKernels<T>& kernels, const ConvolutionPass<T>& pass) {
  const Filters<T>& filters = pass.filters;
  const Int panel = kernels.tiles.panel;
  Memory<T> scratch;
  const T* const transformed =
      cached_packing(&filters.weights.storage, filters.layout(Storage::Layout::Kind::winograd_filters, panel),
                     cells * round_up(filters.outputs, panel) * filters.inputs, scratch,
                     [&](T* to) { transform_filters(kernels, filters, to); });
  const Tiles tiles(pass.patches);
  const Int multiply_adds = tiles.count() * cells * filters.inputs * filters.outputs;
  count_multiply_adds(multiply_adds);
  const Int threads = threads_for(multiply_adds / multiply_adds_per_element);
  // Each block reads all the filters, so it has 24 tiles even if they overflow the cache.
  const Int fitting =
      kernels.tiles.cache_bytes / 2 / (cells * larger(filters.inputs, filters.outputs) * Int{sizeof(T)});
  const Int block = round_up(smaller(larger(fitting, 24), ceil_div(tiles.count(), threads)), tile_rows);
  run_tasks(ceil_div(tiles.count(), block), threads, [&](Int task) {
    convolve_tiles(kernels.tiles, pass, tiles, transformed, task * block, smaller((task + 1) * block, tiles.count()));
  });
}

/// Threads share the tiles of a block to transform them, and then its cells to multiply them.
template <class T>
void sum_filter_gradients(const FilterGradientPass<T>& pass) {
  const Tiles tiles(pass.patches);
  const Int block = ceil_div(tiles.count(), ceil_div(tiles.count(), 128));
  const Int size = pass.inputs * pass.outputs;
  const List<T> zeros(larger(pass.inputs, pass.outputs));
  const CellMatrices<T> inputs(cells, block, pass.inputs);
  const CellMatrices<T> gradients(cells, block, pass.outputs);
  const CellMatrices<T> sums(cells, 1, size);
  for (Int first = 0; first < tiles.count(); first += block) {
    const Int count = smaller(block, tiles.count() - first);
    parallel_ranges(count, count * cells * (pass.inputs + pass.outputs), [&](Int begin, Int end) {
      const auto x = table_of<const T>(tiles.inputs, pass.pixels, zeros.data(), first + begin, first + end);
      const auto dy = table_of<const T>(tiles.results, pass.dy, zeros.data(), first + begin, first + end);
      for_each(Grid<T>{end - begin, pass.inputs},
               Transform<T, from_pixels>{
                   .x = x.data(), .y = inputs.table.data() + begin * cells, .x_ahead = tile_step(pass.inputs)});
      for_each(Grid<T>{end - begin, pass.outputs},
               Transform<T, from_output_gradient>{
                   .x = dy.data(), .y = gradients.table.data() + begin * cells, .x_ahead = tile_step(pass.outputs)});
    });
    multiply(Product<T>{.rows = pass.inputs,
                        .columns = pass.outputs,
                        .depth = count,
                        .a = {.data = inputs.of(0), .stride = pass.inputs, .transposed = true},
                        .b = {.data = gradients.of(0), .stride = pass.outputs},
                        .c = sums.of(0),
                        .accumulate = first > 0,
                        .count = cells,
                        .a_step = inputs.step,
                        .b_step = gradients.step,
                        .c_step = sums.step});
  }
  T* by_tap[taps * taps];
  for (Int tap = 0; tap < Int{taps} * taps; ++tap) by_tap[tap] = pass.sums + tap * size;
  for_each(flat<T>(size), Transform<T, to_filter_gradient>{.x = sums.table.data(), .y = by_tap});
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail::winograd
