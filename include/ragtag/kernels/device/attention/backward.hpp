// Attention's backward pass on a device. It computes the scores again, and from them and each row's softmax:
//
//   p = softmax(scores)    dp = dy v'    ds = p (dp - sum(dy y))    dq = ds k    dk = ds' q    dv = p' dy
//
// It takes two launches, so that no two blocks add to one value. In the first a block keeps queries, and in the second
// keys. The first also leaves each row's sum(dy y) for the second.
#pragma once

#include "ragtag/kernels/device/attention/scores.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
struct AttentionBackwardArguments {
  using T = Scalar<E>;

  AttentionArguments<E> call;
  Columns<In<E>> y, dy;
  In<E, RowSoftmax<T>> softmax;  // [frame, head]
  Out<E> row_sums;               // likewise
  AttentionGradients<E> gradients;
};

/// What the gradient of a row's scores needs beside the scores.
template <class T>
struct RowTerms {
  RowSoftmax<T> softmax;
  T sum;
};

/// What both launches do for each tile of scores.
template <class E, bool owns_keys>
struct ScoreGradients {
  using T = Scalar<E>;

  /// Queries and keys give the scores, and dy and values give dp.
  struct Shared {
    SharedTile<T, own_rows> own_for_scores, own_for_dp;
    SharedTile<T, passing_rows> passing_for_scores, passing_for_dp;
    RowTerms<T> passing_rows_terms[passing_rows];
  };

  ScoreFragment<T> p;  // after dropout
  ScoreFragment<T> ds;

  /// Leaves the products in `p` and `ds`. The block's own chunk comes last, and so stays in the tiles. `also_load` runs
  /// between the barriers.
  template <class Block, class F>
  RAGTAG_FORMULA void multiply(const Block& block, const AttentionBackwardArguments<E>& given,
                               const TileScores<E, owns_keys>& place, int head, KeyRange passing, bool is_first,
                               const F& also_load) {
    const AttentionArguments<E>& call = given.call;
    auto& shared = block.template shared<Shared>();
    const Int query = owns_keys ? place.tile.first_query + passing.start : place.first_own_frame();
    const Int key = owns_keys ? place.first_own_frame() : place.tile.first_key + passing.start;
    const auto count = static_cast<int>(passing.length);
    for (int i = 1; i <= call.chunks(); ++i) {
      const int chunk = (place.chunk + i) % call.chunks();
      const int width = call.width_of(chunk);
      const Columns<In<E>> queries = call.queries.from(query, call.column_of(head, chunk));
      const Columns<In<E>> dy = given.dy.from(query, call.column_of(head, chunk));
      const Columns<In<E>> keys = call.keys.from(key, call.column_of(head / call.group, chunk));
      const Columns<In<E>> values = call.values.from(key, call.column_of(head / call.group, chunk));
      block.barrier();
      if (call.chunks() > 1 || is_first) {
        shared.own_for_scores.load(block, owns_keys ? keys : queries, place.own_count(), width);
        shared.own_for_dp.load(block, owns_keys ? values : dy, place.own_count(), width);
      }
      shared.passing_for_scores.load(block, owns_keys ? queries : keys, count, width);
      shared.passing_for_dp.load(block, owns_keys ? dy : values, count, width);
      also_load();
      block.barrier();
      if (!place.warp_has_rows()) continue;
      add_scores(block, p, shared.own_for_scores, shared.passing_for_scores, width, call.is_mixed);
      add_scores(block, ds, shared.own_for_dp, shared.passing_for_dp, width, call.is_mixed);
    }
  }

  /// `terms_of(group, row, i)` gives those of the query that a value belongs to.
  template <class F>
  RAGTAG_FORMULA void from_products(const TileScores<E, owns_keys>& place, int head, int first_passing,
                                    const F& terms_of) {
    place.finish_scores(p, head, first_passing);
    ScoreFragment<T> kept;
    const bool drops = place.call.dropout.rate > 0;
    if (drops) {
      kept = place.dropout_factors(head, first_passing);
      ds.multiply(kept);
    }
    p.each([&](int group, int row, int i) {
      const RowTerms<T> terms = terms_of(group, row, i);
      T& weight = p.values[group][row][i];
      weight = math::exp(MinusMax{}(weight, terms.softmax.max)) * terms.softmax.inverse_sum;
      ds.values[group][row][i] = weight * (ds.values[group][row][i] - terms.sum);
    });
    if (owns_keys && drops) p.multiply(kept);
  }
};

/// The gradients of the queries, the bias and the relative scores.
template <class E>
struct AttendBackwardToQueries : AttentionBackwardArguments<E> {
  using T = Scalar<E>;
  using Shared = typename ScoreGradients<E, false>::Shared;
  using Place = TileScores<E, false>;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    const AttentionArguments<E>& arguments = this->call;
    const Place place(arguments, block);
    RowTerms<T> terms[2]{};
    if (place.warp_has_rows()) {
      terms[0] = terms_of(block, place, 0);
      terms[1] = terms_of(block, place, 1);
    }
    const KeyRange seen = place.passing();
    const auto end = static_cast<int>(seen.start + seen.length);
    FeatureFragment<T> dq;
    for (auto first = static_cast<int>(seen.start); first < end; first += passing_rows) {
      ScoreGradients<E, false> scores;
      scores.multiply(block, *this, place, place.own_head, {first, end - first}, first == seen.start, [] {});
      if (!place.warp_has_rows()) continue;
      scores.from_products(place, place.own_head, first, [&](int, int row, int) { return terms[row]; });
      if (place.chunk == 0 && this->gradients.bias) store_bias_gradient(place, scores.ds, first);
      if (place.chunk == 0 && this->gradients.relative) add_relative_gradient(block, place, scores.ds, first);
      add_weighted(block, dq, scores.ds, block.template shared<Shared>().passing_for_scores,
                   arguments.width_of(place.chunk), arguments.is_mixed);
    }
    dq.multiply(arguments.scale);
    place.store(dq, this->gradients.queries);
  }

  template <class Block>
  RAGTAG_FORMULA RowTerms<T> terms_of(const Block& block, const Place& place, int row) const {
    const Int frame = place.frame_of(row);
    const Int column = this->call.column_of(place.own_head, 0);
    const Int features = place.has_row(row) ? this->call.head_size : 0;
    const auto product = [&](Int i) { return this->dy.row(frame)[column + i] * this->y.row(frame)[column + i]; };
    const T sum = across_quad(block, reduce_strided<T>(block.thread() % 4, features, 4, Add{}, product), Add{});
    if (!place.has_row(row)) return {};
    const Int number = frame * this->call.heads + place.own_head;
    if (place.chunk == 0 && block.thread() % 4 == 0) this->row_sums[number] = sum;
    return {this->softmax[number], sum};
  }

  RAGTAG_FORMULA void store_bias_gradient(const Place& place, ScoreFragment<T>& ds, int first) const {
    const ScoreStrides strides = this->call.bias_strides[place.tile.sequence];
    place.each_pair(ds, first, [&](T value, int query, int key) {
      if (place.is_seen(query, key)) this->gradients.bias[strides.at(place.own_head, query, key)] = value;
    });
  }

  /// Each distance has one key, but for the outermost two, which collect all keys beyond them.
  template <class Block>
  RAGTAG_FORMULA void add_relative_gradient(const Block& block, const Place& place, const ScoreFragment<T>& ds,
                                            int first) const {
    const RelativeWindow window = this->call.window;
    const auto reach = static_cast<int>(window.max_distance);
    RAGTAG_UNROLL_BY(1)  // unrolled, it would spill registers for doubles
    for (int row = 0; row < 2; ++row) {
      const int query = place.tile.first + ds.row_of(block.thread(), row);
      const ScoreRow score_row = place.score_row(place.own_head, query);
      const Out<E> by_distance = this->gradients.relative + score_row.number * window.width();
      T far_before = 0;
      T far_after = 0;
      ds.each([&](int group, int its_row, int i) {
        const int key = first + ds.column_of(block.thread(), group, i);
        if (its_row != row || !place.is_seen(query, key)) return;
        const T value = ds.values[group][its_row][i] * this->call.scale;
        const int distance = key - place.tile.position_of(query);
        if (distance <= -reach) far_before += value;
        else if (distance >= reach) far_after += value;
        else by_distance[distance + reach] = value;
      });
      far_before = across_quad(block, far_before, Add{});
      far_after = across_quad(block, far_after, Add{});
      if (!place.has_row(row) || block.thread() % 4 != 0) continue;
      by_distance[0] += far_before;
      by_distance[window.width() - 1] += far_after;
    }
  }
};

/// The gradients of the keys and the values, from all heads of queries that share them.
template <class E>
struct AttendBackwardToKeys : AttentionBackwardArguments<E> {
  using T = Scalar<E>;
  using Shared = typename ScoreGradients<E, true>::Shared;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    const AttentionArguments<E>& arguments = this->call;
    auto& shared = block.template shared<Shared>();
    const TileScores<E, true> place(arguments, block);
    const KeyRange seeing = place.passing();
    const auto end = static_cast<int>(seeing.start + seeing.length);
    FeatureFragment<T> dk;
    FeatureFragment<T> dv;
    for (int member = 0; member < arguments.group; ++member) {
      const int head = place.own_head * arguments.group + member;
      for (auto first = static_cast<int>(seeing.start); first < end; first += passing_rows) {
        ScoreGradients<E, true> scores;
        scores.multiply(block, *this, place, head, {first, end - first}, member == 0 && first == seeing.start, [&] {
          if (block.thread() >= passing_rows) return;
          const Int number = place.score_row(head, first + block.thread()).number;
          shared.passing_rows_terms[block.thread()] =
              first + block.thread() < end ? RowTerms<T>{this->softmax[number], this->row_sums[number]} : RowTerms<T>{};
        });
        if (!place.warp_has_rows()) continue;
        scores.from_products(place, head, first, [&](int group, int, int i) {
          return shared.passing_rows_terms[scores.p.column_of(block.thread(), group, i)];
        });
        const int width = arguments.width_of(place.chunk);
        add_weighted(block, dv, scores.p, shared.passing_for_dp, width, arguments.is_mixed);
        add_weighted(block, dk, scores.ds, shared.passing_for_scores, width, arguments.is_mixed);
      }
    }
    dk.multiply(arguments.scale);
    place.store(dk, this->gradients.keys);
    place.store(dv, this->gradients.values);
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
