// Weights in four or eight bits, in the blocks that block_kernels.hpp describes.
#pragma once

#include "ragtag/kernels/cpu/formats/bfloat.hpp"
#include "ragtag/kernels/cpu/formats/block_kernels.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// One output's part of a block.
struct WeightBlock {
  std::int8_t levels[block_size];
  Bfloat scale;
};

struct BlockLayout {
  int bits;
  Int width, blocks;

  Int bytes_for_outputs(Int outputs) const { return ceil_div(outputs, 2 * width) * blocks * block_bytes(); }

  WeightBlock read(const std::uint8_t* all, Int output, Int block) const {
    const Places places = places_of(output, block);
    WeightBlock own;
    for (Int part = 0; part < bits; ++part) {
      std::uint32_t lane = 0;
      std::memcpy(&lane, all + places.levels + part * 8 * width, sizeof lane);
      if (bits == 8) std::memcpy(own.levels + 4 * part, &lane, sizeof lane);
      for (Int half = 0; bits == 4 && half < 2; ++half) {
        const std::uint32_t less_eight =
            ((lane >> 4 * half & 0x0f0f0f0fU) + 0x78787878U) ^ 0x80808080U;  // in each byte
        std::memcpy(own.levels + 8 * part + 4 * half, &less_eight, sizeof less_eight);
      }
    }
    std::memcpy(&own.scale, all + places.scale, sizeof own.scale);
    return own;
  }

  void write(std::uint8_t* all, Int output, Int block, const WeightBlock& own) const {
    const Places places = places_of(output, block);
    for (Int part = 0; part < bits; ++part) {
      for (Int i = 0; i < 4; ++i) {
        const int byte = bits == 8 ? own.levels[4 * part + i]
                                   : own.levels[8 * part + i] + 8 + 16 * (own.levels[8 * part + i + 4] + 8);
        all[places.levels + part * 8 * width + i] = static_cast<std::uint8_t>(byte);
      }
    }
    std::memcpy(all + places.scale, &own.scale, sizeof own.scale);
  }

 private:
  struct Places {
    Int levels, scale;
  };

  Int block_bytes() const { return vectors_in_block(bits) * width * 4; }
  Places places_of(Int output, Int block) const {
    const Int start = (output / (2 * width) * blocks + block) * block_bytes();
    const Int column = output % (2 * width);
    return {.levels = start + 4 * column, .scale = start + 8 * width * bits + 2 * paired_place(column, width)};
  }
};

template <std::same_as<float> T>
class BlockWeights : public CompactWeights<T> {
 public:
  BlockWeights(const BlockKernels& kernels, const WeightRows<T>& weights)
      : BlockWeights(kernels, weights.outputs, weights.inputs) {
    bytes_ = Memory<T, std::uint8_t>(layout_.bytes_for_outputs(weights.outputs));
    std::uint8_t* const all = bytes_.write();
    weights.for_each_panel(2 * kernels.width, [&](Int first, const T* values) {
      List<T> row(layout_.blocks * block_size);
      for (Int i = 0; i < 2 * kernels.width; ++i) {
        std::copy_n(values + i * weights.inputs, weights.inputs, row.begin());
        for (Int block = 0; block < layout_.blocks; ++block) {
          WeightBlock own;
          own.scale = cut_to_bfloat(kernels.round_block(&row[block * block_size], own.levels));
          layout_.write(all, first + i, block, own);
        }
      }
    });
  }

  /// The outputs from `first` on of weights that are rounded already. It shares their bytes if its kernels can read
  /// them.
  BlockWeights(const BlockKernels& kernels, Int outputs, Int inputs, const Storage& bytes, Int width, Int first = 0)
      : BlockWeights(kernels, outputs, inputs) {
    bytes_ = Memory<T, std::uint8_t>(bytes);
    if (width == kernels.width && first == 0) return;
    bytes_ = Memory<T, std::uint8_t>(layout_.bytes_for_outputs(outputs));
    std::uint8_t* const all = bytes_.write();
    std::fill_n(all, layout_.bytes_for_outputs(outputs), 0);
    const BlockLayout theirs{kernels.bits, width, layout_.blocks};
    for (Int output = 0; output < outputs; ++output) {
      for (Int block = 0; block < layout_.blocks; ++block)
        layout_.write(all, output, block,
                      theirs.read(static_cast<const std::uint8_t*>(bytes.read()), first + output, block));
    }
  }

  int bits() const override { return kernels_.bits; }
  const BlockLayout& layout() const { return layout_; }
  const Storage& bytes() const { return bytes_.storage; }

  std::unique_ptr<CompactForm> part(Int first, Int end) const override {
    return std::make_unique<BlockWeights>(kernels_, end - first, this->columns, bytes(), layout_.width, first);
  }

  void restore_row(Int row, void* out) const override {
    const std::uint8_t* const all = bytes_.read();
    for (Int block = 0; block < layout_.blocks; ++block) {
      const WeightBlock own = layout_.read(all, row, block);
      T values[block_size];
      for (Int i = 0; i < block_size; ++i) values[i] = widened(own.scale) * static_cast<T>(own.levels[i]);
      std::copy_n(values, smaller(block_size, this->columns - block * block_size),
                  static_cast<T*>(out) + block * block_size);
    }
  }

  void multiply(const Product<T>& product, RegionKernel<T> epilogue) const override {
    Memory<T, RoundedBlock> rounded(product.rows * layout_.blocks);
    RoundedBlock* const a = rounded.write();
    parallel_ranges(product.rows, product.rows * product.depth, [&](Int begin, Int end) {
      for (Int i = begin; i < end; ++i)
        kernels_.round_row(product.a.data + i * product.a.stride, product.depth, kernels_.offset,
                           a + i * layout_.blocks);
    });
    const ProductCuts cuts{.rows = product.rows,
                           .columns = product.columns,
                           .depth = product.depth,
                           .strip_rows = block_tile_rows,
                           .panel = 2 * layout_.width,
                           .panels_per_block = kernels_.cache_bytes / 2 / larger(layout_.bytes_for_outputs(1), 1)};
    split_product(cuts, [&](Region strip) {
      for (const Int end = strip.last_row; strip.first_row < end; strip.first_row += block_tile_rows) {
        strip.last_row = smaller(strip.first_row + block_tile_rows, end);
        multiply_strip(product, a + strip.first_row * layout_.blocks, strip);
        if (epilogue) epilogue({product.rows, product.columns}, strip);
      }
    });
  }

 private:
  BlockWeights(const BlockKernels& kernels, Int outputs, Int inputs)
      : CompactWeights<T>(outputs, inputs),
        kernels_(kernels),
        layout_{kernels.bits, kernels.width, ceil_div(inputs, block_size)} {
    this->is_in_blocks = true;
  }

  void multiply_strip(const Product<T>& product, const RoundedBlock* a, const Region& strip) const {
    const auto c = MatrixView<T>{.data = product.c, .row_stride = product.c_stride}.from(strip.first_row);
    const MatrixView<const T> initial = product.accumulate ? c.to_read() : MatrixView<const T>{.data = product.bias};
    const std::uint8_t* b = bytes_.read() + layout_.bytes_for_outputs(strip.first_column);
    const Int panel_bytes = layout_.bytes_for_outputs(1);
    for (Int column = strip.first_column; column < strip.last_column; column += 2 * layout_.width, b += panel_bytes) {
      kernels_.by_rows[strip.rows() - 1]({.a = a,
                                          .b = reinterpret_cast<const std::int32_t*>(b),
                                          .blocks = layout_.blocks,
                                          .columns = strip.last_column - column,
                                          .initial = initial.from(0, column),
                                          .c = c.from(0, column)});
    }
  }

  const BlockKernels& kernels_;
  BlockLayout layout_;
  Memory<T, std::uint8_t> bytes_;
};

}  // namespace RAGTAG_NAMESPACE::detail
