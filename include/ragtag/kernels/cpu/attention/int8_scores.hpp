// The products of one head's keys and queries in eight bits, each key and each query with a scale of its own. As in
// SageAttention (Zhang and others, 2024), the other product keeps more bits: small probabilities would round to zero.
#pragma once

#include "ragtag/kernels/cpu/formats/int8_kernels.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
class Int8Scores {
 public:
  Int8Scores(const ByteKernels<T>& kernels, MatrixView<const T> keys, Int count, Int head_size)
      : kernels_(kernels),
        head_size_(head_size),
        depth_(round_up(head_size, 4)),
        keys_(count * depth_),
        key_scales_(count),
        queries_(widest_panel * depth_),
        query_(depth_) {
    std::int8_t* const bytes = keys_.write();
    for (Int key = 0; key < count; ++key)
      key_scales_[key] = kernels.quantize_row(keys.row(key), head_size, kernels.offset, bytes + key * depth_);
  }

  /// At most `widest_panel` of them. They are packed as `Int8Weights` packs its outputs.
  void set_queries(MatrixView<const T> queries, Int count) {
    const Int panel = kernels_.panel;
    for (Int i = 0; i < count; ++i) {
      query_scales_[i] = kernels_.quantize_row(queries.row(i), head_size_, 0, query_.data());
      std::int8_t* const own = queries_.data() + i / panel * panel * depth_ + i % panel * 4;
      std::int32_t sum = 0;
      for (Int k = 0; k < depth_; k += 4) {
        std::memcpy(own + k * panel, query_.data() + k, 4);
        sum += query_[k] + query_[k + 1] + query_[k + 2] + query_[k + 3];
      }
      excess_[i] = kernels_.offset * sum;
    }
    std::fill(query_scales_ + count, query_scales_ + widest_panel, T{0});
  }

  /// scores[key][query], for so many keys from `first_key` on, and so many columns.
  void multiply(Int first_key, Int keys, Int columns, MatrixView<T> scores) const {
    for (Int done = 0; done < keys; done += kernels_.rows) {
      const Int rows = smaller(kernels_.rows, keys - done);
      for (Int column = 0; column < columns; column += kernels_.panel) {
        alignas(64) std::int32_t sums[tile_rows * widest_panel];
        kernels_.by_rows[rows - 1](keys_.read() + (first_key + done) * depth_, queries_.data() + column * depth_,
                                   depth_ / 4, sums);
        kernels_.dequantize({.rows = rows,
                             .columns = smaller(kernels_.panel, columns - column),
                             .sums = sums,
                             .excess = excess_ + column,
                             .row_scales = key_scales_.data() + first_key + done,
                             .column_scales = query_scales_ + column,
                             .initial = {},
                             .c = scores.from(done, column)});
      }
    }
  }

 private:
  const ByteKernels<T>& kernels_;
  Int head_size_, depth_;
  Memory<T, std::int8_t> keys_;
  List<T> key_scales_;
  List<std::int8_t> queries_, query_;
  T query_scales_[widest_panel]{};
  std::int32_t excess_[widest_panel]{};
};

}  // namespace RAGTAG_NAMESPACE::detail
