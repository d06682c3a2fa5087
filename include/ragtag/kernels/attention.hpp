// Scaled dot-product attention over packed sequences, a tile of queries at a time, so that without a backward
// pass its memory grows with the length and not with its square. Heads lie side by side in each frame.
#pragma once

#include "ragtag/kernels/normalizer.hpp"

namespace ragtag::detail {

/// Some columns of a matrix with a row for each frame.
template <class Pointer>
struct Columns {
  Pointer data{};
  Int stride = 0;
};

/// A row of scores: one head of one query.
struct ScoreRow {
  Int position;  // of the query among the keys
  Int number;    // frame * heads + head
};

/// Learned scores for each clipped distance: [frame, head, 2 reach + 1].
struct RelativeWindow {
  Int reach = 0;

  RAGTAG_FORMULA Int width() const { return 2 * reach + 1; }
  RAGTAG_FORMULA Int index(const ScoreRow& row, Int key) const {
    return row.number * width() + smaller(larger(key - row.position, -reach), reach) + reach;
  }
};

template <class E>
struct FinishScores {
  In<E, ScoreRow> rows;
  double scale;
  bool causal;
  RelativeWindow window;
  In<E> relative;
  Out<E> scores;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    using V = typename At::Value;
    const ScoreRow row = rows[at.row];
    V score = at.load(scores + at.index);
    if (relative) score = score + at.gather([&](Int key) { return relative[window.index(row, key)]; });
    score = score * math::all<V>(scale);
    if (causal)
      score = math::select(at.lane_numbers() > V(static_cast<Scalar<E>>(row.position - at.column)),
                           math::all<V>(-math::infinity), score);
    at.store(scores + at.index, score);
  }
};

/// The grid has the scores' rows, and a column for each distance. The outermost two collect all beyond them.
template <class E>
struct CollectRelative {
  Grid<E> scores;
  In<E, ScoreRow> rows;
  RelativeWindow window;
  In<E> gradient;
  Out<E> out;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    const ScoreRow row = rows[at.row];
    const Int start = scores.start(at.row), keys = scores.length(at.row);
    at.store(out + (row.number * window.width() + at.column), at.gather([&](Int distance) {
      const Int key = row.position + distance - window.reach;
      Scalar<E> sum = 0;
      for (Int i = distance == 0 ? 0 : larger(key, 0);
           i < (distance == window.width() - 1 ? keys : smaller(key + 1, keys)); ++i)
        sum += gradient[start + i];
      return sum;
    }));
  }
};

/// The frames that hold one sequence's keys.
struct KeyRange {
  Int start = 0, length = 0;
};

struct AttentionPlan {
  Int heads = 1, head_size = 0;
  bool causal = false;  // the last query sees the last key
  RelativeWindow window{};
  List<Int> query_starts{};
  List<KeyRange> keys{};
};

/// The queries from `first` to `first + size` of every sequence, with their attention weights.
template <class E>
class AttentionTile {
 public:
  /// The scores of 128 queries and 1,000 keys fit a second-level cache, and the products stay large.
  static constexpr Int size = 128;

  AttentionTile(const AttentionPlan& plan, Int first) : heads_(plan.heads), head_size_(plan.head_size) {
    List<Int> starts{0};
    List<ScoreRow> rows;
    for (Int i = 0; i + 1 < plan.query_starts.size(); ++i) {
      const Int queries = plan.query_starts[i + 1] - plan.query_starts[i], keys = plan.keys[i].length;
      const Int count = smaller(size, queries - first), position = first + keys - queries;
      if (count <= 0) continue;
      const Part& part = parts_.emplace_back(Part{plan.query_starts[i] + first, count, plan.keys[i].start,
                                                  plan.causal ? larger(0, position + count) : keys, starts.back()});
      for (Int head = 0; head < heads_; ++head) {
        for (Int query = 0; query < count; ++query) {
          rows.push_back({position + query, (part.first_query + query) * heads_ + head});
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
  Memory<E, ScoreRow> score_rows;
  Memory<E> weights;

  /// scores = by_query by_key'
  void score(Columns<In<E>> by_query, Columns<In<E>> by_key, Out<E> scores) const {
    run([&](const Part& p) {
      Product<E> product{p.queries,
                         p.keys,
                         head_size_,
                         {by_query.data + p.first_query * by_query.stride, by_query.stride},
                         {by_key.data + p.first_key * by_key.stride, by_key.stride, true},
                         scores + p.first_cell};
      return stepped(product, head_size_, head_size_, p.queries * p.keys);
    });
  }

  /// by_query = scores by_key
  void gather(In<E> scores, Columns<In<E>> by_key, Columns<Out<E>> by_query) const {
    run([&](const Part& p) {
      Product<E> product{p.queries,
                         head_size_,
                         p.keys,
                         {scores + p.first_cell, p.keys},
                         {by_key.data + p.first_key * by_key.stride, by_key.stride},
                         by_query.data + p.first_query * by_query.stride,
                         by_query.stride};
      return stepped(product, p.queries * p.keys, head_size_, head_size_);
    });
  }

  /// by_key += scores' by_query
  void scatter(In<E> scores, Columns<In<E>> by_query, Columns<Out<E>> by_key) const {
    run([&](const Part& p) {
      Product<E> product{p.keys,
                         head_size_,
                         p.queries,
                         {scores + p.first_cell, p.keys, true},
                         {by_query.data + p.first_query * by_query.stride, by_query.stride},
                         by_key.data + p.first_key * by_key.stride,
                         by_key.stride};
      product.accumulate = true;
      return stepped(product, p.queries * p.keys, head_size_, head_size_);
    });
  }

 private:
  struct Part {
    Int first_query, queries, first_key, keys, first_cell;
  };

  Product<E> stepped(Product<E> product, Int a_step, Int b_step, Int c_step) const {
    product.count = heads_;
    product.a_step = a_step;
    product.b_step = b_step;
    product.c_step = c_step;
    return product;
  }

  template <class F>
  void run(const F& product_of) const {
    List<Product<E>> products;
    for (const Part& part : parts_) products.push_back(product_of(part));
    multiply_all(products);
  }

  Int heads_, head_size_;
  List<Part> parts_;
};

}  // namespace ragtag::detail
