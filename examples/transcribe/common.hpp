// What wav2vec2 and Whisper share: their dims, and attention with Hugging Face's parameters.
#pragma once

#include <ragtag/ragtag.hpp>

#include "folder.hpp"

namespace pretrained {

namespace rt = ragtag;
using rt::Batch;

struct Time : rt::Ragged {};
struct Words : rt::Ragged {};
struct Width : rt::Dim<> {};
struct Inner : rt::Dim<> {};
struct Tokens : rt::Dim<> {};

inline constexpr rt::Over<Time> over_time;

using Signals = rt::Tensor<float, Batch, Time>;

template <class E>
struct Attention {
  /// A bias on the keys adds the same to all of a query's scores, which a softmax undoes. So it is kept, but not used:
  /// in wav2vec2's last layer it would make scores of 18,000, whose rounding moves the logits by 0.002.
  struct KeyBias {
    rt::Buffer<E, Width> bias;
    RAGTAG_MODULE(bias);
  };
  std::int64_t heads = 1;
  rt::Linear<Width, Width, E> q_proj, k_proj{{.bias = false}}, v_proj, out_proj;
  std::optional<KeyBias> unused;
  RAGTAG_MODULE_AS("heads, q_proj, k_proj, v_proj, out_proj, k_proj", heads, q_proj, k_proj, v_proj, out_proj, unused);

  Attention() = default;
  Attention(std::int64_t count, bool key_bias) : heads(count) {
    if (key_bias) unused.emplace();
  }

  auto operator()(const rt::Tensor<E, Batch, Time, Width>& x) const {
    const rt::AttendOptions options{.heads = heads, .int8 = rt::is_quantized(q_proj.weight)};
    return out_proj(rt::attend<Width>(q_proj(x), k_proj(x), v_proj(x), rt::over<Time, Time>, options));
  }

  /// To keys and values that were worked out before.
  auto operator()(const rt::Tensor<E, Batch, Words, Width>& x, const rt::KeyValueCache<E>& cache, bool causal) const {
    return out_proj(rt::attend<Width>(q_proj(x), cache, rt::over<Words>, {.heads = heads, .causal = causal}));
  }
};

inline Signals signals_of(std::span<const Samples> pieces) {
  std::vector<float> all;
  std::vector<std::size_t> lengths;
  for (const Samples& piece : pieces) {
    all.insert(all.end(), piece.begin(), piece.end());
    lengths.push_back(piece.size());
  }
  return Signals{all, rt::Lengths<Time>{lengths}};
}

}  // namespace pretrained
