// Attention for one head of one sequence, as in FlashAttention (Dao and others, 2022). For a panel of queries and a
// block of keys, the scores are made, turned into probabilities and used while they are in the first-level cache. The
// online softmax of softmax.hpp rescales the output so far whenever a block raises a query's maximum. Only each query's
// maximum and sum are kept for the backward pass, which makes the scores again. So memory grows only with the length.
//
//   forward    S = K Q'      P = softmax(scale S)           Y = P' V
//   backward   dP = V dY'    dS = scale P (dP - dY . Y)     dV += P dY     dK += dS Q     dQ += dS' K
//
// Layout: Q, K, V and Y are columns of packed arrays with a row for each frame, and are not split into heads first. S
// and P lie [key][query], the transpose of the paper's, so that each lane of a vector is one query. All products run on
// the matrix product's micro-kernel.
#pragma once

#include "ragtag/kernels/cpu/attention/table.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
class HeadAttention {
  /// So many keys: with a panel of queries, their scores take 24 kB at most.
  static constexpr Int block_keys = 96;

 public:
  HeadAttention(const AttentionKernels<T>& kernels, const AttentionCall<T>& call, Int sequence, Int head)
      : kernels_(kernels),
        tiles_(kernels.products->tiles),
        call_(call),
        plan_(call.plan),
        sequence_(sequence),
        head_(head),
        head_size_(plan_.head_size),
        panel_(tiles_.panel),
        padded_head_size_(round_up(head_size_, panel_)),
        first_query_(plan_.query_starts[sequence]),
        queries_(plan_.query_starts[sequence + 1] - first_query_),
        keys_(plan_.keys[sequence]),
        scale_(static_cast<T>(plan_.scale)) {}

  /// The panels of queries whose number is `part` modulo `parts`.
  void forward(Int part, Int parts, Columns<T*> y, SoftmaxStatistics<T>* statistics) const {
    ForwardScratch scratch{};
    const Memory<T> memory = allocate({{scratch.values, padded_head_size_ * keys_.length},
                                       {scratch.output, padded_head_size_ * panel_},
                                       {scratch.queries_transposed, head_size_ * panel_},
                                       {scratch.scores, block_keys * panel_}});
    const Panels<T> values = pack_frames(by_key(call_.values), keys_.length, scratch.values);
    const MatrixView<T> output{.data = scratch.output, .row_stride = padded_head_size_};

    for (Int first = part * panel_; first < queries_; first += parts * panel_) {
      const Int count = smaller(panel_, queries_ - first);
      pack_transposed(by_query(call_.queries).from(first), count, scratch.queries_transposed);
      RunningSoftmax<T> running;
      std::fill_n(running.max, panel_, -std::numeric_limits<T>::infinity());
      std::fill_n(running.sum, panel_, T{0});
      std::fill_n(output.data, padded_head_size_ * count, T{0});
      const Block seen = seen_by(first, count);
      for (Int key = seen.first_key; key < seen.first_key + seen.keys; key += block_keys) {
        const Block block = seen.from(key);
        score(block, scratch.queries_transposed, scratch.scores);
        kernels_.update_softmax(block.of(scratch.scores), scale_, running);
        if (key > seen.first_key) kernels_.scale_rows(output.to_read(), running.rescale, count, head_size_, output);
        apply_dropout(block, scratch.scores);
        add_over_keys(block, scratch.scores, values, padded_head_size_, output);
      }
      T inverse_sums[widest_panel];
      for (Int i = 0; i < count; ++i) {
        inverse_sums[i] = 1 / AtLeastOne{}(running.sum[i]);
        statistics[row(first + i).number] = {.max = running.max[i], .inverse_sum = inverse_sums[i]};
      }
      kernels_.scale_rows(output.to_read(), inverse_sums, count, head_size_, by_query(y).from(first));
    }
  }

  /// Adds to the gradients.
  void backward(Columns<const T*> y, Columns<const T*> dy, const SoftmaxStatistics<T>* statistics,
                const AttentionGradients<T>& gradients) const {
    BackwardScratch scratch{};
    const Memory<T> memory = allocate({{scratch.keys, padded_head_size_ * keys_.length},
                                       {scratch.queries_transposed, head_size_ * panel_},
                                       {scratch.dy_transposed, head_size_ * panel_},
                                       {scratch.queries, padded_head_size_ * panel_},
                                       {scratch.dy, padded_head_size_ * panel_},
                                       {scratch.probabilities, block_keys * panel_},
                                       {scratch.score_gradients, block_keys * panel_}});
    const Panels<T> keys = pack_frames(by_key(call_.keys), keys_.length, scratch.keys);

    for (Int first = 0; first < queries_; first += panel_) {
      const Int count = smaller(panel_, queries_ - first);
      const MatrixView<const T> own_queries = by_query(call_.queries).from(first);
      const MatrixView<const T> own_dy = by_query(dy).from(first);
      pack_transposed(own_queries, count, scratch.queries_transposed);
      pack_transposed(own_dy, count, scratch.dy_transposed);
      const Panels<T> packed_queries = pack_frames(own_queries, count, scratch.queries);
      const Panels<T> packed_dy = pack_frames(own_dy, count, scratch.dy);
      FinishedSoftmax<T> softmax{};
      for (Int i = 0; i < count; ++i) {
        softmax.max[i] = statistics[row(first + i).number].max;
        softmax.inverse_sum[i] = statistics[row(first + i).number].inverse_sum;
        softmax.mean_gradient[i] = kernels_.dot_product(own_dy.row(i), by_query(y).row(first + i), head_size_);
      }
      const Block seen = seen_by(first, count);
      for (Int key = seen.first_key; key < seen.first_key + seen.keys; key += block_keys) {
        const Block block = seen.from(key);
        score(block, scratch.queries_transposed, scratch.probabilities);
        multiply_over_features(block, call_.values, scratch.dy_transposed, scratch.score_gradients);
        apply_dropout(block, scratch.score_gradients);
        kernels_.softmax_backward(block.of(scratch.probabilities), scratch.score_gradients, scale_, softmax);
        apply_dropout(block, scratch.probabilities);
        add_over_queries(block, scratch.probabilities, packed_dy, by_key(gradients.values).from(key));
        add_over_queries(block, scratch.score_gradients, packed_queries, by_key(gradients.keys).from(key));
        add_over_keys(block, scratch.score_gradients, keys, head_size_, by_query(gradients.queries).from(first));
        if (gradients.relative != nullptr)
          for_each_pair(block,
                        [&](Int cell, Int distance) { gradients.relative[distance] += scratch.score_gradients[cell]; });
        if (gradients.bias != nullptr)
          for_each_term(block, plan_.bias_strides, [&, factor = 1 / scale_](Int cell, Int term) {
            gradients.bias[term] = factor * scratch.score_gradients[cell];
          });
      }
    }
  }

 private:
  struct Block {
    Int first_query, queries, first_key, keys;

    ScoreBlock<T> of(T* cells) const { return {.cells = cells, .keys = keys, .queries = queries}; }
    /// The next `block_keys` keys at most, from `key` on.
    Block from(Int key) const {
      return {.first_query = first_query,
              .queries = queries,
              .first_key = key,
              .keys = smaller(block_keys, first_key + keys - key)};
    }
  };

  struct ForwardScratch {
    T* values;  // all of the sequence's, packed
    T* output;  // of a panel of queries, not yet divided by the softmax's sum
    T* queries_transposed;
    T* scores;
  };

  struct BackwardScratch {
    T* keys;  // all of the sequence's, packed
    T* queries_transposed;
    T* dy_transposed;
    T* queries;
    T* dy;
    T* probabilities;
    T* score_gradients;
  };

  struct ScratchBuffer {
    T*& start;
    Int size;
  };

  /// Points each buffer at its own part of the result.
  static Memory<T> allocate(std::initializer_list<ScratchBuffer> buffers) {
    Int size = 0;
    for (const ScratchBuffer& buffer : buffers) size += buffer.size;
    Memory<T> memory(size);
    T* next = memory.write();
    for (const ScratchBuffer& buffer : buffers) {
      buffer.start = next;
      next += buffer.size;
    }
    return memory;
  }

  /// This head's columns, from the sequence's first query or key on.
  template <class U>
  MatrixView<U> by_query(Columns<U*> all) const {
    return MatrixView<U>{.data = all.data, .row_stride = all.stride}.from(first_query_, head_ * head_size_);
  }
  template <class U>
  MatrixView<U> by_key(Columns<U*> all) const {
    return MatrixView<U>{.data = all.data, .row_stride = all.stride}.from(keys_.start,
                                                                          head_ / plan_.group * head_size_);
  }

  ScoreRow row(Int query) const {
    return {.position = query + keys_.length - queries_, .number = (first_query_ + query) * plan_.heads + head_};
  }

  /// Some queries, and all the keys that any of them sees.
  Block seen_by(Int first_query, Int queries) const {
    const Int position = row(first_query).position;
    const KeyRange seen = plan_.visible.of(position, position + queries - 1, keys_.length);
    return {.first_query = first_query, .queries = queries, .first_key = seen.start, .keys = seen.length};
  }

  /// As the right factor of a product over frames.
  Panels<T> pack_frames(MatrixView<const T> x, Int count, T* to) const {
    for (Int column = 0; column < head_size_; column += panel_)
      kernels_.products->pack_panel(x.from(0, column), count, smaller(panel_, head_size_ - column),
                                    to + column * count);
    return {.data = to, .step = count * panel_};
  }
  /// As the right factor of a product over features.
  void pack_transposed(MatrixView<const T> x, Int count, T* to) const {
    kernels_.products->pack_panel(x.transposed(), head_size_, count, to);
  }

  /// cells = the block's keys or values, times its transposed queries or their like.
  void multiply_over_features(const Block& block, Columns<const T*> frames, const T* transposed, T* cells) const {
    tiles_.multiply({.rows = block.keys,
                     .columns = round_up(block.queries, tiles_.width),
                     .depth = head_size_,
                     .a = by_key(frames).from(block.first_key),
                     .b = {.data = transposed},
                     .c = {.data = cells, .row_stride = panel_}});
  }

  /// out[query] += the sum over the block's keys of cells[key][query] frames[key].
  void add_over_keys(const Block& block, const T* cells, Panels<T> frames, Int columns, MatrixView<T> out) const {
    tiles_.multiply({.rows = block.queries,
                     .columns = columns,
                     .depth = block.keys,
                     .a = {.data = cells, .row_stride = 1, .column_stride = panel_},
                     .b = {.data = frames.data + block.first_key * panel_, .step = frames.step},
                     .initial = out.to_read(),
                     .c = out});
  }

  /// out[key] += the sum over the block's queries of cells[key][query] frames[query].
  void add_over_queries(const Block& block, const T* cells, Panels<T> frames, MatrixView<T> out) const {
    tiles_.multiply({.rows = block.keys,
                     .columns = head_size_,
                     .depth = block.queries,
                     .a = {.data = cells, .row_stride = panel_},
                     .b = frames,
                     .initial = out.to_read(),
                     .c = out});
  }

  /// f(its cell in the block, the place of its relative score)
  void for_each_pair(const Block& block, const auto& f) const {
    for (Int i = 0; i < block.queries; ++i) {
      const ScoreRow own = row(block.first_query + i);
      for (Int key = 0; key < block.keys; ++key) f(key * panel_ + i, plan_.window.index(own, block.first_key + key));
    }
  }

  /// f(its cell in the block, its place in a mask or bias)
  void for_each_term(const Block& block, const List<ScoreStrides>& all_strides, const auto& f) const {
    const ScoreStrides strides = all_strides[sequence_];
    const Int panel = panel_;
    const Int first = strides.at(head_, block.first_query, block.first_key);
    for (Int i = 0; i < block.queries; ++i) {
      for (Int key = 0; key < block.keys; ++key) f(key * panel + i, first + i * strides.query + key * strides.key);
    }
  }

  /// Not yet scaled.
  void score(const Block& block, const T* queries_transposed, T* scores) const {
    constexpr T hidden = -std::numeric_limits<T>::infinity();
    multiply_over_features(block, call_.keys, queries_transposed, scores);
    if (call_.relative != nullptr)
      for_each_pair(block, [&](Int cell, Int distance) { scores[cell] += call_.relative[distance]; });
    if (const T* const bias = call_.bias; bias != nullptr)
      for_each_term(block, plan_.bias_strides,
                    [=, factor = 1 / scale_](Int cell, Int term) { scores[cell] += factor * bias[term]; });
    if (const T* const mask = call_.mask; mask != nullptr)
      for_each_term(block, plan_.mask_strides,
                    [=](Int cell, Int term) { scores[cell] = mask[term] != 0 ? scores[cell] : hidden; });

    // Key k is hidden from the queries before k - after, and from those beyond k + before.
    const Int position = row(block.first_query).position - block.first_key;
    const auto [before, after] = plan_.visible;
    for (Int key = larger(position + after + 1, 0); key < block.keys; ++key)
      std::fill_n(scores + key * panel_, smaller(key - after - position, block.queries), hidden);
    for (Int key = 0; key < smaller(position + block.queries - 1 - before, block.keys); ++key) {
      const Int first_hidden = larger(key + before + 1 - position, 0);
      std::fill_n(scores + key * panel_ + first_hidden, block.queries - first_hidden, hidden);
    }
  }

  void apply_dropout(const Block& block, T* cells) const {
    if (plan_.dropout.rate == 0) return;
    const BlockOrigin origin{.frame = first_query_ + block.first_query, .head = head_, .key = block.first_key};
    kernels_.apply_dropout(block.of(cells), plan_.dropout, origin);
  }

  const AttentionKernels<T>& kernels_;
  const MicroKernels<T>& tiles_;
  const AttentionCall<T>& call_;
  const AttentionPlan& plan_;
  Int sequence_, head_, head_size_, panel_, padded_head_size_, first_query_, queries_;
  KeyRange keys_;
  T scale_;
};

}  // namespace RAGTAG_NAMESPACE::detail
