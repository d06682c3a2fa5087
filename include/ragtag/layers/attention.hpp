// Multi-head attention, with the parameters of PyTorch's MultiheadAttention. `Heads` is a dim whose size is their
// number.
#pragma once

#include "ragtag/layers/linear.hpp"
#include "ragtag/module/profiled_call.hpp"
#include "ragtag/network/streaming.hpp"
#include "ragtag/ops/attention/attend.hpp"
#include "ragtag/ops/attention/key_value_cache.hpp"
#include "ragtag/ops/attention/positional_encoding.hpp"
#include "ragtag/ops/indexing/slice.hpp"
#include "ragtag/ops/products/weight_rows.hpp"

namespace RAGTAG_NAMESPACE {

/// How self-attention learns of the frames' positions.
enum class Positions : std::uint8_t {
  none,      ///< not at all; add them to the input, as with `rt::SinusoidalPositions`
  rotary,    ///< queries and keys are rotated by their position (RoPE; Su and others, 2021)
  relative,  ///< a learned key for each distance, shared by the heads (Shaw and others, 2018)
};

/// Options of `rt::SelfAttention`.
struct AttentionOptions {
  bool causal = false;                    ///< a frame sees only itself and earlier frames; streaming needs this
  double dropout = 0;                     ///< the rate for the attention weights, in training
  Positions positions = Positions::none;  ///< none, rotary or relative
  std::int64_t max_distance = 16;         ///< for relative positions: farther keys count as this far
  double rotary_base = 10000;             ///< for rotary positions: the base of the wavelengths
  std::optional<std::int64_t> window{};   ///< a frame sees only frames fewer than so many positions away
};

namespace detail {

/// `SizedDims` makes `rt::make` ask for the size of a dim that no parameter has.
template <class Heads>
struct HeadCount {
  using SizedDims = Types<Heads>;
  Int value = 0;
};

inline void check_attention(const AttentionOptions& options) {
  check_probability("SelfAttention", "dropout", options.dropout);
  check_not_negative("SelfAttention", "max_distance", options.max_distance);
  check_positive("SelfAttention", "rotary_base", options.rotary_base);
  check_positive("SelfAttention", "the window", options.window.value_or(1));
}

/// The part of `on_make` that both kinds of attention share.
template <class D, class Heads, class Layer>
void make_attention(const char* name, Layer& layer, const auto& sizes) {
  layer.heads.value = sizes.template size<Heads>();
  check_divides(name, "heads", layer.heads.value, type_name<D>, sizes.template size<D>());
  layer.in_proj_weight.set_parts(3);  // queries, keys and values
  layer.in_proj_bias.set_parts(3);
  layer.out_proj.bias->set_default_initializer(init::constant(0));
}

}  // namespace detail

/// Multi-head self-attention: `attention(x, rt::over<Time>)` turns `..., Time, D` into the same dims. The size of
/// `Heads` is the number of heads, and must divide that of `D`. It has the parameters of PyTorch's
/// `nn.MultiheadAttention`. Options: `AttentionOptions`.
template <class D, class Heads, class E = float>
struct SelfAttention {
  static_assert(sizeof(Verdict<MultipleOf<D, Heads>>) > 0);
  using Input = D;
  using Output = D;

  AttentionOptions options;
  detail::HeadCount<Heads> heads;
  Param<E, Times<D, 3>, D> in_proj_weight{init::glorot_uniform()};
  Param<E, Times<D, 3>> in_proj_bias{init::constant(0)};
  Linear<D, D, E> out_proj;
  std::optional<Param<E, detail::Sized<0>, detail::Sized<1>>> relative_keys;  ///< [distance, head size]
  RandomKey key;
  RAGTAG_MODULE(options, heads, in_proj_weight, in_proj_bias, out_proj, relative_keys, key);

  SelfAttention() = default;

  /// With options, which go in braces: `rt::SelfAttention<D, Heads>{{.causal = true}}`.
  SelfAttention(AttentionOptions chosen) : options(chosen) { detail::check_attention(options); }

  /// Called by `rt::make`. Checks the options, and fits the parameters to them.
  void on_make(const auto& sizes) {
    detail::check_attention(options);
    if (options.positions != Positions::relative) relative_keys.reset();
    else if (!relative_keys) relative_keys.emplace(init::glorot_uniform());
    detail::make_attention<D, Heads>("SelfAttention", *this, sizes);
    if (!relative_keys) return;
    relative_keys->set_size(Size<detail::Sized<0>>{2 * options.max_distance + 1});
    relative_keys->set_size(Size<detail::Sized<1>>{sizes.template size<D>() / heads.value});
  }

  template <class X, class Time>
  using Rule = SequenceRule<D, D, E, X, Time>;

  /// Each frame attends to the frames of its own sequence.
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& x, Over<Time>) const {
    const ProfiledCall call(*this);
    return out_proj(MovedLast<X, Time, D>(run(detail::array_of(detail::moved_last<Time, D>(x)))));
  }
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>) const;

  /// A call without `over<...>` is a compile error.
  template <AnyTensor X>
  NeedsOver<X> operator()(const X&) const;

  using State = KeyValueCache<E>;

  /// The state for the start of a stream.
  State initial_state() const { return {}; }

  /// Streams a chunk over `Batch, Time, D`: adds its keys and values to the cache, and attends to all of them. The
  /// attention must be causal. With a window, the cache keeps only what later frames can see.
  template <AnyTensor X, class Time>
  typename detail::CachedRule<D, Time, E, X>::Result operator()(const X& chunk, Over<Time>, State& cache) const {
    const ProfiledCall call(*this);
    if (!options.causal) detail::fail("SelfAttention: only causal attention can stream; pass {.causal = true}");
    using Ordered = Tensor<E, Batch, Time, D>;
    return out_proj(Ordered(run(detail::array_of(Ordered(chunk)), &store_of(cache))));
  }
  template <AnyTensor X, class Time>
  typename detail::CachedRule<D, Time, E, X>::Error operator()(const X&, Over<Time>, State&) const;

  /// One frame of each sequence, as `rt::scan` and `rt::beam_search` need it.
  Tensor<E, Batch, D> step(const Tensor<E, Batch, D>& x, State& cache) const { return single_step(*this, x, cache); }

  /// What `rt::compact` and `rt::quantize` replace.
  friend auto& product_weights(SelfAttention& layer) { return layer.in_proj_weight; }

 private:
  template <class Cache = std::nullptr_t>
  detail::Array<E> run(const detail::Array<E>& x, Cache cache = nullptr) const {
    constexpr const char* name = "SelfAttention";
    constexpr bool streams = !std::is_null_pointer_v<Cache>;
    const detail::Int width = x.shape.back().size;
    const int last = x.shape.rank() - 1;
    auto projected = detail::linear(name, x, detail::array_of(in_proj_weight), detail::array_of(in_proj_bias));
    detail::Array<E> relative;
    if (relative_keys) {
      const detail::Shape by_head = x.shape.spliced(last, last + 1, {{{}, heads.value}, {{}, width / heads.value}});
      relative = detail::linear<E>(name, detail::reshape(detail::slice_along(projected, last, {.end = width}), by_head),
                                   detail::array_of(*relative_keys), {});
    }
    AttendOptions attend_options{.heads = heads.value,
                                 .causal = options.causal,
                                 .dropout = options.dropout,
                                 .window = options.window,
                                 .int8 = detail::has_int8_form(detail::array_of(in_proj_weight))};
    const bool is_rotary = options.positions == Positions::rotary;
    if constexpr (streams) {
      cache->expect(name, x.shape[0], width);
      // Keys are rotated once, on their way into the cache. Of the three thirds, the values stay as they are.
      if (is_rotary)
        projected =
            detail::rotate(name, projected, 3 * heads.value, 2 * heads.value, options.rotary_base, cache->lengths());
      cache->append(detail::slice_along(projected, last, {.start = width}));
      auto attended = cache->attend_from(name, projected, width, relative, attend_options, key);
      if (options.window) cache->keep_last(*options.window - 1);
      return attended;
    } else {
      if (is_rotary) attend_options.rotary = Rotary{.frequencies = options.rotary_base};
      return detail::attend<E>(name,
                               {.arrays = {projected},
                                .keys = {.first_column = width},
                                .values = {.first_column = 2 * width},
                                .width = width},
                               relative, attend_options, key);
    }
  }
};

/// Options of `rt::CrossAttention`.
struct CrossAttentionOptions {
  double dropout = 0;  ///< the rate for the attention weights, in training
};

/// Multi-head attention to another sequence, such as an encoder's output: `attention(x, memory, rt::over<Time, Keys>)`.
/// The size of `Heads` is the number of heads, and must divide that of `D`. It has the parameters of PyTorch's
/// `nn.MultiheadAttention`. Options: `CrossAttentionOptions`.
template <class D, class Heads, class E = float>
struct CrossAttention {
  static_assert(sizeof(Verdict<MultipleOf<D, Heads>>) > 0);

  CrossAttentionOptions options;
  detail::HeadCount<Heads> heads;
  Param<E, Times<D, 3>, D> in_proj_weight{init::glorot_uniform()};
  Param<E, Times<D, 3>> in_proj_bias{init::constant(0)};
  Linear<D, D, E> out_proj;
  RandomKey key;
  RAGTAG_MODULE(options, heads, in_proj_weight, in_proj_bias, out_proj, key);

  CrossAttention() = default;

  /// With options, which go in braces: `rt::CrossAttention<D, Heads>{{.dropout = 0.1}}`.
  CrossAttention(CrossAttentionOptions chosen) : options(chosen) {
    check_probability("CrossAttention", "dropout", options.dropout);
  }

  /// Called by `rt::make`. Checks that the heads divide `D`.
  void on_make(const auto& sizes) { detail::make_attention<D, Heads>("CrossAttention", *this, sizes); }

  template <class X, class M, class Time, class Keys>
  using Rule = FeatureRule<D, D, E, X, detail::AttentionRule<D, D, Time, Keys, X, M>>;

  /// Queries from `x` over `..., Time, D`, and keys and values from `memory` over `..., Keys, D`, give `..., Time, D`.
  template <AnyTensor X, AnyTensor M, class Time, class Keys>
  typename Rule<X, M, Time, Keys>::Result operator()(const X& x, const M& memory, Over<Time, Keys>) const {
    const ProfiledCall call(*this);
    const detail::KeyOrder<X, Time, D, Keys, D>& ordered = memory;
    const detail::Int width = detail::array_of(in_proj_weight).shape[1].size;
    const auto queries = project(detail::array_of(detail::moved_last<Time, D>(x)), 0, width);
    const auto keys_and_values = project(detail::array_of(ordered), width, 3 * width);
    detail::AttentionInputs<E> inputs{.arrays = {queries, keys_and_values},
                                      .keys = {.array = 1},
                                      .values = {.array = 1, .first_column = width},
                                      .width = width};
    return out_proj(MovedLast<X, Time, D>(detail::attend<E>(name, std::move(inputs), {}, attend_options(), key)));
  }
  template <AnyTensor X, AnyTensor M, class Time, class Keys>
  typename Rule<X, M, Time, Keys>::Error operator()(const X&, const M&, Over<Time, Keys>) const;

  /// The keys and values of a memory over `Batch, Keys, D`, projected once for all the steps of a decoder.
  template <AnyTensor M, class Keys>
  typename DimRule<KeyValueCache<E>, detail::CachedRule<D, Keys, E, M>>::Result remember(const M& memory,
                                                                                         Over<Keys>) const {
    const auto x = detail::array_of(Tensor<E, Batch, Keys, D>(memory));
    KeyValueCache<E> cache;
    store_of(cache) = detail::CachedFrames<E>(project(x, x.shape[2].size, 3 * x.shape[2].size));
    return cache;
  }
  template <AnyTensor M, class Keys>
  typename detail::CachedRule<D, Keys, E, M>::Error remember(const M&, Over<Keys>) const;

  /// Attends from `Batch, Time, D` to a cache that `remember` gave.
  template <AnyTensor X, class Time>
  typename detail::CachedRule<D, Time, E, X>::Result operator()(const X& x, Over<Time>,
                                                                const KeyValueCache<E>& memory) const {
    const ProfiledCall call(*this);
    using Ordered = Tensor<E, Batch, Time, D>;
    const detail::Int width = detail::array_of(in_proj_weight).shape[1].size;
    const auto queries = project(detail::array_of(Ordered(x)), 0, width);
    return out_proj(Ordered(store_of(memory).attend_from(name, queries, width, {}, attend_options(), key)));
  }
  template <AnyTensor X, class Time>
  typename detail::CachedRule<D, Time, E, X>::Error operator()(const X&, Over<Time>, const KeyValueCache<E>&) const;

  /// Attends from one frame of each sequence to a cache that `remember` gave.
  Tensor<E, Batch, D> step(const Tensor<E, Batch, D>& x, const KeyValueCache<E>& memory) const {
    return single_step(*this, x, memory);
  }

  /// What `rt::compact` and `rt::quantize` replace.
  friend auto& product_weights(CrossAttention& layer) { return layer.in_proj_weight; }

 private:
  static constexpr const char* name = "CrossAttention";

  AttendOptions attend_options() const {
    return {.heads = heads.value,
            .dropout = options.dropout,
            .int8 = detail::has_int8_form(detail::array_of(in_proj_weight))};
  }

  /// Applies some rows of the input projection: the first third gives the queries, and the rest the keys and values.
  detail::Array<E> project(const detail::Array<E>& x, detail::Int first, detail::Int end) const {
    return detail::linear(name, x, detail::weight_rows(detail::array_of(in_proj_weight), first, end),
                          detail::slice_along(detail::array_of(in_proj_bias), 0, {.start = first, .end = end}));
  }
};

}  // namespace RAGTAG_NAMESPACE
