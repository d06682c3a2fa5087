// softmax(scale q k' + bias) v for each head. A query with no key to see gives zeros.
#pragma once

#include "ragtag/kernels/cpu/attention/fused.hpp"
#include "ragtag/ops/attention/operands.hpp"
#include "ragtag/ops/elementwise/dropout.hpp"
#include "ragtag/ops/shape/reshape.hpp"

namespace RAGTAG_NAMESPACE {

/// Rotary positions (RoPE; Su and others, 2021) as an option of `rt::attend`, which then rotates queries and keys as
/// `rt::rotate_by_position` would. A sequence's first key has position 0, also if a cache has since dropped it.
struct Rotary {
  Frequencies frequencies{};               ///< their base, or a list
  std::optional<FirstPositions> offset{};  ///< of the first query; by default the last query stands at the last key
};

/// The options of `rt::attend`.
struct AttendOptions {
  std::int64_t heads = 1;  ///< equal parts of the features
  bool causal = false;     ///< the last query sees the last key, so earlier keys may come from a cache
  double dropout = 0;      ///< of the attention weights
  std::optional<std::int64_t>
      key_heads{};  ///< fewer heads of keys and values, each shared by neighbouring heads of queries
  std::optional<std::int64_t> window{};  ///< a query sees only keys fewer than so many positions from its own
  std::optional<double> scale{};         ///< of the products of queries and keys; by default 1 / sqrt(head size)
  bool int8 = false;               ///< rounds queries and keys to 8 bits: on the CPU, without a cache or a gradient
  std::optional<Rotary> rotary{};  ///< rotates queries and keys by their positions, also the keys of a cache
};

namespace detail {

/// Of [..., time, features].
inline List<KeyRange> key_ranges(const Shape& keys) {
  const List<Int> starts = keys.row_starts(keys.rank() - 2, keys.rank() - 1);
  List<KeyRange> ranges;
  for (Int i = 0; i + 1 < starts.size(); ++i) ranges.push_back({starts[i], starts[i + 1] - starts[i]});
  return ranges;
}

/// Checks the options, and returns the features of a key that go with those of the queries.
inline Int key_width(const char* op, const AttendOptions& options, const Axis& features) {
  const Int key_heads = options.key_heads.value_or(options.heads);
  check_divides(op, "heads", options.heads, features.name, features.size);
  if (key_heads < 1 || options.heads % key_heads != 0)
    fail<ShapeError>(op, ": key_heads (", key_heads, ") must divide heads (", options.heads, ")");
  check_probability(op, "dropout", options.dropout);
  check_positive(op, "the window", options.window.value_or(1));
  if (const double scale = options.scale.value_or(1); !(scale >= 1e-20 && scale <= 1e20))
    fail(op, ": the scale must be from 1e-20 to 1e20, but is ", scale);
  return features.size / options.heads * key_heads;
}

/// Throws unless keys with so many features go with the queries'.
inline void check_key_width(const char* op, const AttendOptions& options, const Axis& features, const Axis& keys) {
  if (const Int wanted = key_width(op, options, features); keys.size != wanted) {
    fail<ShapeError>(op, ": ", keys.name, " has size ", keys.size, ", but queries with ", features.name, " of size ",
                     features.size, " in ", options.heads, " heads, and ", options.key_heads.value_or(options.heads),
                     " key_heads, need ", wanted);
  }
}

/// Of queries [..., time, features], of which `width` are the queries' own.
inline AttentionPlan plan_attention(const char* op, const Shape& queries, Int width, List<KeyRange> keys,
                                    const AttendOptions& options, const RandomKey& key) {
  key_width(op, options, {queries.back().name, width});
  const int time = queries.rank() - 2;
  const Int head_size = width / options.heads;
  const Int reach = smaller(options.window.value_or(VisibleKeys::all), VisibleKeys::all) - 1;
  const double rate = is_training() ? options.dropout : 0;
  return {
      .heads = options.heads,
      .head_size = head_size,
      .group = options.heads / options.key_heads.value_or(options.heads),
      .scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(larger(head_size, 1)))),
      .visible = {.before = reach, .after = options.causal ? 0 : reach},
      .query_starts = queries.row_starts(time, time + 1),
      .keys = std::move(keys),
      .dropout = AttentionDropout{
          .rate = rate, .key = rate > 0 ? key.draw()() : 0, .heads = options.heads, .frames = queries.rows(time + 1)}};
}

/// Checks the mask and the bias, and tells the plan where they lie. Tasks must not add to one gradient at once, so a
/// bias that needs one is first expanded to a value for each score.
template <class E>
void plan_terms(const char* op, AttentionInputs<E>& inputs, AttentionPlan& plan) {
  const Shape& queries = inputs.shape(inputs.queries);
  const int time = queries.rank() - 2;
  List<Int> cached_lengths;
  for (const KeyRange& range : plan.keys) cached_lengths.push_back(range.length);
  const Axis keys =
      inputs.cached ? Axis{"the cache's keys", 0, share(cached_lengths)} : inputs.shape(inputs.keys)[time];
  const Shape scores = queries.spliced(time, time + 2, {{"the heads", plan.heads}, queries[time], keys});
  auto& [mask, bias] = inputs.terms;
  if (mask.array) {
    check_term(op, mask.array.shape, mask.places, scores);
    plan.mask_strides = strides_of(mask.array.shape, mask.places, scores);
  }
  if (!bias.array) return;
  check_term(op, bias.array.shape, bias.places, scores);
  if (gradient_edge(bias.array)) bias = {.array = broadcast(bias.array, bias.places, scores), .places = scores.all()};
  plan.bias_strides = strides_of(bias.array.shape, bias.places, scores);
}

/// The angles of all frames of the queries, and then of all frames of the keys.
template <class E>
PositionTable<E> rotary_positions(const char* op, const AttentionInputs<E>& inputs, const AttentionPlan& plan,
                                  const Rotary& rotary) {
  const Shape& queries = inputs.shape(inputs.queries);
  const Shape& keys = inputs.shape(inputs.keys);
  check_divides(op, "twice the heads", 2 * plan.heads, queries.back().name, inputs.width);
  List<PositionRun> runs = runs_of(queries, by_line(rotary.offset.value_or(0), op, queries));
  const Int first_key_frame = plan.query_starts.back();
  for (Int i = 0; i < plan.keys.size(); ++i) {
    const Int dropped = inputs.dropped.empty() ? 0 : inputs.dropped[i];
    if (!rotary.offset) runs[i].first_position = dropped + plan.keys[i].length - runs[i].frames;
    runs.push_back({first_key_frame + plan.keys[i].start, plan.keys[i].length, dropped});
  }
  return {first_key_frame + keys.rows(keys.rank() - 1), runs, by_pair(rotary.frequencies, op, plan.head_size),
          plan.head_size};
}

template <class E>
using AttentionKernel = std::conditional_t<HostElement<E>, FusedAttention<Scalar<E>>, DeviceAttention<E>>;

/// `relative` is missing, or holds a score for each query, head and clipped distance.
template <class E>
Array<E> attend(const char* op, AttentionInputs<E> inputs, const Array<E>& relative, const AttendOptions& options,
                const RandomKey& key) {
  const TimedOp timed("attend");
  const Shape queries = inputs.shape(inputs.queries);
  const Shape keys = inputs.shape(inputs.keys);
  for (int axis = 0; axis < queries.rank() - 2 && !inputs.cached; ++axis) check_same(op, queries[axis], keys[axis]);
  AttentionPlan plan =
      plan_attention(op, queries, inputs.width, inputs.cached ? *inputs.cached : key_ranges(keys), options, key);
  if (relative) plan.window.max_distance = relative.shape.back().size / 2;
  if (inputs.terms.mask.array || inputs.terms.bias.array) plan_terms(op, inputs, plan);

  const AttentionEdges<E> edges(inputs, relative);
  // A decoder's step waits for memory, and would spend more on converting its cache than it gains. Pairs of bfloat16s
  // must not straddle heads.
  const Rounding<E> rounding = inputs.cached || plan.head_size % 2 != 0 ? nullptr : current_rounding<E>();
  plan.has_int8_scores = options.int8 && !inputs.cached && !edges;
  const AttentionOperands<E> operands(
      inputs, relative, options.rotary ? rotary_positions(op, inputs, plan, *options.rotary) : PositionTable<E>(),
      rounding, plan.has_int8_scores || options.rotary ? nullptr : rounding);

  Array<E> y(queries.with_back({queries.back().name, inputs.width}));
  AttentionKernel<E> kernel(operands.call(plan), Memory<E>(y.storage), y.write(), static_cast<bool>(edges));
  if (!edges) return y;
  record(y, [edges, operands, plan = std::move(plan), kernel = std::move(kernel)](const Array<E>& dy) {
    edges.collect([&](const AttentionGradients<E>& gradients) {
      kernel.backward(operands.call(plan), Memory<E>(dy.storage), gradients);
    });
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

/// The check that an op was given its dim as a template argument.
template <class D, class X>
using DimIsNamed = Need<!std::is_void_v<D>, op_needs_its_dim_named<InputHas<DimsOf<X>>>>;

/// The dims in attention's `over`: the queries' and the keys', or one tag for both.
template <class... Along>
struct AttendsOver {
  using Time = First<Types<Along...>>;
  using Keys = Last<Types<Along...>>;
  using Check = Need<sizeof...(Along) == 1 || sizeof...(Along) == 2, cannot_run_over<Along...>>;

  template <class Q, class D>
  using Scores = ScoreDims<Without<DimsOf<Q>, Types<Time, D>>, Time, Keys>;
};

template <class D, class KeyDim, class Along, class Q, class K, class V, class... Terms>
using AttendRule = DimRule<PlainTensor<Q>, DimIsNamed<D, Q>, typename Along::Check,
                           AttentionRule<D, KeyDim, typename Along::Time, typename Along::Keys, Q, K>, Alike<K, V>,
                           SameDims<DimsOf<K>, DimsOf<V>>,
                           typename Along::template Scores<Q, D>::template Check<ElementOf<Q>, Terms...>>;

}  // namespace detail

/// Scaled dot-product attention: `rt::attend<D>(q, k, v, rt::over<Time, Keys>, {.heads = 4})`. Queries are over `...,
/// Time, D`, keys and values over `..., Keys, D`, and the result has the queries' dims. If `Keys` is `Time`,
/// `rt::over<Time>` will do. With `key_heads`, name the features of the keys and values too: `rt::attend<D, KeyDim>`.
///
/// A mask, which is true where a query may see a key, and a bias, which is added to the scaled scores, may follow the
/// options. Each has any of the dims `...`, `Time` and `Keys`, and perhaps one more for the heads. If `Keys` is `Time`,
/// that tag stands for the keys. A query with no key to see gives zeros.
template <class D = void, class KeyDim = D, AnyTensor Q, AnyTensor K, AnyTensor V, class... Along, AnyTensor... Terms>
typename detail::AttendRule<D, KeyDim, detail::AttendsOver<Along...>, Q, K, V, Terms...>::Result attend(
    const Q& queries, const K& keys, const V& values, Over<Along...>, const AttendOptions& options = {},
    const Terms&... mask_and_bias) {
  using Dims = detail::AttendsOver<Along...>;
  using Time = typename Dims::Time;
  using Ordered = detail::KeyOrder<Q, Time, D, typename Dims::Keys, KeyDim>;
  const auto q = detail::array_of(detail::moved_last<Time, D>(queries));
  const auto k = detail::array_of(Ordered(keys));
  const auto v = detail::array_of(Ordered(values));
  detail::check_same("attend", k.shape, v.shape);
  detail::check_key_width("attend", options, q.shape.back(), k.shape.back());
  detail::AttentionInputs<ElementOf<Q>> inputs{
      .arrays = {q, k, v},
      .queries = {.array = 0},
      .keys = {.array = 1},
      .values = {.array = 2},
      .width = q.shape.back().size,
      .terms = Dims::template Scores<Q, D>::template terms<ElementOf<Q>>(mask_and_bias...)};
  return detail::moved_back<PlainTensor<Q>, Time, D>(detail::attend("attend", std::move(inputs), {}, options, {}));
}
template <class D = void, class KeyDim = D, AnyTensor Q, AnyTensor K, AnyTensor V, class... Along, AnyTensor... Terms>
typename detail::AttendRule<D, KeyDim, detail::AttendsOver<Along...>, Q, K, V, Terms...>::Error attend(
    const Q&, const K&, const V&, Over<Along...>, const AttendOptions& = {}, const Terms&...);

/// A call without `over<...>` is a compile error.
template <class D = void, class KeyDim = D, AnyTensor Q, AnyTensor K, AnyTensor V>
NeedsOver<Q> attend(const Q&, const K&, const V&, const AttendOptions& = {});

}  // namespace RAGTAG_NAMESPACE
