// Multi-head attention, with the parameters of PyTorch's MultiheadAttention. `Heads` is a dim whose size is their
// number.
#pragma once

#include "ragtag/layers/linear.hpp"
#include "ragtag/ops/attention.hpp"
#include "ragtag/ops/position_codes.hpp"
#include "ragtag/ops/slice.hpp"

namespace ragtag {

enum class Positions : std::uint8_t {
  none,
  rotary,
  relative,  ///< a learned key for each distance, shared by the heads (Shaw and others, 2018)
};

struct AttentionOptions {
  bool causal = false;
  double dropout = 0;  ///< of the attention weights
  Positions positions = Positions::none;
  std::int64_t max_distance = 16;  ///< for relative positions: farther keys count as this far
  double rotary_base = 10000;
};

namespace detail {

template <class D, Int times>
struct Times : DerivedFrom<D, 1, times, 0> {};

template <class D, class Heads>
using HeadsDivide =
    Verdict<Need<!StaticDim<D> || !StaticDim<Heads> || (Heads::extent > 0 && D::extent % larger(Heads::extent, 1) == 0),
                 size_must_be_a_multiple<D, Heads>>>;

/// `SizedDims` makes `rt::make` ask for the size of a dim that no parameter has.
template <class Heads>
struct HeadCount {
  using SizedDims = Types<Heads>;
  Int value = 0;
};

template <class D, class Heads, class Layer>
void size_heads(const char* name, Layer& layer, const auto& sizes) {
  layer.heads.value = sizes.template size<Heads>();
  check_divides(name, "heads", layer.heads.value, type_name<D>, sizes.template size<D>());
  default_initializer(*layer.out_proj.bias, init::constant(0));
}

}  // namespace detail

template <class D, class Heads, class E = float>
struct SelfAttention {
  static_assert(sizeof(detail::HeadsDivide<D, Heads>) > 0);
  using Input = D;
  using Output = D;

  AttentionOptions options;
  detail::HeadCount<Heads> heads;
  Param<E, detail::Times<D, 3>, D> in_proj_weight{init::glorot_uniform()};
  Param<E, detail::Times<D, 3>> in_proj_bias{init::constant(0)};
  Linear<D, D, E> out_proj;
  std::optional<Param<E, detail::Sized<0>, detail::Sized<1>>> relative_keys;  ///< [distance, head size]
  RandomKey key;
  RAGTAG_MODULE(options, heads, in_proj_weight, in_proj_bias, out_proj, relative_keys, key);

  SelfAttention() = default;
  SelfAttention(AttentionOptions chosen) : options(chosen) {
    detail::check_probability("SelfAttention", "dropout", options.dropout);
    detail::check_not_negative("SelfAttention", "max_distance", options.max_distance);
    detail::check_positive("SelfAttention", "rotary_base", options.rotary_base);
    if (options.positions == Positions::relative) relative_keys.emplace(init::glorot_uniform());
  }

  void on_make(const auto& sizes) {
    detail::size_heads<D, Heads>("SelfAttention", *this, sizes);
    if (!relative_keys) return;
    relative_keys->set_size(Size<detail::Sized<0>>{2 * options.max_distance + 1});
    relative_keys->set_size(Size<detail::Sized<1>>{sizes.template size<D>() / heads.value});
  }

  template <class X, class Time>
  using Rule = detail::FeatureRule<D, D, E, X, detail::RunsOver<Time, detail::DimsOf<X>, D>>;

  template <detail::AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& x, Over<Time>) const {
    return out_proj(detail::MovedLast<X, Time, D>(run(detail::array_of(detail::moved_last<Time, D>(x)))));
  }
  template <detail::AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>) const;
  template <detail::AnyTensor X>
  layer_needs_over<detail::InputHas<detail::DimsOf<X>>> operator()(const X&) const;

 private:
  detail::Array<E> run(const detail::Array<E>& x) const {
    constexpr const char* name = "SelfAttention";
    const detail::Int width = x.shape.back().size;
    const int last = x.shape.rank() - 1;
    detail::Array<E> projected =
                         detail::linear(name, x, detail::array_of(in_proj_weight), detail::array_of(in_proj_bias)),
                     relative;
    if (options.positions == Positions::rotary)
      projected = detail::rotate(name, projected, 3 * heads.value, 2 * heads.value, options.rotary_base);
    if (relative_keys) {
      const detail::Shape by_head = x.shape.spliced(last, last + 1, {{{}, heads.value}, {{}, width / heads.value}});
      relative = detail::linear<E>(name, detail::reshape(detail::slice_along(projected, last, {.end = width}), by_head),
                                   detail::array_of(*relative_keys), {});
    }
    return detail::attend<E>(name, {{projected}, {0, 0, 0}, {0, width, 2 * width}, width}, relative,
                             {heads.value, options.causal, options.dropout}, key);
  }
};

struct CrossAttentionOptions {
  double dropout = 0;
};

/// `attention(x, memory, rt::over<Time, MemoryTime>)`. Both have the features D.
template <class D, class Heads, class E = float>
struct CrossAttention {
  static_assert(sizeof(detail::HeadsDivide<D, Heads>) > 0);

  CrossAttentionOptions options;
  detail::HeadCount<Heads> heads;
  Param<E, detail::Times<D, 3>, D> in_proj_weight{init::glorot_uniform()};
  Param<E, detail::Times<D, 3>> in_proj_bias{init::constant(0)};
  Linear<D, D, E> out_proj;
  RandomKey key;
  RAGTAG_MODULE(options, heads, in_proj_weight, in_proj_bias, out_proj, key);

  CrossAttention() = default;
  CrossAttention(CrossAttentionOptions chosen) : options(chosen) {
    detail::check_probability("CrossAttention", "dropout", options.dropout);
  }

  void on_make(const auto& sizes) { detail::size_heads<D, Heads>("CrossAttention", *this, sizes); }

  template <class X, class M, class Time, class Keys>
  using Rule = detail::FeatureRule<D, D, E, X, detail::AttentionRule<D, D, Time, Keys, X, M>>;

  template <detail::AnyTensor X, detail::AnyTensor M, class Time, class Keys>
  typename Rule<X, M, Time, Keys>::Result operator()(const X& x, const M& memory, Over<Time, Keys>) const {
    const detail::KeyOrder<X, Time, D, Keys, D>& ordered = memory;
    const detail::Int width = detail::array_of(in_proj_weight).shape[1].size;
    const auto project = [&](const detail::Array<E>& input, const Slice& rows) {
      return detail::linear("CrossAttention", input, detail::slice_along(detail::array_of(in_proj_weight), 0, rows),
                            detail::slice_along(detail::array_of(in_proj_bias), 0, rows));
    };
    const auto queries = project(detail::array_of(detail::moved_last<Time, D>(x)), {.end = width}),
               pairs = project(detail::array_of(ordered), {.start = width});
    return out_proj(detail::MovedLast<X, Time, D>(detail::attend<E>("CrossAttention",
                                                                    {{queries, pairs}, {0, 1, 1}, {0, 0, width}, width},
                                                                    {}, {heads.value, false, options.dropout}, key)));
  }
  template <detail::AnyTensor X, detail::AnyTensor M, class Time, class Keys>
  typename Rule<X, M, Time, Keys>::Error operator()(const X&, const M&, Over<Time, Keys>) const;
};

}  // namespace ragtag
