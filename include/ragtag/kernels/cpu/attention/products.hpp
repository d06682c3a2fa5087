// The products of one head's attention, in float or in mixed precision. A block of cells, such as scores or their
// gradients, lies [key][query] with its rows a panel apart. Frames are queries, keys, values or their like, which in
// mixed precision are rounded already.
#pragma once

#include "ragtag/kernels/cpu/attention/table.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
class HeadProducts {
 public:
  /// So many keys: with a panel of queries, their scores take 24 kB at most.
  static constexpr Int block_keys = 96;

  HeadProducts(const ProductKernels<T>& floats, Rounding<T> rounding, Int head_size)
      : floats_(floats),
        rounding_(rounding),
        tiles_(rounding != nullptr ? rounding->tiles : floats.tiles),
        head_size_(head_size),
        panel_(tiles_.panel) {
    if (rounding != nullptr) rounded_cells_ = Memory<T>(block_keys * panel_);
  }

  /// The memory that so many values of a row take.
  Int words(Int count) const { return rounding_ != nullptr ? pairs_for(count) : count; }

  /// As the right factor of a product over frames.
  Panels<T> pack_frames(MatrixView<const T> frames, Int count, T* to) const {
    for (Int column = 0; column < head_size_; column += panel_) {
      const MatrixView<const T> from = frames.from(0, words(column));
      const Int columns = smaller(panel_, head_size_ - column);
      T* const own = to + column * words(count);
      if (rounding_ != nullptr) rounding_->pair_rows(from, count, columns, panel_, {.data = own, .row_stride = panel_});
      else floats_.pack_panel(from, count, columns, own);
    }
    return {.data = to, .step = words(count) * panel_};
  }

  /// As the right factor of a product over features.
  void pack_transposed(MatrixView<const T> frames, Int count, T* to) const {
    floats_.pack_panel(frames.transposed(), words(head_size_), count, to);
  }

  /// cells = the block's keys or values, times its transposed queries or their like.
  void multiply_over_features(MatrixView<const T> frames, const T* transposed, ScoreBlock<T> block) const {
    tiles_.multiply({.rows = block.keys,
                     .columns = round_up(block.queries, tiles_.width),
                     .depth = words(head_size_),
                     .a = frames,
                     .b = {.data = transposed},
                     .c = {.data = block.cells, .row_stride = panel_}});
  }

  /// The block as a factor of the two products below. A rounded one lasts until the next call.
  ScoreBlock<T> as_factor(ScoreBlock<T> block) {
    if (rounding_ == nullptr) return block;
    T* const rounded = rounded_cells_.write();
    rounding_->round_rows({.data = block.cells, .row_stride = panel_}, block.keys, block.queries,
                          {.data = rounded, .row_stride = words(panel_)});
    return {.cells = rounded, .keys = block.keys, .queries = block.queries};
  }

  /// out[query] += the sum over the block's keys of cells[key][query] frames[first_key + key]. In mixed precision,
  /// `first_key` must be even.
  void add_over_keys(ScoreBlock<T> factor, Panels<T> frames, Int first_key, Int columns, MatrixView<T> out) const {
    T* cells = factor.cells;
    if (rounding_ != nullptr) {
      cells += block_keys * words(panel_);
      rounding_->pair_rows({.data = factor.cells, .row_stride = words(panel_)}, factor.keys, factor.queries,
                           round_up(factor.queries, tiles_.width), {.data = cells, .row_stride = panel_});
    }
    tiles_.multiply({.rows = factor.queries,
                     .columns = columns,
                     .depth = words(factor.keys),
                     .a = {.data = cells, .row_stride = 1, .column_stride = panel_},
                     .b = {.data = frames.data + words(first_key) * panel_, .step = frames.step},
                     .initial = out.to_read(),
                     .c = out});
  }

  /// out[key] += the sum over the block's queries of cells[key][query] frames[query].
  void add_over_queries(ScoreBlock<T> factor, Panels<T> frames, MatrixView<T> out) const {
    tiles_.multiply({.rows = factor.keys,
                     .columns = head_size_,
                     .depth = words(factor.queries),
                     .a = {.data = factor.cells, .row_stride = words(panel_)},
                     .b = frames,
                     .initial = out.to_read(),
                     .c = out});
  }

 private:
  const ProductKernels<T>& floats_;
  Rounding<T> rounding_;
  const MicroKernels<T>& tiles_;
  Int head_size_, panel_;
  Memory<T> rounded_cells_;  // a block paired along its queries, and then the same paired along its keys
};

}  // namespace RAGTAG_NAMESPACE::detail
