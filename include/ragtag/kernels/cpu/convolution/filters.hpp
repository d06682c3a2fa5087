// A convolution's weights, from PyTorch's layout into the one that the products read, and what else all methods of
// convolving are told.
#pragma once

#include "ragtag/core/random.hpp"
#include "ragtag/kernels/cpu/convolution/patches.hpp"
#include "ragtag/kernels/dense/affine.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Some taps of weights that lie [group][output][input][tap], or if transposed [group][input][output][tap].
template <class T>
struct Filters {
  const Memory<T>& weights;
  Int groups, inputs, outputs;  // the channels are those of one group
  Int all_taps;
  const List<Int>& taps;
  bool transposed;

  /// What tells their packed form from the weights' other ones.
  Storage::Layout layout(Storage::Layout::Kind kind, Int panel, bool is_rounded = false) const {
    std::uint64_t variant = subkey(static_cast<std::uint64_t>(groups), transposed ? 1U : 0U);
    for (const Int tap : taps) variant = subkey(variant, static_cast<std::uint64_t>(tap));
    return {
        .kind = kind, .rows = inputs, .columns = outputs, .panel = panel, .is_rounded = is_rounded, .variant = variant};
  }

  /// One panel of a group's filters, from the output `first` on, as [tap][input][output]. Each tap has `tap_rows`
  /// rows, of which those beyond the inputs stay as they are.
  void fill_panel(const ProductKernels<T>& kernels, Int group, Int first, Int tap_rows, T* to) const {
    const Int panel = kernels.tiles.panel;
    const Int count = smaller(panel, outputs - first);
    const T* const own = weights.read() + group * outputs * inputs * all_taps;
    Memory<T> by_input;
    if (!transposed) {
      by_input = Memory<T>(inputs * all_taps * panel);
      const MatrixView<const T> rows{.data = own, .row_stride = inputs * all_taps};
      kernels.pack_panel(rows.from(first).transposed(), inputs * all_taps, count, by_input.write());
    }
    for (Int input = 0; input < inputs; ++input) {
      for (Int i = 0; i < taps.size(); ++i) {
        T* const row = to + (i * tap_rows + input) * panel;
        if (transposed) {
          const T* const from = own + (input * outputs + first) * all_taps + taps[i];
          for (Int j = 0; j < count; ++j) row[j] = from[j * all_taps];
          std::fill(row + count, row + panel, T{0});
        } else {
          std::copy_n(by_input.read() + (input * all_taps + taps[i]) * panel, panel, row);
        }
      }
    }
  }
};

/// out[position] = bias + the position's patch of `pixels`, times the filters; and then the epilogue.
template <class T>
struct ConvolutionPass {
  const Patches& patches;
  Filters<T> filters;
  MatrixView<const T> pixels;
  const T* bias;  // may be null
  T* out;
  RegionKernel<T> epilogue;
  Rounding<T> rounding;  // if set, the pixels are rounded already

  Grid<T> result_grid() const { return {patches.positions, filters.groups * filters.outputs}; }

  void run_epilogue(Int first, Int last) const {
    if (epilogue)
      epilogue(result_grid(),
               Region{.first_row = first, .last_row = last, .first_column = 0, .last_column = whole_row});
  }
};

/// The filters' gradient: sums[group][tap][input][output] = the sum over positions of patch[tap][input] dy[output].
template <class T>
struct FilterGradientPass {
  const Patches& patches;
  Int groups, inputs, outputs;
  MatrixView<const T> pixels, dy;
  T* sums;
  Rounding<T> rounding;  // if set, the pixels and dy are rounded already

  Int size() const { return groups * patches.taps() * inputs * outputs; }

  /// The positions are cut into parts with sums of their own, so that threads can share them. The cuts do not depend on
  /// the thread count, and the parts' sums take 4 MB at most.
  Int parts() const { return std::clamp(smaller(patches.positions / 512, (Int{1} << 20) / size()), Int{1}, Int{64}); }
  Int first_position_of(Int part) const { return patches.positions * part / parts(); }
};

}  // namespace RAGTAG_NAMESPACE::detail
