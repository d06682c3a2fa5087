// Weights that half precision holds exactly, as those of models that were trained in it. Products are still in float,
// with the same results; but one with few rows waits for memory, and now reads half as much.
#pragma once

#include "ragtag/kernels/cpu/formats/packed.hpp"

namespace RAGTAG_NAMESPACE::detail {

// The counts of these two are multiples of the vector width.

template <class Set, class T>
RAGTAG_INLINE void widen_halves(const Half* from, Int count, T* to) {
  for (Int i = 0; i < count; i += Set::template width<T>) Set::store(to + i, Set::template widen<T>(from + i));
}

template <class Set, class T>
RAGTAG_INLINE void narrow_to_halves(const T* from, Int count, Half* to) {
  for (Int i = 0; i < count; i += Set::template width<T>) Set::narrow(to + i, Set::load(from + i));
}

template <class Set, class T>
RAGTAG_INLINE bool fits_halves(const T* values, Int count) {
  using V = VectorOf<T, Set>;
  for (Int i = 0; i < count; i += V::width) {
    const V x = Set::load(values + i, static_cast<int>(smaller(V::width, count - i)));
    Half halves[V::width];
    Set::narrow(halves, x);
    const V differs = math::select(Set::template widen<T>(halves) == x, V(T{0}), V(T{1}));
    if (Set::any(differs > V(T{0}))) return false;
  }
  return true;
}

template <class T>
struct HalfKernels {
  const ProductKernels<T>* products;
  MicroKernels<T, Half> tiles;
  void (*widen)(const Half* from, Int count, T* to);
  void (*narrow)(const T* from, Int count, Half* to);
  bool (*fits)(const T* values, Int count);
};

template <class Set, class T>
inline constexpr HalfKernels<T> half_kernels_for{.products = &product_kernels_for<Set, T>,
                                                 .tiles = micro_kernels_for<Set, T, Half>(),
                                                 .widen = kernel_entry<Set, &widen_halves<Set, T>>,
                                                 .narrow = kernel_entry<Set, &narrow_to_halves<Set, T>>,
                                                 .fits = kernel_entry<Set, &fits_halves<Set, T>>};

inline namespace RAGTAG_CPU {

/// Null for doubles, and for a set that cannot convert.
template <class T>
const HalfKernels<T>* half_kernels() {
  return choose<T>([]<class Set>(Set) -> const HalfKernels<T>* {
    if constexpr (Set::has_halves && std::is_same_v<T, float>) return &half_kernels_for<Set, T>;
    else return nullptr;
  });
}

}  // namespace RAGTAG_CPU

template <class T>
class HalfWeights : public CompactWeights<T> {
 public:
  HalfWeights(const HalfKernels<T>& kernels, const WeightRows<T>& weights)
      : CompactWeights<T>(weights.outputs, weights.inputs),
        kernels_(kernels),
        panel_(kernels.tiles.panel),
        size_(round_up(weights.outputs, panel_) * weights.inputs),
        packed_(size_) {
    Half* const packed = packed_.write();
    weights.for_each_panel(panel_, [&, inputs = weights.inputs](Int first, const T* values) {
      List<T> panel(panel_ * inputs);
      kernels.products->pack_panel(as_right_factor(values, inputs), inputs, panel_, panel.data());
      kernels.narrow(panel.data(), panel.size(), packed + first * inputs);
    });
  }

  int bits() const override { return 16; }

  std::unique_ptr<CompactForm> part(Int first, Int end) const override {
    return std::make_unique<HalfWeights>(kernels_, WeightRows<T>::of(*this, first, end));
  }

  /// The row's halves are gathered, and then widened a panel's worth at a time.
  void restore_row(Int row, void* out) const override {
    const Int inputs = this->columns;
    const Half* const from = packed_.read() + row / panel_ * panel_ * inputs + row % panel_;
    for (Int first = 0; first < inputs; first += widest_panel) {
      const Int count = smaller(widest_panel, inputs - first);
      Half halves[widest_panel]{};
      T values[widest_panel];
      for (Int k = 0; k < count; ++k) halves[k] = from[(first + k) * panel_];
      kernels_.widen(halves, widest_panel, values);
      std::memcpy(static_cast<T*>(out) + first, values, bytes_for<T>(count));
    }
  }

  void multiply(const Product<T>& product, RegionKernel<T> epilogue) const override {
    // From so many rows on, converting once costs less than converting for each tile.
    const Int many_rows = processor().widens_halves_freely ? 1024 : 96;
    if (product.rows < many_rows)
      return multiply_packed<T, Half>(product, {}, {packed_.read(), &kernels_.tiles}, epilogue);
    Memory<T> widened(size_);
    T* const to = widened.write();
    parallel_ranges(size_ / panel_, size_, [&](Int begin, Int end) {
      kernels_.widen(packed_.read() + begin * panel_, (end - begin) * panel_, to + begin * panel_);
    });
    multiply_packed<T, T>(product, {}, {widened.read(), &kernels_.products->tiles}, epilogue);
  }

 private:
  const HalfKernels<T>& kernels_;
  Int panel_, size_;
  Memory<T, Half> packed_;
};

}  // namespace RAGTAG_NAMESPACE::detail
