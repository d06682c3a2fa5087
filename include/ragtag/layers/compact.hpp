// For inference on the CPU: linear, embedding and attention layers keep their weights only in the packed layout of
// the matrix product. All else still works on such a model; an op that needs plain weights unpacks them again.
#pragma once

#include "ragtag/kernels/cpu/convolution/int8_filters.hpp"
#include "ragtag/kernels/cpu/formats/compact.hpp"
#include "ragtag/layers/weight_norm.hpp"
#include "ragtag/module/walk.hpp"
#include "ragtag/ops/products/linear.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <bool to_int8>
struct Compactor {
  void operator()(const std::string&, const auto&) const {}

  /// Skips the inside of a `WeightNorm`, whose products read weights that it computes.
  template <class Layer>
  auto inside(const WeightNorm<Layer>&) const {
    return [](const std::string&, const auto&) {};
  }

  template <class M>
    requires requires(M& layer) { product_weights(layer); }
  void enter(const std::string& path, M& layer) const {
    replace(path, untyped(product_weights(layer)).array);
  }

  template <class M>
    requires(to_int8 && requires(M& layer) { filter_weights(layer); })
  void enter(const std::string& path, M& layer) const {
    if (layer.options.groups == 1) round_filters(path, untyped(filter_weights(layer)).array);
  }

  template <class E>
  static void check(const std::string& path, const Array<E>& weights) {
    static_assert(HostElement<E>, "rt::compact and rt::quantize are for models on the CPU");
    if (!weights) fail("'", path, "' has no values; pass the model through rt::make first");
  }

  /// A small patch, as of a first layer on a signal or a picture, would gain nothing and lose the most.
  template <class E>
  static void round_filters(const std::string& path, Array<E>& weights) {
    check(path, weights);
    const Int inputs = weights.shape[1].size;
    const Int taps = weights.shape.product(2, weights.shape.rank());
    if (weights.storage.compact_form() != nullptr || inputs * taps < 256 || inputs * taps > most_int8_inputs) return;
    auto form = std::make_unique<Int8Filters<E>>(weights.read(), weights.shape[0].size, inputs, taps, &int8_form<E>);
    weights.storage = Storage(HostMemory::pool(), std::unique_ptr<CompactForm>(std::move(form)));
    HostMemory::pool().release_idle();
  }

  template <class E>
  static void replace(const std::string& path, Array<E>& weights) {
    check(path, weights);
    const Int outputs = weights.shape[0].size;
    const Int inputs = weights.shape[1].size;
    const CompactForm* const form = weights.storage.compact_form();
    if constexpr (to_int8) {
      if ((form != nullptr && form->bits() == 8) || inputs > most_int8_inputs) return;
      weights.storage = Storage(HostMemory::pool(), int8_form(weights.read(), outputs, inputs));
    } else {
      if (form != nullptr) return;
      weights.storage = Storage(HostMemory::pool(), lossless_form(weights.read(), outputs, inputs));
    }
    HostMemory::pool().release_idle();  // or a smaller matrix would get this one's larger buffer
  }
};

template <bool to_int8, class M>
void compact_as(M& model) {
  const Compactor<to_int8> compactor;
  walk(model, compactor);
}

}  // namespace detail

/// Keeps the weights of a model's `Linear` and `Embedding` layers, and the input projections of its attention layers,
/// only in packed form. Otherwise a model that has been called holds them twice, plain and packed. Results do not
/// change. For the CPU only.
template <detail::Model M>
void compact(M& model) {
  detail::compact_as<false>(model);
}

/// As `rt::compact`, but rounds the weights to 8 bits, with a scale for each output. Inputs are rounded likewise, frame
/// by frame, as in dynamic quantisation. So are the patches of a plain convolution with one group and at least 256
/// weights for each output, and the attention layers' queries and keys. A layer with over 65,536 inputs stays as it is.
/// For the CPU only.
template <detail::Model M>
void quantize(M& model) {
  detail::compact_as<true>(model);
}

/// Whether `rt::quantize` has rounded these weights. A layer that calls `rt::attend` passes that on as the option
/// `int8`.
template <class E, class... Ds>
bool is_quantized(const Tensor<E, Ds...>& weights) {
  return detail::has_int8_form(detail::array_of(weights));
}

}  // namespace RAGTAG_NAMESPACE
