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
// the matrix product's micro-kernel. With rotary positions, Q and K are copies of the head's own, rotated on the way
// into the cache.
#pragma once

#include <optional>

#include "ragtag/kernels/attention/rotary.hpp"
#include "ragtag/kernels/cpu/attention/int8_scores.hpp"
#include "ragtag/kernels/cpu/attention/products.hpp"
#include "ragtag/kernels/dense/affine.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
class HeadAttention {
  static constexpr Int block_keys = HeadProducts<T>::block_keys;

 public:
  HeadAttention(const AttentionKernels<T>& kernels, const AttentionCall<T>& call, Int sequence, Int head)
      : kernels_(kernels),
        call_(call),
        plan_(call.plan),
        products_(*kernels.products, call.rounding, plan_.head_size),
        sequence_(sequence),
        head_(head),
        head_size_(plan_.head_size),
        panel_(kernels.products->tiles.panel),
        padded_head_size_(round_up(head_size_, panel_)),
        first_query_(plan_.query_starts[sequence]),
        queries_(plan_.query_starts[sequence + 1] - first_query_),
        keys_(plan_.keys[sequence]),
        scale_(static_cast<T>(plan_.scale)) {
    const Rounding<T> rounding = plan_.has_int8_scores ? nullptr : call.rounding;
    const Int width = rounding != nullptr && !call.query_angles ? products_.words(head_size_) : head_size_;
    query_frames_.view = by_query(call.queries, width);
    key_frames_.view = by_key(call.keys, width);
    if (!call.query_angles) return;
    query_frames_.rotate(call.query_angles.part(first_query_, queries_), rounding);
    key_frames_.rotate(call.key_angles.part(keys_.start, keys_.length), rounding);
  }

  /// The panels of queries whose number is `part` modulo `parts`. With `bytes`, the scores are in eight bits, and the
  /// call's queries and keys are not rounded.
  void forward(Int part, Int parts, Columns<T*> y, SoftmaxStatistics<T>* statistics, const ByteKernels<T>* bytes) {
    ForwardScratch scratch{};
    const Memory<T> memory = allocate({{scratch.values, padded_head_size_ * keys_.length},
                                       {scratch.output, padded_head_size_ * panel_},
                                       {scratch.queries_transposed, head_size_ * panel_},
                                       {scratch.scores, block_keys * panel_}});
    const Panels<T> values = products_.pack_frames(frames_by_key(call_.values), keys_.length, scratch.values);
    const MatrixView<T> output{.data = scratch.output, .row_stride = padded_head_size_};
    std::optional<Int8Scores<T>> int8;
    if (bytes != nullptr) int8.emplace(*bytes, key_frames_.view, keys_.length, head_size_);

    for (Int first = part * panel_; first < queries_; first += parts * panel_) {
      const Int count = smaller(panel_, queries_ - first);
      if (int8) int8->set_queries(query_frames_.view.from(first), count);
      else products_.pack_transposed(query_frames_.view.from(first), count, scratch.queries_transposed);
      RunningSoftmax<T> running;
      std::fill_n(running.max, panel_, -std::numeric_limits<T>::infinity());
      std::fill_n(running.sum, panel_, T{0});
      std::fill_n(output.data, padded_head_size_ * count, T{0});
      const Block seen = seen_by(first, count);
      for (Int key = seen.first_key; key < seen.first_key + seen.keys; key += block_keys) {
        const Block block = seen.from(key);
        const ScoreBlock<T> scores = block.of(scratch.scores);
        if (int8)
          int8->multiply(key, block.keys, round_up(count, kernels_.products->tiles.width),
                         {.data = scores.cells, .row_stride = panel_});
        else products_.multiply_over_features(key_frames_.view.from(key), scratch.queries_transposed, scores);
        add_terms_and_mask(block, scores.cells);
        kernels_.update_softmax(scores, scale_, running);
        if (key > seen.first_key) kernels_.scale_rows(output.to_read(), running.rescale, count, head_size_, output);
        apply_dropout(block, scores.cells);
        products_.add_over_keys(products_.as_factor(scores), values, key, padded_head_size_, output);
      }
      T inverse_sums[widest_panel];
      for (Int i = 0; i < count; ++i) {
        inverse_sums[i] = 1 / AtLeastOne{}(running.sum[i]);
        statistics[row(first + i).number] = {.max = running.max[i], .inverse_sum = inverse_sums[i]};
      }
      kernels_.scale_rows(output.to_read(), inverse_sums, count, head_size_, by_query(y, head_size_).from(first));
    }
  }

  /// Adds to the gradients, which are those of the rotated queries and keys if there are rotary positions. In mixed
  /// precision, `y` and `dy` are rounded too.
  void backward(Columns<const T*> y, Columns<const T*> dy, const SoftmaxStatistics<T>* statistics,
                const AttentionGradients<T>& gradients) {
    BackwardScratch scratch{};
    const Memory<T> memory = allocate({{scratch.keys, padded_head_size_ * keys_.length},
                                       {scratch.queries_transposed, head_size_ * panel_},
                                       {scratch.dy_transposed, head_size_ * panel_},
                                       {scratch.queries, padded_head_size_ * panel_},
                                       {scratch.dy, padded_head_size_ * panel_},
                                       {scratch.probabilities, block_keys * panel_},
                                       {scratch.score_gradients, block_keys * panel_}});
    const Panels<T> keys = products_.pack_frames(key_frames_.view, keys_.length, scratch.keys);

    for (Int first = 0; first < queries_; first += panel_) {
      const Int count = smaller(panel_, queries_ - first);
      const MatrixView<const T> own_queries = query_frames_.view.from(first);
      const MatrixView<const T> own_dy = frames_by_query(dy).from(first);
      const MatrixView<const T> plain_dy = widened(own_dy, count, scratch.dy);
      const MatrixView<const T> plain_y = widened(frames_by_query(y).from(first), count, scratch.queries);
      FinishedSoftmax<T> softmax{};
      for (Int i = 0; i < count; ++i) {
        softmax.max[i] = statistics[row(first + i).number].max;
        softmax.inverse_sum[i] = statistics[row(first + i).number].inverse_sum;
        softmax.mean_gradient[i] = kernels_.dot_product(plain_dy.row(i), plain_y.row(i), head_size_);
      }
      products_.pack_transposed(own_queries, count, scratch.queries_transposed);
      products_.pack_transposed(own_dy, count, scratch.dy_transposed);
      const Panels<T> packed_queries = products_.pack_frames(own_queries, count, scratch.queries);
      const Panels<T> packed_dy = products_.pack_frames(own_dy, count, scratch.dy);
      const Block seen = seen_by(first, count);
      for (Int key = seen.first_key; key < seen.first_key + seen.keys; key += block_keys) {
        const Block block = seen.from(key);
        const ScoreBlock<T> probabilities = block.of(scratch.probabilities);
        const ScoreBlock<T> score_gradients = block.of(scratch.score_gradients);
        products_.multiply_over_features(key_frames_.view.from(key), scratch.queries_transposed, probabilities);
        add_terms_and_mask(block, probabilities.cells);
        products_.multiply_over_features(frames_by_key(call_.values).from(key), scratch.dy_transposed, score_gradients);
        apply_dropout(block, score_gradients.cells);
        kernels_.softmax_backward(probabilities, score_gradients.cells, scale_, softmax);
        apply_dropout(block, probabilities.cells);
        products_.add_over_queries(products_.as_factor(probabilities), packed_dy,
                                   by_key(gradients.values, head_size_).from(key));
        const ScoreBlock<T> factor = products_.as_factor(score_gradients);
        products_.add_over_queries(factor, packed_queries, by_key(gradients.keys, head_size_).from(key));
        products_.add_over_keys(factor, keys, key, head_size_, by_query(gradients.queries, head_size_).from(first));
        add_to_terms(block, score_gradients.cells, gradients);
      }
    }
  }

 private:
  /// This head's queries or keys, in the precision of their product.
  struct Frames {
    MatrixView<const T> view{};
    FrameMatrix<T> copy{};

    void rotate(const Angles<T>& angles, Rounding<T> rounding) {
      const Memory<T> rotated = rotated_copy(angles, 1, {view.data, view.row_stride});
      copy = FrameMatrix<T>(rotated.storage, angles.frames, 2 * angles.pairs, rounding);
      view = {.data = copy.factor().data, .row_stride = copy.factor().stride};
    }
  };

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

  /// This head's columns, from the sequence's first query or key on. Each head takes `width` values in memory.
  template <class U>
  MatrixView<U> by_query(Columns<U*> all, Int width) const {
    return MatrixView<U>{.data = all.data, .row_stride = all.stride}.from(first_query_, head_ * width);
  }
  template <class U>
  MatrixView<U> by_key(Columns<U*> all, Int width) const {
    return MatrixView<U>{.data = all.data, .row_stride = all.stride}.from(keys_.start, head_ / plan_.group * width);
  }

  /// The same for frames that are in the products' precision.
  MatrixView<const T> frames_by_query(Columns<const T*> all) const {
    return by_query(all, products_.words(head_size_));
  }
  MatrixView<const T> frames_by_key(Columns<const T*> all) const { return by_key(all, products_.words(head_size_)); }

  /// Such frames as plain values: themselves, or a copy in `scratch`.
  MatrixView<const T> widened(MatrixView<const T> frames, Int count, T* scratch) const {
    if (call_.rounding == nullptr) return frames;
    call_.rounding->widen_rows(frames, count, head_size_, {.data = scratch, .row_stride = head_size_});
    return {.data = scratch, .row_stride = head_size_};
  }

  ScoreRow row(Int query) const {
    return {.position = query + keys_.length - queries_, .number = (first_query_ + query) * plan_.heads + head_};
  }

  /// Some queries, and all the keys that any of them sees.
  Block seen_by(Int first_query, Int queries) const {
    const Int position = row(first_query).position;
    const KeyRange seen = plan_.visible.of(position, position + queries - 1, keys_.length);
    const Int into_pair = call_.rounding != nullptr ? seen.start % 2 : 0;
    return {.first_query = first_query,
            .queries = queries,
            .first_key = seen.start - into_pair,
            .keys = seen.length + into_pair};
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

  /// The relative scores' and the bias's share of the scores' gradients.
  void add_to_terms(const Block& block, const T* cells, const AttentionGradients<T>& gradients) const {
    if (gradients.relative != nullptr)
      for_each_pair(block, [&](Int cell, Int distance) { gradients.relative[distance] += cells[cell]; });
    if (T* const bias = gradients.bias; bias != nullptr)
      for_each_term(block, plan_.bias_strides,
                    [=, factor = 1 / scale_](Int cell, Int term) { bias[term] = factor * cells[cell]; });
  }

  /// Turns the products of keys and queries into scores, which are not yet scaled.
  void add_terms_and_mask(const Block& block, T* scores) const {
    constexpr T hidden = -std::numeric_limits<T>::infinity();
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
  const AttentionCall<T>& call_;
  const AttentionPlan& plan_;
  HeadProducts<T> products_;
  Int sequence_, head_, head_size_, panel_, padded_head_size_, first_query_, queries_;
  KeyRange keys_;
  T scale_;
  Frames query_frames_, key_frames_;
};

}  // namespace RAGTAG_NAMESPACE::detail
