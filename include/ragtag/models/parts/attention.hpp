// Attention with the parameters that Hugging Face's wav2vec2 and Whisper have.
#pragma once

#include "ragtag/models/loading.hpp"

namespace RAGTAG_NAMESPACE::models {

/// Multi-head attention with a projection each for queries, keys, values and the output.
template <class E>
struct Attention {
  /// A bias on the keys adds the same to all of a query's scores, which a softmax undoes. So it is kept, but not used:
  /// in wav2vec2's last layer it would make scores of 18,000, whose rounding moves the logits by 0.002.
  struct KeyBias {
    Buffer<E, Width> bias;
    RAGTAG_MODULE(bias);
  };
  std::int64_t heads = 1;
  LoraLinear<Width, Width, E> q_proj, k_proj{{.bias = false}}, v_proj, out_proj;
  std::optional<KeyBias> unused;
  RAGTAG_MODULE_AS("heads, q_proj, k_proj, v_proj, out_proj, k_proj", heads, q_proj, k_proj, v_proj, out_proj, unused);

  Attention() = default;

  /// With so many heads, and with or without a bias on the keys in its file.
  Attention(std::int64_t count, bool key_bias) : heads(count) {
    if (key_bias) unused.emplace();
  }

  /// Each frame attends to all of its recording.
  auto operator()(const Tensor<E, Batch, Time, Width>& x) const {
    const AttendOptions options{.heads = heads, .int8 = is_quantized(q_proj.base.weight)};
    return out_proj(attend<Width>(q_proj(x), k_proj(x), v_proj(x), over<Time>, options));
  }

  /// To keys and values that were worked out before.
  auto operator()(const Tensor<E, Batch, Words, Width>& x, const KeyValueCache<E>& cache, bool causal) const {
    return out_proj(attend<Width>(q_proj(x), cache, over<Words>, {.heads = heads, .causal = causal}));
  }
};

}  // namespace RAGTAG_NAMESPACE::models
