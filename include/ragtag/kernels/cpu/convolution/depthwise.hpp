// Depthwise convolution: each channel has a filter of its own, so vectors run along the channels and there is no matrix
// product. The kernels take a few positions at a time, and find their pixels through a table of addresses.
#pragma once

#include "ragtag/kernels/cpu/convolution/filters.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Two multipliers with a latency of four need eight sums in flight.
inline constexpr int depthwise_positions = 8;

/// The addresses of some neighbouring positions' pixels, as [tap][position]. Zeros stand in for what is missing.
template <class T>
class DepthwiseTable {
 public:
  DepthwiseTable(const Patches& patches, MatrixView<const T> pixels, Int channels)
      : patches_(patches), pixels_(pixels), zeros_(channels), table_(patches.taps() * depthwise_positions) {}

  const T* const* from(Int first, Int count) {
    if (count < depthwise_positions) std::fill(table_.begin(), table_.end(), zeros());
    point_at_pixels<const T>(patches_, pixels_, zeros(), first, first + count,
                             {.data = table_.data(), .row_stride = 1, .column_stride = depthwise_positions});
    return table_.data();
  }

 private:
  const T* zeros() const { return zeros_.data(); }

  const Patches& patches_;
  MatrixView<const T> pixels_;
  List<T> zeros_;
  List<const T*> table_;
};

template <class T>
struct DepthwiseForward {
  const T* const* table;
  Int count, taps, channels;
  const T* filters;  // [tap][channel]
  const T* bias;
  T* out;

  template <class At>
  RAGTAG_INLINE void operator()(const At& at) const {
    using V = typename At::Value;
    V sums[depthwise_positions];
    RAGTAG_UNROLL
    for (V& sum : sums) sum = bias != nullptr ? at.load(bias + at.column) : V(T{0});
    for (Int tap = 0; tap < taps; ++tap) {
      const V weight = at.load(filters + (tap * channels + at.column));
      RAGTAG_UNROLL
      for (int i = 0; i < depthwise_positions; ++i)
        sums[i] = math::multiply_add(weight, at.load(table[tap * depthwise_positions + i] + at.column), sums[i]);
    }
    RAGTAG_UNROLL
    for (int i = 0; i < depthwise_positions; ++i) {
      if (i < count) at.store(out + (i * channels + at.column), sums[i]);
    }
  }
};

template <class T>
struct DepthwiseFilterGradient {
  const T* const* table;
  Int count, taps, channels;
  const T* dy;
  T* sums;  // [tap][channel], to add to

  template <class At>
  RAGTAG_INLINE void operator()(const At& at) const {
    using V = typename At::Value;
    V gradients[depthwise_positions];
    RAGTAG_UNROLL
    for (int i = 0; i < depthwise_positions; ++i)
      gradients[i] = i < count ? at.load(dy + (i * channels + at.column)) : V(T{0});
    for (Int tap = 0; tap < taps; ++tap) {
      T* const own = sums + (tap * channels + at.column);
      V sum = at.load(own);
      RAGTAG_UNROLL
      for (int i = 0; i < depthwise_positions; ++i)
        sum = math::multiply_add(gradients[i], at.load(table[tap * depthwise_positions + i] + at.column), sum);
      at.store(own, sum);
    }
  }
};

inline namespace RAGTAG_CPU {

template <class T>
void convolve_depthwise(const ConvolutionPass<T>& pass) {
  const Filters<T>& filters = pass.filters;
  const Int channels = filters.groups;
  const Int taps = filters.taps.size();
  Memory<T> scratch;
  const T* const by_tap = cached_packing(&filters.weights.storage, filters.layout(Storage::Layout::Kind::filters, 0),
                                         taps * channels, scratch, [&](T* to) {
                                           const T* const weights = filters.weights.read();
                                           for (const Int tap : filters.taps) {
                                             for (Int channel = 0; channel < channels; ++channel)
                                               *to++ = weights[channel * filters.all_taps + tap];
                                           }
                                         });
  const Int positions = pass.patches.positions;
  parallel_ranges(positions, positions * channels * taps / 4, [&](Int begin, Int end) {
    DepthwiseTable<T> table(pass.patches, pass.pixels, channels);
    for (Int first = begin; first < end; first += depthwise_positions) {
      const Int count = smaller(depthwise_positions, end - first);
      for_each(flat<T>(channels), DepthwiseForward<T>{.table = table.from(first, count),
                                                      .count = count,
                                                      .taps = taps,
                                                      .channels = channels,
                                                      .filters = by_tap,
                                                      .bias = pass.bias,
                                                      .out = pass.out + first * channels});
      pass.run_epilogue(first, first + count);
    }
  });
}

/// Writes the sums of each of the pass's parts, one after the other, each as [tap][channel].
template <class T>
void sum_depthwise_gradients(const FilterGradientPass<T>& pass, T* part_sums) {
  const Int channels = pass.groups;
  run_tasks(pass.parts(), threads_for(pass.patches.positions * pass.size() / 4), [&](Int part) {
    DepthwiseTable<T> table(pass.patches, pass.pixels, channels);
    T* const sums = part_sums + part * pass.size();
    std::fill_n(sums, pass.size(), T{0});
    const Int end = pass.first_position_of(part + 1);
    for (Int first = pass.first_position_of(part); first < end; first += depthwise_positions) {
      const Int count = smaller(depthwise_positions, end - first);
      for_each(flat<T>(channels), DepthwiseFilterGradient<T>{.table = table.from(first, count),
                                                             .count = count,
                                                             .taps = pass.patches.taps(),
                                                             .channels = channels,
                                                             .dy = pass.dy.row(first),
                                                             .sums = sums});
    }
  });
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
