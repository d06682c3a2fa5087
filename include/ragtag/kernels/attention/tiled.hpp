// Attention composed of the general kernels, for devices. It takes a tile of queries at a time, so that without a
// backward pass its memory grows with the length and not with its square.
#pragma once

#include "ragtag/kernels/attention/rotary.hpp"
#include "ragtag/kernels/cpu/product/multiply.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// A row of a tile's scores. Its columns are the keys from `first_key` on, and `position` counts from there too.
struct TileRow : ScoreRow {
  struct Term {
    Int start = 0, stride = 0;
  };

  Int first_key;
  Term mask, bias;
};

/// Turns the products of queries and keys into scores.
template <class E>
struct ScaleAndMask {
  In<E, TileRow> rows;
  double scale;
  VisibleKeys visible;
  RelativeWindow window;
  In<E> relative, mask, bias;
  Out<E> scores;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    using V = typename At::Value;
    const TileRow row = rows[at.row];
    V score = at.load(scores + at.index);
    if (relative) score = score + at.gather([&](Int key) { return relative[window.index(row, key)]; });
    score = score * math::all<V>(scale);
    if (bias) score = score + at.gather([&](Int key) { return bias[row.bias.start + key * row.bias.stride]; });
    const V is_seen = at.gather([&](Int key) {
      const bool is_near = key >= row.position - visible.before && key <= row.position + visible.after;
      return is_near && (!mask || mask[row.mask.start + key * row.mask.stride] != 0) ? Scalar<E>{1} : Scalar<E>{0};
    });
    at.store(scores + at.index, math::select(is_seen > math::all<V>(0), score, math::all<V>(-math::infinity)));
  }
};

/// The grid has the scores' rows, and a column for each distance. The outermost two collect all beyond them.
template <class E>
struct RelativeScoreGradient {
  Grid<E> scores;
  In<E, TileRow> rows;
  RelativeWindow window;
  In<E> gradient;
  Out<E> out;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    const TileRow row = rows[at.row];
    const Int start = scores.start(at.row);
    const Int keys = scores.length(at.row);
    at.store(out + (row.number * window.width() + at.column), at.gather([&](Int distance) {
      const Int key = row.position + distance - window.max_distance;
      const Int first_key = distance == 0 ? 0 : larger(key, 0);
      const Int last_key = distance == window.width() - 1 ? keys : smaller(key + 1, keys);
      Scalar<E> sum = 0;
      for (Int i = first_key; i < last_key; ++i) sum += gradient[start + i];
      return sum;
    }));
  }
};

/// From the gradient of the products, which includes the scale. The bias's keys are contiguous.
template <class E>
struct BiasGradient {
  In<E, TileRow> rows;
  double inverse_scale;
  In<E> gradient;
  Out<E> out;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    const TileRow row = rows[at.row];
    at.store(out + (row.bias.start + at.column),
             at.load(gradient + at.index) * math::all<typename At::Value>(inverse_scale));
  }
};

template <class E>
struct DropWeights {
  In<E, TileRow> rows;
  AttentionDropout dropout;
  In<E> weights;
  Out<E> out;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    const TileRow row = rows[at.row];
    const auto bits = at.gather([&](Int key) {
      const Int index = dropout.index(row.number / dropout.heads, row.number % dropout.heads, row.first_key + key);
      return element_bits(dropout.key, static_cast<std::uint32_t>(index));
    });
    at.store(out + at.index, at.load(weights + at.index) * dropout.factor(bits));
  }
};

/// The queries from `first` to `first + size` of every sequence, with their attention weights.
template <class E>
class AttentionTile {
 public:
  /// Enough to keep the products large.
  static constexpr Int size = 128;

  AttentionTile(const AttentionPlan& plan, Int first)
      : key_heads_(plan.heads / plan.group), group_(plan.group), head_size_(plan.head_size) {
    List<Int> starts{0};
    List<TileRow> rows;
    for (Int i = 0; i + 1 < plan.query_starts.size(); ++i) {
      const Int queries = plan.query_starts[i + 1] - plan.query_starts[i];
      const Int count = smaller(size, queries - first);
      const Int position = first + plan.keys[i].length - queries;
      if (count <= 0) continue;
      const KeyRange seen = plan.visible.of(position, position + count - 1, plan.keys[i].length);
      const Part& part = parts_.emplace_back(Part{.first_query = plan.query_starts[i] + first,
                                                  .queries = count,
                                                  .first_key = plan.keys[i].start + seen.start,
                                                  .keys = seen.length,
                                                  .first_cell = starts.back()});
      for (Int head = 0; head < plan.heads; ++head) {
        for (Int query = 0; query < count; ++query) {
          const auto term = [&](const List<ScoreStrides>& strides) {
            if (strides.empty()) return TileRow::Term{};
            return TileRow::Term{.start = strides[i].at(head, first + query, seen.start), .stride = strides[i].key};
          };
          const ScoreRow row{.position = position + query - seen.start,
                             .number = (part.first_query + query) * plan.heads + head};
          rows.push_back(TileRow{row, seen.start, term(plan.mask_strides), term(plan.bias_strides)});
          starts.push_back(starts.back() + part.keys);
        }
      }
    }
    grid = Rows<E>(starts);
    cells = starts.back();
    score_rows = upload<E>(rows);
  }

  Rows<E> grid{0, 0};
  Int cells = 0;
  Memory<E, TileRow> score_rows;
  Memory<E> weights;

  Memory<E> with_dropout(const AttentionDropout& dropout, const Memory<E>& values) const {
    if (dropout.rate == 0) return values;
    Memory<E> result(cells);
    for_each(grid, DropWeights<E>{
                       .rows = score_rows.read(), .dropout = dropout, .weights = values.read(), .out = result.write()});
    return result;
  }

  /// scores = by_query by_key'
  void multiply_over_features(Columns<In<E>> by_query, Columns<In<E>> by_key, Out<E> scores) const {
    run([&](const Part& part, Int member) {
      return Product<E>{.rows = part.queries,
                        .columns = part.keys,
                        .depth = head_size_,
                        .a = {.data = by_query.row(part.first_query) + member * head_size_, .stride = by_query.stride},
                        .b = {.data = by_key.row(part.first_key), .stride = by_key.stride, .transposed = true},
                        .c = scores + part.cell_of(member),
                        .count = key_heads_,
                        .a_step = group_ * head_size_,
                        .b_step = head_size_,
                        .c_step = group_ * part.queries * part.keys};
    });
  }

  /// by_query = scores by_key
  void sum_over_keys(In<E> scores, Columns<In<E>> by_key, Columns<Out<E>> by_query) const {
    run([&](const Part& part, Int member) {
      return Product<E>{.rows = part.queries,
                        .columns = head_size_,
                        .depth = part.keys,
                        .a = {.data = scores + part.cell_of(member), .stride = part.keys},
                        .b = {.data = by_key.row(part.first_key), .stride = by_key.stride},
                        .c = by_query.row(part.first_query) + member * head_size_,
                        .c_stride = by_query.stride,
                        .count = key_heads_,
                        .a_step = group_ * part.queries * part.keys,
                        .b_step = head_size_,
                        .c_step = group_ * head_size_};
    });
  }

  /// by_key += scores' by_query
  void add_over_queries(In<E> scores, Columns<In<E>> by_query, Columns<Out<E>> by_key) const {
    run([&](const Part& part, Int member) {
      return Product<E>{.rows = part.keys,
                        .columns = head_size_,
                        .depth = part.queries,
                        .a = {.data = scores + part.cell_of(member), .stride = part.keys, .transposed = true},
                        .b = {.data = by_query.row(part.first_query) + member * head_size_, .stride = by_query.stride},
                        .c = by_key.row(part.first_key),
                        .c_stride = by_key.stride,
                        .accumulate = true,
                        .count = key_heads_,
                        .a_step = group_ * part.queries * part.keys,
                        .b_step = group_ * head_size_,
                        .c_step = head_size_};
    });
  }

 private:
  /// One sequence's share of the tile. Its scores lie [head][query][key].
  struct Part {
    Int first_query, queries, first_key, keys, first_cell;

    Int cell_of(Int head) const { return first_cell + head * queries * keys; }
  };

  /// A product takes one member of each group of heads. The members take turns, since they add to the same keys.
  template <class F>
  void run(const F& product_of) const {
    for (Int member = 0; member < group_; ++member) {
      List<Product<E>> products;
      for (const Part& part : parts_) products.push_back(product_of(part, member));
      multiply_all(products);
    }
  }

  Int key_heads_, group_, head_size_;
  List<Part> parts_;
};

template <class E>
class TiledAttention {
 public:
  /// With `keeps_weights`, `backward` may follow.
  TiledAttention(const AttentionCall<E>& given, const Memory<E>&, Out<E> out, bool keeps_weights) {
    const AttentionPlan& plan = given.plan;
    const Rotated rotated(given);
    const AttentionCall<E>& call = rotated.call;
    Int longest = 0;
    for (Int i = 0; i < plan.keys.size(); ++i)
      longest = larger(longest, plan.query_starts[i + 1] - plan.query_starts[i]);
    for (Int first = 0; first < longest; first += AttentionTile<E>::size) {
      AttentionTile<E> tile(plan, first);
      tile.weights = Memory<E>(tile.cells);
      const Out<E> scores = tile.weights.write();
      tile.multiply_over_features(call.queries, call.keys, scores);
      for_each(tile.grid, ScaleAndMask<E>{.rows = tile.score_rows.read(),
                                          .scale = plan.scale,
                                          .visible = plan.visible,
                                          .window = plan.window,
                                          .relative = call.relative,
                                          .mask = call.mask,
                                          .bias = call.bias,
                                          .scores = scores});
      const Normalizer<E> normalizer(tile.grid, scores, [&](const Grid<E>& block, const Normalizer<E>& of_block) {
        assign(block, scores, of_block.probabilities(scores));
      });
      tile.sum_over_keys(tile.with_dropout(plan.dropout, tile.weights).read(), call.values,
                         {out, plan.heads * plan.head_size});
      if (keeps_weights) tiles_.push_back(std::move(tile));
    }
  }

  void backward(const AttentionCall<E>& given, const Memory<E>& dy, const AttentionGradients<E>& gradients) const {
    const AttentionPlan& plan = given.plan;
    const Rotated rotated(given);
    const AttentionCall<E>& call = rotated.call;
    const Columns<In<E>> by_query{dy.read(), plan.heads * plan.head_size};
    for (const AttentionTile<E>& tile : tiles_) {
      Memory<E> score_gradients(tile.cells);
      Memory<E> sums(tile.grid.rows);
      tile.add_over_queries(tile.with_dropout(plan.dropout, tile.weights).read(), by_query, gradients.values);
      tile.multiply_over_features(by_query, call.values, score_gradients.write());
      score_gradients = tile.with_dropout(plan.dropout, score_gradients);
      const Out<E> ds = score_gradients.write();
      const Out<E> sum = sums.write();
      reduce_rows(tile.grid, Add{}, cells(ds) * cells(tile.weights.read()), sum);
      assign(tile.grid, ds, cells(tile.weights.read()) * (cells(ds) - per_row(sum)) * plan.scale);
      tile.sum_over_keys(ds, call.keys, gradients.queries);
      tile.add_over_queries(ds, call.queries, gradients.keys);
      if (gradients.bias)
        for_each(tile.grid, BiasGradient<E>{.rows = tile.score_rows.read(),
                                            .inverse_scale = 1 / plan.scale,
                                            .gradient = ds,
                                            .out = gradients.bias});
      if (gradients.relative)
        for_each(Grid<E>{tile.grid.rows, plan.window.width()}, RelativeScoreGradient<E>{.scores = tile.grid,
                                                                                        .rows = tile.score_rows.read(),
                                                                                        .window = plan.window,
                                                                                        .gradient = ds,
                                                                                        .out = gradients.relative});
    }
    if (!call.query_angles) return;
    rotate_back(call.query_angles, plan.heads, gradients.queries);
    rotate_back(call.key_angles, plan.heads / plan.group, gradients.keys);
  }

 private:
  /// The call, with rotated copies of its queries and keys if it has rotary positions.
  struct Rotated {
    AttentionCall<E> call;
    Memory<E> queries, keys;

    explicit Rotated(const AttentionCall<E>& given) : call(given) {
      if (!call.query_angles) return;
      const Int key_heads = call.plan.heads / call.plan.group;
      queries = rotated_copy(call.query_angles, call.plan.heads, call.queries);
      keys = rotated_copy(call.key_angles, key_heads, call.keys);
      call.queries = Columns<In<E>>{queries.read(), call.plan.heads * call.plan.head_size};
      call.keys = Columns<In<E>>{keys.read(), key_heads * call.plan.head_size};
    }
  };

  List<AttentionTile<E>> tiles_;
};

}  // namespace RAGTAG_NAMESPACE::detail
