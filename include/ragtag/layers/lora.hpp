// Low-rank adaptation (LoRA; Hu and others, 2022): a frozen weight W is fine-tuned through two thin matrices,
//
//   y = x W' + b + scale * dropout(x) A' B'
//
// B starts as zeros, so a new adapter changes nothing. W may be quantised (QLoRA; Dettmers and others, 2023).
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/layers/dropout.hpp"
#include "ragtag/layers/linear.hpp"
#include "ragtag/module/for_each_parameter.hpp"
#include "ragtag/network/apply.hpp"
#include "ragtag/ops/products/dot.hpp"
#include "ragtag/ops/shape/reshape.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::add_lora`, with PEFT's defaults.
struct LoraOptions {
  std::int64_t rank = 8;         ///< the rows of A, and the columns of B
  double alpha = 8;              ///< the scale is alpha / rank
  double dropout = 0;            ///< of an adapter's input, in training
  bool rank_stabilized = false;  ///< the scale is alpha / sqrt(rank) (Kalajdzievski, 2023)

  /// The last parts of the paths of the layers to adapt, such as "q_proj". If there are none, all are adapted.
  std::vector<std::string> targets{};
};

namespace detail {

struct LoraIn : Dim<> {};
struct LoraRank : Dim<> {};
struct LoraOut : Dim<> {};

/// It has dims of its own, so that one type serves all layers.
template <class E>
struct LoraAdapter {
  using SizedDims = Types<>;

  LoraOptions options;
  Int inputs = 0;
  Int outputs = 0;
  Dropout dropout;
  Linear<LoraIn, LoraRank, E> a{{.bias = false}};
  Linear<LoraRank, LoraOut, E> b{{.bias = false}};
  RAGTAG_MODULE_AS("options, inputs, outputs, lora_dropout, lora_A, lora_B", options, inputs, outputs, dropout, a, b);

  auto own_sizes() const {
    return std::tuple{Size<LoraIn>{inputs}, Size<LoraRank>{options.rank}, Size<LoraOut>{outputs}};
  }

  double scale() const {
    const auto rank = static_cast<double>(options.rank);
    return options.alpha / (options.rank_stabilized ? std::sqrt(rank) : rank);
  }

  template <AnyTensor X>
  auto operator()(const X& x) const {
    return b(a(dropout(x)) * scale());
  }

  /// W + scale * B A.
  Array<E> merged_with(const Array<E>& weight) const {
    const Tensor<E, LoraOut, LoraIn> change = dot<LoraRank>(b.weight * scale(), a.weight);
    return array_of(Tensor<E, LoraOut, LoraIn>(weight) + change);
  }
};

}  // namespace detail

/// An `rt::Linear` to which `rt::add_lora` can give an adapter. Without one it has the same parameters and speed. An
/// adapter's parameters are `lora_A.weight` and `lora_B.weight`, as in PEFT. Options: `LinearOptions`.
template <class In, class Out, class E = float>
struct LoraLinear {
  using Input = In;
  using Output = Out;
  static constexpr bool frame_wise = true;

  Linear<In, Out, E> base;  ///< W and b
  std::optional<detail::LoraAdapter<E>> adapter;
  RAGTAG_MODULE_AS(", ", base, adapter);

  LoraLinear() = default;

  /// With options, which go in braces: `rt::LoraLinear<In, Out>{{.bias = false}}`.
  LoraLinear(LinearOptions options) : base(options) {}

  /// `..., In` to `..., Out`.
  template <AnyTensor X>
  typename FeatureRule<In, Out, E, X>::Result operator()(const X& x) const {
    if (!adapter) return base(x);
    return base(x) + rename<detail::LoraOut, Out>((*adapter)(rename<In, detail::LoraIn>(x)));
  }
  template <AnyTensor X>
  typename FeatureRule<In, Out, E, X>::Error operator()(const X&) const;

  /// The layer's result under an element-wise `activation`, which is fused into the product if there is no adapter.
  template <class X, class Activation>
  static typename FeatureRule<In, Out, E, X>::Result with_epilogue(const LoraLinear& layer, const X& x,
                                                                   const Activation& activation) {
    return layer.adapter ? ragtag::apply(layer(x), activation) : ragtag::apply(x, layer.base, activation);
  }
};

namespace detail {

/// A `LoraLinear` without its tags.
template <class E>
struct LoraSite {
  std::string path;
  StoredRef<E> weight;
  std::optional<LoraAdapter<E>>& adapter;

  LoraAdapter<E> new_adapter(const LoraOptions& options, Seed seed) const {
    LoraAdapter<E> fresh{.options = options,
                         .inputs = weight.array.shape[1].size,
                         .outputs = weight.array.shape[0].size,
                         .dropout = Dropout{options.dropout}};
    fresh.options.targets.clear();
    fresh.b.weight.set_default_initializer(init::constant(0));
    return make(std::move(fresh), Seed{subkey(seed.value, path)});
  }
};

template <class E>
struct LoraSiteFinder {
  std::vector<LoraSite<E>> sites{};

  void operator()(const std::string&, const auto&) const {}

  template <class In, class Out>
  void enter(const std::string& path, LoraLinear<In, Out, E>& layer) {
    if (!layer.base.weight.has_values()) fail("'", path, "' has no values; pass the model through rt::make first");
    sites.push_back({path, untyped(layer.base.weight), layer.adapter});
  }
};

/// The caller must not change those of a const model.
template <class M>
auto lora_sites(const M& model) {
  LoraSiteFinder<First<decltype(stored_elements<M>())>> finder;
  walk(const_cast<M&>(model), finder);
  return std::move(finder.sites);
}

/// Freezes all but the adapters.
template <class M>
void train_only_adapters(M& model) {
  set_trainable(model, false);
  for (const auto& site : lora_sites(model)) {
    if (site.adapter) set_trainable(*site.adapter, true);
  }
}

}  // namespace detail

/// Gives adapters to a made model's `rt::LoraLinear` layers, and freezes all its other parameters. PEFT's
/// `get_peft_model`. It throws if a target names no such layer, or one that has an adapter.
template <detail::Model M>
void add_lora(M& model, const LoraOptions& options, Seed seed) {
  check_positive("add_lora", "the rank", options.rank);
  check_positive("add_lora", "alpha", options.alpha);
  check_probability("add_lora", "dropout", options.dropout);
  const auto sites = detail::lora_sites(model);
  std::vector<bool> is_wanted(sites.size(), options.targets.empty());
  if (sites.empty()) detail::fail("add_lora: the model has no rt::LoraLinear");
  for (const std::string& target : options.targets) {
    bool is_found = false;
    for (std::size_t i = 0; i < sites.size(); ++i) {
      if (("." + sites[i].path).ends_with("." + target)) is_wanted[i] = is_found = true;
    }
    if (!is_found) detail::fail("add_lora: no rt::LoraLinear is called '", target, "'; the first is ", sites[0].path);
  }
  for (std::size_t i = 0; i < sites.size(); ++i) {
    if (is_wanted[i] && sites[i].adapter) detail::fail("add_lora: '", sites[i].path, "' has an adapter already");
  }
  for (std::size_t i = 0; i < sites.size(); ++i) {
    if (is_wanted[i]) sites[i].adapter = sites[i].new_adapter(options, seed);
  }
  detail::train_only_adapters(model);
}

/// Adds each adapter's product to its layer's weight, and removes the adapter. PEFT's `merge_and_unload`. Those weights
/// are plain afterwards, and `rt::compact` or `rt::quantize` makes them small again. All parameters stay frozen.
template <detail::Model M>
void merge_lora(M& model) {
  const Inference inference;
  for (const auto& site : detail::lora_sites(model)) {
    if (!site.adapter) continue;
    site.weight.array.storage = site.adapter->merged_with(site.weight.array.detached()).storage;
    site.adapter.reset();
  }
}

}  // namespace RAGTAG_NAMESPACE
