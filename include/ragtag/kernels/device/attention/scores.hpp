// What attention's kernels on a device have in common: which frames a block works on, and how the products of queries
// and keys become scores.
#pragma once

#include "ragtag/kernels/device/attention/tiles.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The queries or the keys of one sequence from `first` on, as many as a block keeps.
struct AttentionTile {
  Int first_query, first_key;  // the sequence's frames
  int sequence, queries, keys;
  int first;

  /// The last query stands at the last key.
  RAGTAG_FORMULA int position_of(int query) const { return query + keys - queries; }
};

/// Of a row of scores: the softmax is exp(score - max) * inverse_sum.
template <class T>
struct RowSoftmax {
  T max, inverse_sum;
};

/// An `AttentionCall` and its plan, in a form that can be copied to the device.
template <class E>
struct AttentionArguments {
  using T = Scalar<E>;

  In<E, AttentionTile> tiles;
  int heads, head_size, group;
  T scale;
  int before, after;  // as in `VisibleKeys`
  bool is_mixed;
  Columns<In<E>> queries, keys, values;
  RelativeWindow window;
  AttentionDropout dropout;
  In<E> relative, mask, bias;
  In<E, ScoreStrides> mask_strides, bias_strides;

  /// A head that is wider than a tile is cut into chunks. Each has a block of its own, and all compute the scores.
  RAGTAG_FORMULA int chunks() const { return static_cast<int>(ceil_div(head_size, tile_features<T>)); }
  RAGTAG_FORMULA int width_of(int chunk) const {
    return static_cast<int>(smaller(head_size - chunk * tile_features<T>, tile_features<T>));
  }
  RAGTAG_FORMULA Int column_of(int head, int chunk) const { return Int{head} * head_size + chunk * tile_features<T>; }
};

/// One block's view of the scores of one tile. Its own rows are queries, or else keys, and then its fragments are
/// transposed.
template <class E, bool owns_keys>
struct TileScores {
  using T = Scalar<E>;
  using Scores = ScoreFragment<T>;

  const AttentionArguments<E>& call;
  int thread;
  AttentionTile tile{};
  int own_head = 0;  // a head of keys, if it owns keys
  int chunk = 0;

  template <class Block>
  RAGTAG_FORMULA TileScores(const AttentionArguments<E>& arguments, const Block& block)
      : call(arguments), thread(block.thread()) {
    const int heads = owns_keys ? call.heads / call.group : call.heads;
    tile = call.tiles[block.number() / (heads * call.chunks())];
    const auto within_tile = static_cast<int>(block.number() % (heads * call.chunks()));
    own_head = within_tile / call.chunks();
    chunk = within_tile % call.chunks();
  }

  RAGTAG_FORMULA int own_count() const {
    return static_cast<int>(smaller((owns_keys ? tile.keys : tile.queries) - tile.first, own_rows));
  }
  RAGTAG_FORMULA Int first_own_frame() const { return (owns_keys ? tile.first_key : tile.first_query) + tile.first; }
  RAGTAG_FORMULA bool warp_has_rows() const { return thread / 32 * 16 < own_count(); }
  RAGTAG_FORMULA bool has_row(int row) const { return Scores::row_of(thread, row) < own_count(); }
  RAGTAG_FORMULA Int frame_of(int row) const { return first_own_frame() + Scores::row_of(thread, row); }

  /// The keys that the block's queries see, or the queries that see its keys.
  RAGTAG_FORMULA KeyRange passing() const {
    const int last = tile.first + own_count() - 1;
    if constexpr (owns_keys) {
      const int shift = tile.position_of(0);
      return VisibleKeys{call.after, call.before}.of(tile.first - shift, last - shift, tile.queries);
    } else {
      return VisibleKeys{call.before, call.after}.of(tile.position_of(tile.first), tile.position_of(last), tile.keys);
    }
  }

  /// f(value, query, key) for each value of a fragment whose columns count from `first_passing`.
  template <class F>
  RAGTAG_FORMULA void each_pair(Scores& scores, int first_passing, const F& f) const {
    Scores::each([&](int group, int row, int i) {
      const int own = tile.first + Scores::row_of(thread, row);
      const int other = first_passing + Scores::column_of(thread, group, i);
      f(scores.values[group][row][i], owns_keys ? other : own, owns_keys ? own : other);
    });
  }

  RAGTAG_FORMULA bool is_seen(int query, int key) const {
    const int distance = key - tile.position_of(query);
    return query < tile.queries && key < tile.keys && distance >= -call.before && distance <= call.after;
  }

  RAGTAG_FORMULA ScoreRow score_row(int head, int query) const {
    return ScoreRow{tile.position_of(query), (tile.first_query + query) * call.heads + head};
  }

  /// From the products to the scores, which are minus infinity for all that is hidden or outside the sequence.
  RAGTAG_FORMULA void finish_scores(Scores& scores, int head, int first_passing) const {
    const T hidden = math::all<T>(-math::infinity);
    if (call.relative) {
      each_pair(scores, first_passing, [&](T& score, int query, int key) {
        if (is_seen(query, key)) score += call.relative[call.window.index(score_row(head, query), key)];
      });
    }
    each_pair(scores, first_passing,
              [&](T& score, int query, int key) { score = is_seen(query, key) ? score * call.scale : hidden; });
    if (call.bias) {
      const ScoreStrides strides = call.bias_strides[tile.sequence];
      each_pair(scores, first_passing, [&](T& score, int query, int key) {
        if (is_seen(query, key)) score += call.bias[strides.at(head, query, key)];
      });
    }
    if (call.mask) {
      const ScoreStrides strides = call.mask_strides[tile.sequence];
      each_pair(scores, first_passing, [&](T& score, int query, int key) {
        if (is_seen(query, key) && call.mask[strides.at(head, query, key)] == 0) score = hidden;
      });
    }
  }

  RAGTAG_FORMULA Scores dropout_factors(int head, int first_passing) const {
    Scores factors;
    each_pair(factors, first_passing, [&](T& factor, int query, int key) {
      const auto index = static_cast<std::uint32_t>(call.dropout.index(tile.first_query + query, head, key));
      factor = call.dropout.factor(static_cast<T>(element_bits(call.dropout.key, index)));
    });
    return factors;
  }

  /// Writes the block's rows and its chunk of one head.
  RAGTAG_FORMULA void store(const FeatureFragment<T>& sums, Columns<Out<E>> to) const {
    const Out<E> rows[2]{to.row(frame_of(0)) + call.column_of(own_head, chunk),
                         to.row(frame_of(1)) + call.column_of(own_head, chunk)};
    sums.each([&](int group, int row, int i) {
      const int column = sums.column_of(thread, group, i);
      if (has_row(row) && column < call.width_of(chunk)) rows[row][column] = sums.values[group][row][i];
    });
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
