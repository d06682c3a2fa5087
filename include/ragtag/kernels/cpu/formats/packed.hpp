// Weights that are held only as packed floats or doubles.
#pragma once

#include "ragtag/kernels/cpu/product/multiply.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The transpose of weights [outputs, inputs], which is the right factor of their product.
template <class T>
MatrixView<const T> as_right_factor(const T* weights, Int inputs) {
  return {.data = weights, .row_stride = 1, .column_stride = inputs};
}

template <class T>
class PackedWeights : public CompactWeights<T> {
 public:
  PackedWeights(const ProductKernels<T>& kernels, const WeightRows<T>& weights)
      : CompactWeights<T>(weights.outputs, weights.inputs),
        kernels_(kernels),
        packed_(round_up(weights.outputs, kernels.tiles.panel) * weights.inputs) {
    T* const packed = packed_.write();
    weights.for_each_panel(kernels.tiles.panel, [&](Int first, const T* values) {
      kernels.pack_panel(as_right_factor(values, weights.inputs), weights.inputs, kernels.tiles.panel,
                         packed + first * weights.inputs);
    });
  }

  int bits() const override { return 8 * sizeof(T); }

  std::unique_ptr<CompactForm> part(Int first, Int end) const override {
    return std::make_unique<PackedWeights>(kernels_, WeightRows<T>::of(*this, first, end));
  }

  void restore_row(Int row, void* out) const override {
    const Int panel = kernels_.tiles.panel;
    const T* const from = packed_.read() + row / panel * panel * this->columns + row % panel;
    for (Int k = 0; k < this->columns; ++k) static_cast<T*>(out)[k] = from[k * panel];
  }

  void multiply(const Product<T>& product, RegionKernel<T> epilogue) const override {
    multiply_packed<T, T>(product, {}, {packed_.read(), &kernels_.tiles}, epilogue);
  }

 private:
  const ProductKernels<T>& kernels_;
  Memory<T> packed_;
};

}  // namespace RAGTAG_NAMESPACE::detail
