// A convolution's filters in eight bits: a linear layer's, on rows of patches. So each patch has a scale of its own.
#pragma once

#include "ragtag/kernels/cpu/convolution/filters.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Of a convolution with one group, whose weights lie [output][input][tap].
template <class T>
class Int8Filters : public CompactForm {
 public:
  /// `round` makes the form of a linear layer's weights from their rows.
  Int8Filters(const T* weights, Int outputs, Int inputs, Int taps, const auto& round)
      : CompactForm(outputs, inputs * taps, sizeof(T)), taps_(taps) {
    is_of_filters = true;
    List<T> reordered(rows * columns);
    for (Int row = 0; row < rows; ++row) {
      for (Int i = 0; i < columns; ++i) reordered[row * columns + column_of(i)] = weights[row * columns + i];
    }
    by_tap_ = round(WeightRows<T>::of(reordered.data(), rows, columns));
  }

  /// Null unless the filters' weights are in this form.
  static const Int8Filters* of(const Filters<T>& filters) {
    const CompactForm* const form = filters.weights.storage.compact_form();
    if (form == nullptr || !form->is_of_filters || filters.groups > 1 || filters.transposed) return nullptr;
    const auto* const own = static_cast<const Int8Filters*>(form);
    return own->rows == filters.outputs && own->taps_ == filters.all_taps ? own : nullptr;
  }

  int bits() const override { return 8; }

  void restore_row(Int row, void* out) const override {
    List<T> reordered(columns);
    by_tap_->restore_row(row, reordered.data());
    for (Int i = 0; i < columns; ++i) static_cast<T*>(out)[i] = reordered[column_of(i)];
  }

  void convolve(const ConvolutionPass<T>& pass) const {
    const Int positions = pass.patches.positions;
    const PatchMatrix<T> patches(pass.patches, pass.pixels, pass.filters.inputs);
    count_multiply_adds(positions * rows * columns);
    run_tasks(ceil_div(positions, band_rows), threads_for(positions * rows * columns / multiply_adds_per_element),
              [&](Int task) {
                const Region band{.first_row = task * band_rows,
                                  .last_row = smaller((task + 1) * band_rows, positions),
                                  .first_column = 0,
                                  .last_column = columns};
                Memory<T> scratch(band.rows() * columns);
                MatrixView<T> a{.data = scratch.write(), .row_stride = columns};
                patches.fetch(band, a);
                const Product<T> product{.rows = band.rows(),
                                         .columns = rows,
                                         .depth = columns,
                                         .a = {.data = a.data, .stride = a.row_stride},
                                         .c = pass.out + band.first_row * rows,
                                         .bias = pass.bias};
                static_cast<const CompactWeights<T>&>(*by_tap_).multiply(product, {});
                pass.run_epilogue(band.first_row, band.last_row);
              });
  }

 private:
  /// From [input][tap] to [tap][input].
  Int column_of(Int i) const { return i % taps_ * (columns / taps_) + i / taps_; }

  Int taps_;
  std::unique_ptr<CompactForm> by_tap_;
};

}  // namespace RAGTAG_NAMESPACE::detail
