// For inference on the CPU: linear, embedding and attention layers keep their weights only in the packed layout of
// the matrix product. All else still works on such a model; an op that needs plain weights unpacks them again.
#pragma once

#include "ragtag/kernels/cpu/convolution/int8_filters.hpp"
#include "ragtag/kernels/cpu/formats/compact.hpp"
#include "ragtag/layers/weight_norm.hpp"
#include "ragtag/module/walk.hpp"
#include "ragtag/ops/products/linear.hpp"

namespace RAGTAG_NAMESPACE {

/// The form in which a model holds the weights of its products. All but `plain` are only for the CPU.
enum class Weights : std::uint8_t {
  plain,        ///< as after `rt::make`
  compact,      ///< exact, as after `rt::compact`
  int8,         ///< as after `rt::quantize`
  int8_blocks,  ///< likewise, but with a scale for each 32 weights and inputs: slower, and exact enough for language
                ///< models
  int4,         ///< in such blocks, with 4 bits for all but embeddings
};

namespace detail {

/// The form that suits a matrix. `is_table` is true of an embedding's.
inline Weights form_for(Weights wanted, Int inputs, bool is_table) {
  if (wanted == Weights::int4 && is_table) return Weights::int8_blocks;
  return wanted == Weights::int8 && inputs > most_int8_inputs ? Weights::plain : wanted;
}

/// Whether weights of so many bits need no change.
inline bool is_small_enough(int bits, Weights wanted) {
  return wanted == Weights::compact || bits <= (wanted == Weights::int4 ? 4 : 8);
}

template <class T>
Storage storage_in(Weights form, const WeightRows<T>& rows) {
  HostMemory::pool().release_idle();  // or a smaller matrix would get a larger one's buffer
  if (form > Weights::int8) return {HostMemory::pool(), block_form(rows, form == Weights::int4 ? 4 : 8)};
  return {HostMemory::pool(), form == Weights::int8 ? int8_form(rows) : lossless_form(rows)};
}

/// Calls `on_matrix(path, array, is_table)` for the weights of each product, and `on_filters(path, array)` for those of
/// each plain convolution with one group.
template <class OnMatrix, class OnFilters>
struct ProductVisitor {
  const OnMatrix& on_matrix;
  const OnFilters& on_filters;

  void operator()(const std::string&, const auto&) const {}

  /// Skips the inside of a `WeightNorm`, whose products read weights that it computes.
  template <class Layer>
  auto inside(const WeightNorm<Layer>&) const {
    return [](const std::string&, const auto&) {};
  }

  template <class M>
    requires requires(M& layer) { product_weights(layer); }
  void enter(const std::string& path, M& layer) const {
    on_matrix(path, untyped(product_weights(layer)).array, requires { is_a_table(layer); });
  }

  template <class M>
    requires requires(M& layer) { filter_weights(layer); }
  void enter(const std::string& path, M& layer) const {
    if (layer.options.groups == 1) on_filters(path, untyped(filter_weights(layer)).array);
  }
};

template <class M, class OnMatrix, class OnFilters>
void for_each_product(M& model, const OnMatrix& on_matrix, const OnFilters& on_filters) {
  const ProductVisitor<OnMatrix, OnFilters> visitor{on_matrix, on_filters};
  walk(model, visitor);
}

template <class E>
void check_compactable(const std::string& path, const Array<E>& weights) {
  static_assert(HostElement<E>, "rt::compact and rt::quantize are for models on the CPU");
  if (!weights) fail("'", path, "' has no values; pass the model through rt::make first");
}

/// A small patch, as of a first layer on a signal or a picture, would gain nothing and lose the most.
template <class E>
void round_filters(Array<E>& weights) {
  const Int inputs = weights.shape[1].size;
  const Int taps = weights.shape.product(2, weights.shape.rank());
  if (weights.storage.compact_form() != nullptr || inputs * taps < 256 || inputs * taps > most_int8_inputs) return;
  auto form = std::make_unique<Int8Filters<E>>(weights.read(), weights.shape[0].size, inputs, taps, &int8_form<E>);
  weights.storage = Storage(HostMemory::pool(), std::unique_ptr<CompactForm>(std::move(form)));
}

template <class M>
void compact_as(M& model, Weights wanted) {
  const auto on_matrix = [&]<class E>(const std::string& path, Array<E>& weights, bool is_table) {
    check_compactable(path, weights);
    const Int outputs = weights.shape[0].size;
    const Int inputs = weights.shape[1].size;
    const Weights form = form_for(wanted, inputs, is_table);
    const CompactForm* const now = weights.storage.compact_form();
    if (form == Weights::plain || (now != nullptr && is_small_enough(now->bits(), form))) return;
    weights.storage = storage_in(form, now != nullptr ? WeightRows<E>::of(*now, 0, outputs)
                                                      : WeightRows<E>::of(weights.read(), outputs, inputs));
  };
  const auto on_filters = [&](const std::string& path, auto& weights) {
    check_compactable(path, weights);
    if (wanted >= Weights::int8) round_filters(weights);
  };
  for_each_product(model, on_matrix, on_filters);
  HostMemory::pool().release_idle();
}

}  // namespace detail

/// Keeps the weights of a model's `Linear` and `Embedding` layers, and the input projections of its attention layers,
/// only in packed form. Otherwise a model that has been called holds them twice, plain and packed. Results do not
/// change. For the CPU only.
template <detail::Model M>
void compact(M& model) {
  detail::compact_as(model, Weights::compact);
}

/// As `rt::compact`, but rounds the weights to 8 bits, with a scale for each output. Inputs are rounded likewise, frame
/// by frame, as in dynamic quantisation. So are the patches of a plain convolution with one group and at least 256
/// weights for each output, and the attention layers' queries and keys. A layer with over 65,536 inputs stays as it is.
/// `form` chooses blocks instead. For the CPU only.
template <detail::Model M>
void quantize(M& model, Weights form = Weights::int8) {
  if (form < Weights::int8) detail::fail("quantize: the form must be one that rounds; rt::compact gives the exact one");
  detail::compact_as(model, form);
}

/// Whether `rt::quantize` has rounded these weights. A layer that calls `rt::attend` passes that on as the option
/// `int8`.
template <class E, class... Ds>
bool is_quantized(const Tensor<E, Ds...>& weights) {
  return detail::has_int8_form(detail::array_of(weights));
}

}  // namespace RAGTAG_NAMESPACE
