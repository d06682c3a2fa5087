// Weights that bfloat16 holds exactly, as those of most language models. Products are still in float, with the same
// results; but one with few rows waits for memory, and now reads half as much.
#pragma once

#include <bit>

#include "ragtag/kernels/cpu/formats/packed.hpp"

namespace RAGTAG_NAMESPACE::detail {

inline float widened(Bfloat x) { return std::bit_cast<float>(std::uint32_t{static_cast<std::uint16_t>(x)} << 16U); }
/// Towards zero.
inline Bfloat cut_to_bfloat(float x) { return static_cast<Bfloat>(std::bit_cast<std::uint32_t>(x) >> 16U); }

inline bool fits_bfloats(const float* values, Int count) {
  std::uint32_t bits = 0;
  for (Int i = 0; i < count; ++i) bits |= std::bit_cast<std::uint32_t>(values[i]);
  return (bits & 0xffffU) == 0;
}

template <class Set, class T>
inline constexpr MicroKernels<T, Bfloat> bfloat_tiles_for = micro_kernels_for<Set, T, Bfloat>();

inline namespace RAGTAG_CPU {

template <class T>
const MicroKernels<T, Bfloat>& bfloat_tiles() {
  return *choose<T>([]<class Set>(Set) { return &bfloat_tiles_for<Set, T>; });
}

}  // namespace RAGTAG_CPU

template <class T>
class BfloatWeights : public CompactWeights<T> {
 public:
  BfloatWeights(const MicroKernels<T, Bfloat>& tiles, const WeightRows<T>& weights)
      : CompactWeights<T>(weights.outputs, weights.inputs),
        tiles_(tiles),
        packed_(round_up(weights.outputs, tiles.panel) * weights.inputs) {
    Bfloat* const packed = packed_.write();
    weights.for_each_panel(tiles.panel, [&, inputs = weights.inputs, panel = tiles.panel](Int first, const T* values) {
      for (Int row = first; row < first + panel; ++row, values += inputs) {
        Bfloat* const to = packed + start_of(row);
        for (Int k = 0; k < inputs; ++k) to[k * panel] = cut_to_bfloat(values[k]);
      }
    });
  }

  int bits() const override { return 16; }

  std::unique_ptr<CompactForm> part(Int first, Int end) const override {
    return std::make_unique<BfloatWeights>(tiles_, WeightRows<T>::of(*this, first, end));
  }

  void restore_row(Int row, void* out) const override {
    const Bfloat* const from = packed_.read() + start_of(row);
    for (Int k = 0, inputs = this->columns, panel = tiles_.panel; k < inputs; ++k)
      static_cast<T*>(out)[k] = widened(from[k * panel]);
  }

  /// A row has one value in each of its panel's cache lines, so all rows take theirs from a few lines at a time.
  void restore_rows(Int first, Int end, T* out) const override {
    constexpr Int lines = 16;
    const Int inputs = this->columns;
    const Int panel = tiles_.panel;
    if (inputs % lines != 0) return CompactWeights<T>::restore_rows(first, end, out);
    for (Int begin = first, count = 0; begin < end; begin += count) {
      count = smaller(panel - begin % panel, end - begin);
      const Bfloat* starts[widest_panel];
      for (Int i = 0; i < count; ++i) starts[i] = packed_.read() + start_of(begin + i);
      for (Int k = 0; k < inputs; k += lines) {
        for (Int i = 0; i < count; ++i) {
          T* const to = out + (begin - first + i) * inputs + k;
          const Bfloat* const from = starts[i] + k * panel;
          RAGTAG_UNROLL
          for (Int line = 0; line < lines; ++line) to[line] = widened(from[line * panel]);
        }
      }
    }
  }

  void multiply(const Product<T>& product, RegionKernel<T> epilogue) const override {
    multiply_packed<T, Bfloat>(product, {}, {packed_.read(), &tiles_}, epilogue);
  }

 private:
  Int start_of(Int row) const {
    return row / tiles_.panel * tiles_.panel * this->columns + paired_place(row % tiles_.panel, tiles_.width);
  }

  const MicroKernels<T, Bfloat>& tiles_;
  Memory<T, Bfloat> packed_;
};

}  // namespace RAGTAG_NAMESPACE::detail
