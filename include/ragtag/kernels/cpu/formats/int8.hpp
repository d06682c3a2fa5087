// Weights in eight bits, with a scale for each output. Each row of the input gets its own scale when it is multiplied.
#pragma once

#include "ragtag/kernels/cpu/formats/int8_kernels.hpp"
#include "ragtag/kernels/cpu/product/multiply.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Beyond so many inputs, a sum could overflow.
inline constexpr Int most_int8_inputs = 65536;

template <class T>
class Int8Weights : public CompactWeights<T> {
 public:
  Int8Weights(const ByteKernels<T>& kernels, const T* weights, Int outputs, Int inputs)
      : CompactWeights<T>(outputs, inputs),
        kernels_(kernels),
        depth_(round_up(inputs, 4)),
        bytes_(round_up(outputs, kernels.panel) * depth_),
        scales_(round_up(outputs, kernels.panel)),
        excess_(scales_.size()) {
    std::int8_t* const packed = bytes_.write();
    parallel_ranges(scales_.size(), outputs * inputs, [&](Int begin, Int end) {
      for (Int output = begin; output < end; ++output) {
        List<std::int8_t> rounded(depth_);
        if (output < outputs)
          scales_[output] = kernels.quantize_row(weights + output * inputs, inputs, 0, rounded.data());
        std::int8_t* const own = packed + start_of(output);
        for (Int k = 0; k < depth_; ++k) {
          own[offset_of(k)] = rounded[k];
          excess_[output] += kernels.offset * rounded[k];
        }
      }
    });
  }

  int bits() const override { return 8; }

  std::unique_ptr<CompactForm> alike(const T* weights, Int outputs) const override {
    return std::make_unique<Int8Weights>(kernels_, weights, outputs, this->columns);
  }

  void restore_row(Int row, void* out) const override {
    const std::int8_t* const own = bytes_.read() + start_of(row);
    for (Int k = 0; k < this->columns; ++k) static_cast<T*>(out)[k] = scales_[row] * static_cast<T>(own[offset_of(k)]);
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
  // The bytes lie [panel][four inputs][output in the panel][input in the four].
  Int start_of(Int output) const {
    return output / kernels_.panel * kernels_.panel * depth_ + output % kernels_.panel * 4;
  }
  Int offset_of(Int input) const { return input / 4 * kernels_.panel * 4 + input % 4; }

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
