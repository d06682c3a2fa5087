// Weights in eight bits, with a scale for each output. Each row of the input gets its own scale when it is multiplied.
#pragma once

#include "ragtag/kernels/cpu/formats/int8_kernels.hpp"
#include "ragtag/kernels/cpu/product/multiply.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Beyond so many inputs, a sum could overflow.
inline constexpr Int most_int8_inputs = 65536;

/// The bytes lie [panel][four inputs][output in the panel][input in the four].
struct Int8Layout {
  Int panel, depth;  // the depth is a multiple of four

  Int start_of(Int output) const { return output / panel * panel * depth + output % panel * 4; }
  Int offset_of(Int input) const { return input / 4 * panel * 4 + input % 4; }
};

template <class T>
class Int8Weights : public CompactWeights<T> {
 public:
  Int8Weights(const ByteKernels<T>& kernels, const WeightRows<T>& weights)
      : Int8Weights(kernels, weights.outputs, weights.inputs) {
    bytes_ = Memory<T, std::int8_t>(scales_.size() * depth_);
    std::int8_t* const packed = bytes_.write();
    weights.for_each_panel(kernels.panel, [&, place = layout()](Int first, const T* values) {
      List<std::int8_t> rounded(depth_);
      for (Int output = first; output < first + place.panel; ++output, values += weights.inputs) {
        scales_[output] = kernels.quantize_row(values, weights.inputs, 0, rounded.data());
        std::int8_t* const own = packed + place.start_of(output);
        for (Int k = 0; k < place.depth; k += 4) std::memcpy(own + k * place.panel, &rounded[k], 4);
      }
    });
    find_excess();
  }

  /// The outputs from `first` on of weights that are rounded already. It shares their bytes if its kernels can read
  /// them.
  Int8Weights(const ByteKernels<T>& kernels, Int outputs, Int inputs, const Storage& bytes, Int panel, const T* scales,
              Int first = 0)
      : Int8Weights(kernels, outputs, inputs) {
    std::copy_n(scales + first, outputs, scales_.begin());
    bytes_ = Memory<T, std::int8_t>(bytes);
    if (panel != kernels.panel || first > 0) {
      const auto* const from = static_cast<const std::int8_t*>(bytes.read());
      bytes_ = Memory<T, std::int8_t>(scales_.size() * depth_);
      std::int8_t* const to = bytes_.write();
      std::fill_n(to, scales_.size() * depth_, 0);
      for (Int output = 0; output < outputs; ++output) {
        const std::int8_t* const theirs = from + Int8Layout{panel, depth_}.start_of(first + output);
        std::int8_t* const own = to + layout().start_of(output);
        for (Int k = 0; k < depth_; k += 4) std::memcpy(own + k * kernels.panel, theirs + k * panel, 4);
      }
    }
    find_excess();
  }

  int bits() const override { return 8; }
  Int8Layout layout() const { return {kernels_.panel, depth_}; }
  const Storage& bytes() const { return bytes_.storage; }
  const List<T>& scales() const { return scales_; }

  std::unique_ptr<CompactForm> part(Int first, Int end) const override {
    return std::make_unique<Int8Weights>(kernels_, end - first, this->columns, bytes(), kernels_.panel, scales_.data(),
                                         first);
  }

  void restore_row(Int row, void* out) const override {
    const Int8Layout place = layout();
    const std::int8_t* const own = bytes_.read() + place.start_of(row);
    const T scale = scales_[row];
    for (Int k = 0, inputs = this->columns; k < inputs; ++k)
      static_cast<T*>(out)[k] = scale * static_cast<T>(own[place.offset_of(k)]);
  }

  void multiply(const Product<T>& product, RegionKernel<T> epilogue) const override {
    Memory<T, std::int8_t> rounded(product.rows * depth_);
    std::int8_t* const a = rounded.write();
    List<T> row_scales(product.rows);
    parallel_ranges(product.rows, product.rows * depth_, [&](Int begin, Int end) {
      for (Int i = begin; i < end; ++i)
        row_scales[i] = kernels_.quantize_row(product.a.data + i * product.a.stride, product.depth, kernels_.offset,
                                              a + i * depth_);
    });
    const ProductCuts cuts{.rows = product.rows,
                           .columns = product.columns,
                           .depth = product.depth,
                           .strip_rows = kernels_.rows,
                           .panel = kernels_.panel,
                           .panels_per_block = kernels_.cache_bytes / 2 / larger(depth_ * kernels_.panel, 1)};
    split_product(cuts, [&](Region part) {
      for (Int row = part.first_row; row < part.last_row; row += kernels_.rows) {
        const Region strip{.first_row = row,
                           .last_row = smaller(row + kernels_.rows, part.last_row),
                           .first_column = part.first_column,
                           .last_column = part.last_column};
        multiply_strip(product, a + row * depth_, row_scales.data() + row, strip);
        if (epilogue) epilogue({product.rows, product.columns}, strip);
      }
    });
  }

 private:
  Int8Weights(const ByteKernels<T>& kernels, Int outputs, Int inputs)
      : CompactWeights<T>(outputs, inputs),
        kernels_(kernels),
        depth_(round_up(inputs, 4)),
        scales_(round_up(outputs, kernels.panel)),
        excess_(scales_.size()) {}

  void find_excess() {
    const Int8Layout place = layout();
    for (Int output = 0; kernels_.offset != 0 && output < this->rows; ++output) {
      const std::int8_t* const own = bytes_.read() + place.start_of(output);
      std::int32_t sum = 0;
      for (Int k = 0; k < depth_; ++k) sum += own[place.offset_of(k)];
      excess_[output] = kernels_.offset * sum;
    }
  }

  void multiply_strip(const Product<T>& product, const std::int8_t* a, const T* row_scales, const Region& strip) const {
    const auto c = MatrixView<T>{.data = product.c, .row_stride = product.c_stride}.from(strip.first_row);
    const MatrixView<const T> initial = product.accumulate ? c.to_read() : MatrixView<const T>{.data = product.bias};
    const Int panel = kernels_.panel;
    for (Int column = strip.first_column; column < strip.last_column;) {
      alignas(64) std::int32_t sums[tile_rows * widest_panel];
      const bool is_wide = strip.rows() == 1 && strip.last_column - column >= panels_of_one_row * panel;
      (is_wide ? kernels_.one_row : kernels_.by_rows[strip.rows() - 1])(a, bytes_.read() + column * depth_, depth_ / 4,
                                                                        sums);
      for (Int i = 0; i < (is_wide ? panels_of_one_row : 1); ++i, column += panel) {
        kernels_.dequantize({.rows = strip.rows(),
                             .columns = smaller(panel, strip.last_column - column),
                             .sums = sums + i * panel,
                             .excess = excess_.data() + column,
                             .row_scales = row_scales,
                             .column_scales = scales_.data() + column,
                             .initial = initial.from(0, column),
                             .c = c.from(0, column)});
      }
    }
  }

  const ByteKernels<T>& kernels_;
  Int depth_;
  Memory<T, std::int8_t> bytes_;
  List<T> scales_;
  List<std::int32_t> excess_;
};

}  // namespace RAGTAG_NAMESPACE::detail
