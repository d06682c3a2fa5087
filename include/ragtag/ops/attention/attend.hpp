// softmax(q k' / sqrt(head size)) v for each head. A query with no key to see gives zeros.
#pragma once

#include "ragtag/kernels/attention/tiled.hpp"
#include "ragtag/kernels/cpu/attention/fused.hpp"
#include "ragtag/ops/elementwise/dropout.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::attend`.
struct AttendOptions {
  std::int64_t heads = 1;  ///< equal parts of the features
  bool causal = false;     ///< the last query sees the last key, so earlier keys may come from a cache
  double dropout = 0;      ///< of the attention weights
};

namespace detail {

/// Queries, keys and values as columns of arrays, which may be the same one.
template <class E>
struct AttentionInputs {
  /// Where one of the three lies.
  struct Part {
    int array = 0;
    Int first_column = 0;
  };

  List<Array<E>> arrays;  // [..., time, features]
  Part queries{}, keys{}, values{};
  Int width = 0;
  std::optional<List<KeyRange>> cached{};  // if set, keys and values are these rows of [frames, features]

  const Shape& shape(Part part) const { return arrays[part.array].shape; }
  Columns<In<E>> read(Part part) const {
    return {arrays[part.array].read() + part.first_column, shape(part).back().size};
  }
  AttentionCall<E> call(const AttentionPlan& plan, const Array<E>& relative) const {
    return {.plan = plan,
            .queries = read(queries),
            .keys = read(keys),
            .values = read(values),
            .relative = relative.read()};
  }
};

/// Of [..., time, features].
inline List<KeyRange> key_ranges(const Shape& keys) {
  const List<Int> starts = keys.row_starts(keys.rank() - 2, keys.rank() - 1);
  List<KeyRange> ranges;
  for (Int i = 0; i + 1 < starts.size(); ++i) ranges.push_back({starts[i], starts[i + 1] - starts[i]});
  return ranges;
}

/// `relative` is missing, or holds a score for each query, head and clipped distance.
template <class E>
Array<E> attend(const char* op, AttentionInputs<E> inputs, const Array<E>& relative, const AttendOptions& options,
                const RandomKey& key) {
  const TimedOp timed("attend");
  const Shape queries = inputs.shape(inputs.queries);
  const Shape keys = inputs.shape(inputs.keys);
  const int time = queries.rank() - 2;
  for (int axis = 0; axis < time && !inputs.cached; ++axis) check_same(op, queries[axis], keys[axis]);
  check_divides(op, "heads", options.heads, queries.back().name, inputs.width);
  check_probability(op, "dropout", options.dropout);
  const double rate = is_training() ? options.dropout : 0;
  const AttentionPlan plan{
      .heads = options.heads,
      .head_size = inputs.width / options.heads,
      .causal = options.causal,
      .window = {.max_distance = relative ? relative.shape.back().size / 2 : 0},
      .query_starts = queries.row_starts(time, time + 1),
      .keys = inputs.cached ? *inputs.cached : key_ranges(keys),
      .dropout = AttentionDropout{
          .rate = rate, .key = rate > 0 ? key.draw()() : 0, .heads = options.heads, .frames = queries.rows(time + 1)}};

  List<GradientEdge<E>> edges;
  for (Array<E>& array : inputs.arrays) {
    edges.push_back(gradient_edge(array));
    array = array.detached();
  }
  const auto to_relative = gradient_edge(relative);
  const bool recorded = to_relative || std::any_of(edges.begin(), edges.end(),
                                                   [](const GradientEdge<E>& to) { return static_cast<bool>(to); });

  Array<E> y(queries.with_back({queries.back().name, inputs.width}));
  using Kernel = std::conditional_t<HostElement<E>, FusedAttention<Scalar<E>>, TiledAttention<E>>;
  Kernel kernel(inputs.call(plan, relative), Memory<E>(y.storage), y.write(), recorded);
  if (!recorded) return y;

  record(y, [=, kernel = std::move(kernel), relative = relative.detached()](const Array<E>& dy) {
    List<Array<E>> gradients;
    for (const Array<E>& array : inputs.arrays) gradients.push_back(filled<E>(array.shape, 0));
    const auto gradient = [&](typename AttentionInputs<E>::Part part) {
      return Columns<Out<E>>{gradients[part.array].write() + part.first_column, inputs.shape(part).back().size};
    };
    Array<E> d_relative = to_relative ? filled<E>(relative.shape, 0) : Array<E>();
    kernel.backward(inputs.call(plan, relative), dy.read(),
                    AttentionGradients<E>{.queries = gradient(inputs.queries),
                                          .keys = gradient(inputs.keys),
                                          .values = gradient(inputs.values),
                                          .relative = d_relative.write()});
    for (Int i = 0; i < edges.size(); ++i) edges[i].add(std::move(gradients[i]));
    to_relative.add(std::move(d_relative));
  });
  return y;
}

/// Queries over `Time` and keys over `Keys`, with the same other dims. The two may be one tag with other lengths.
template <class D, class Memory, class Time, class Keys, class Q, class K>
using AttentionRule = DimRule<PlainTensor<Q>, Alike<Q, K>, LayerInput<D, DimsOf<Q>>, LayerInput<Memory, DimsOf<K>>,
                              NotRagged<D>, RunsOver<Time, DimsOf<Q>, D>, RunsOver<Keys, DimsOf<K>, Memory>,
                              SameDims<Without<DimsOf<Q>, Types<Time, D>>, Without<DimsOf<K>, Types<Keys, Memory>>>>;

/// The keys' tensor in the order that goes with the queries'.
template <class Q, class Time, class D, class Keys, class Memory>
using KeyOrder = TensorOf<ElementOf<Q>, Join<Without<DimsOf<Q>, Types<Time, D>>, Types<Keys, Memory>>>;

}  // namespace detail

/// Scaled dot-product attention: `rt::attend<D>(q, k, v, rt::over<Time, Keys>, {.heads = 4})`. Queries are over `...,
/// Time, D`, keys and values over `..., Keys, D`, and the result has the queries' dims. A query with no key to see
/// gives zeros.
template <class D, class Time, class Keys, AnyTensor Q, AnyTensor K>
typename detail::AttentionRule<D, D, Time, Keys, Q, K>::Result attend(const Q& queries, const K& keys,
                                                                      const PlainTensor<K>& values, Over<Time, Keys>,
                                                                      const AttendOptions& options = {}) {
  using Ordered = detail::KeyOrder<Q, Time, D, Keys, D>;
  const auto q = detail::array_of(detail::moved_last<Time, D>(queries));
  const auto k = detail::array_of(Ordered(keys));
  const auto v = detail::array_of(Ordered(values));
  detail::check_same("attend", k.shape, v.shape);
  detail::check_same("attend", q.shape.back(), k.shape.back());
  detail::AttentionInputs<ElementOf<Q>> inputs{.arrays = {q, k, v},
                                               .queries = {.array = 0},
                                               .keys = {.array = 1},
                                               .values = {.array = 2},
                                               .width = q.shape.back().size};
  return detail::moved_back<PlainTensor<Q>, Time, D>(detail::attend("attend", std::move(inputs), {}, options, {}));
}
template <class D, class Time, class Keys, AnyTensor Q, AnyTensor K>
typename detail::AttentionRule<D, D, Time, Keys, Q, K>::Error attend(const Q&, const K&, const PlainTensor<K>&,
                                                                     Over<Time, Keys>, const AttendOptions& = {});

}  // namespace RAGTAG_NAMESPACE
