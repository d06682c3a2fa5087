// For inference on the CPU: linear, embedding and self-attention layers keep their weights only as products read them.
// All else still works on such a model; what needs plain weights gets them back, at the cost of their memory.
#pragma once

#include "ragtag/kernels/cpu/compact_weights.hpp"
#include "ragtag/module/walk.hpp"

namespace ragtag {
namespace detail {

template <template <class> class Form>
struct Compactor {
  void operator()(const std::string&, const auto&) const {}

  template <class M>
    requires requires(M& layer) { product_weights(layer); }
  void enter(const std::string& path, M& layer) const {
    replace(path, untyped(product_weights(layer)).array);
  }

  template <class E>
  static void replace(const std::string& path, Array<E>& weights) {
    static_assert(HostElement<E>, "rt::compact and rt::quantize are for models on the CPU");
    if (!weights) fail("'", path, "' has no values; pass the model through rt::make first");
    const Int outputs = weights.shape[0].size, inputs = weights.shape[1].size;
    const CompactForm* const form = weights.storage.compact_form();
    if (dynamic_cast<const Form<E>*>(form) != nullptr || dynamic_cast<const QuantizedWeights<E>*>(form) != nullptr ||
        inputs > QuantizedWeights<E>::max_inputs)
      return;
    weights.storage = Storage(HostMemory::pool(), std::make_unique<Form<E>>(weights.read(), outputs, inputs));
    HostMemory::pool().release_idle();  // or a smaller matrix would get this one's larger buffer
  }
};

template <template <class> class Form, class M>
void compact_as(M& model) {
  const Compactor<Form> compactor;
  std::string path;
  walk(model, path, compactor);
}

}  // namespace detail

/// The results stay the same. A model that has been called would else hold its weights twice, plain and packed.
template <detail::Model M>
void compact(M& model) {
  detail::compact_as<detail::PackedWeights>(model);
}

/// Rounds the weights to 8 bits, with a scale for each output. Inputs are rounded likewise, frame by frame.
template <detail::Model M>
void quantize(M& model) {
  detail::compact_as<detail::QuantizedWeights>(model);
}

}  // namespace ragtag
