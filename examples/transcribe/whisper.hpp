// Whisper (Radford and others, 2022). Members are named as in Hugging Face's files.
#pragma once

#include "common.hpp"

namespace pretrained::whisper {

struct Bands : rt::Dim<> {};
struct AudioPositions : rt::Dim<> {};
struct TextPositions : rt::Dim<> {};

using Text = rt::Tensor<rt::Index<Tokens>, Batch, Words>;

inline constexpr int sample_rate = 16000;
inline constexpr int samples_per_position = 320;

/// Each signal has the model's whole window, with silence at its end.
inline rt::Tensor<float, Batch, Time, Bands> spectrogram(const Signals& signals, std::int64_t bands) {
  const rt::LogMelOptions options{.fft_size = 400, .offset = 0, .scale = rt::MelScale::slaney};
  auto mel = rt::log_mel<Bands>(signals, over_time, options, rt::Size<Bands>{bands});
  mel = rt::slice<Time>(mel, {.end = -1}) / std::numbers::ln10;  // to base 10, and without the last frame
  const auto floor = rt::maximum(rt::max<Time, Bands>(mel) - 8, -10);
  return (rt::maximum(mel, floor) + 4) / 4;
}

/// Counts up from `first` in each sequence.
template <class D, class Positions>
auto positions(const rt::Lengths<D>& lengths, std::int64_t first, rt::Size<Positions> count) {
  std::vector<std::int64_t> numbers;
  for (const std::int64_t length : lengths) {
    for (std::int64_t i = 0; i < length; ++i) numbers.push_back(first + i);
  }
  return rt::Tensor<rt::Index<Positions>, Batch, D>{numbers, lengths, count};
}

template <class E>
struct EncoderLayer {
  Attention<E> self_attn;
  rt::LayerNorm<Width, E> self_attn_layer_norm, final_layer_norm;
  rt::Linear<Width, Inner, E> fc1;
  rt::Linear<Inner, Width, E> fc2;
  RAGTAG_MODULE(self_attn, self_attn_layer_norm, fc1, fc2, final_layer_norm);

  auto operator()(rt::Tensor<E, Batch, Time, Width> x) const {
    x += self_attn(self_attn_layer_norm(x));
    x += fc2(rt::gelu(fc1(final_layer_norm(x))));
    return x;
  }
};

template <class E>
struct Encoder {
  rt::Conv1d<Bands, Width, E> conv1{{.kernel = 3, .padding = 1}};
  rt::Conv1d<Width, Width, E> conv2{{.kernel = 3, .stride = 2, .padding = 1}};
  rt::Embedding<AudioPositions, Width, E> embed_positions;
  std::vector<EncoderLayer<E>> layers;
  rt::LayerNorm<Width, E> layer_norm;
  RAGTAG_MODULE(conv1, conv2, embed_positions, layers, layer_norm);

  auto operator()(const rt::Tensor<E, Batch, Time, Bands>& mel) const {
    auto x = rt::apply(mel, over_time, conv1, rt::gelu, conv2, rt::gelu);
    const rt::Size<AudioPositions> count{rt::size<AudioPositions>(embed_positions.weight)};
    x += embed_positions(positions(rt::lengths<Time>(x), 0, count));
    for (const EncoderLayer<E>& layer : layers) x = layer(std::move(x));
    return layer_norm(x);
  }
};

template <class E>
struct DecoderLayer {
  Attention<E> self_attn, encoder_attn;
  rt::LayerNorm<Width, E> self_attn_layer_norm, encoder_attn_layer_norm, final_layer_norm;
  rt::Linear<Width, Inner, E> fc1;
  rt::Linear<Inner, Width, E> fc2;
  RAGTAG_MODULE(self_attn, self_attn_layer_norm, encoder_attn, encoder_attn_layer_norm, fc1, fc2, final_layer_norm);

  struct State {
    rt::KeyValueCache<E> past, audio;
    RAGTAG_STATE(past, audio);
  };

  auto operator()(rt::Tensor<E, Batch, Words, Width> x, State& state) const {
    const auto own = self_attn_layer_norm(x);
    state.past.append(self_attn.k_proj(own), self_attn.v_proj(own));
    x += self_attn(own, state.past, /*causal=*/true);
    x += encoder_attn(encoder_attn_layer_norm(x), state.audio, /*causal=*/false);
    x += fc2(rt::gelu(fc1(final_layer_norm(x))));
    return x;
  }
};

template <class E>
struct Decoder {
  rt::Embedding<Tokens, Width, E> embed_tokens;
  rt::Embedding<TextPositions, Width, E> embed_positions;
  std::vector<DecoderLayer<E>> layers;
  rt::LayerNorm<Width, E> layer_norm;
  RAGTAG_MODULE(embed_tokens, embed_positions, layers, layer_norm);

  using State = std::vector<typename DecoderLayer<E>::State>;

  State start(const rt::Tensor<E, Batch, Time, Width>& audio) const {
    State state;
    for (const auto& layer : layers)
      state.push_back({.past = {}, .audio = {layer.encoder_attn.k_proj(audio), layer.encoder_attn.v_proj(audio)}});
    return state;
  }

  /// All rows have as many tokens.
  static std::int64_t tokens_so_far(const State& state) {
    return state[0].past.lengths().empty() ? 0 : state[0].past.lengths()[0];
  }

  /// The logits that follow each of the next tokens.
  rt::Tensor<E, Batch, Words, Tokens> operator()(const Text& tokens, State& state) const {
    return embed_tokens.logits(layer_norm(read(tokens, state)));
  }

  /// Enough for a prompt, which needs no logits.
  rt::Tensor<E, Batch, Words, Width> read(const Text& tokens, State& state) const {
    const rt::Size<TextPositions> count{rt::size<TextPositions>(embed_positions.weight)};
    auto x = embed_tokens(tokens) + embed_positions(positions(rt::lengths<Words>(tokens), tokens_so_far(state), count));
    for (std::size_t i = 0; i < layers.size(); ++i) x = layers[i](std::move(x), state[i]);
    return x;
  }
};

template <class E = float>
struct Model {
  Encoder<E> encoder;
  Decoder<E> decoder;
  std::int64_t bands = 80;
  RAGTAG_MODULE(encoder, decoder, bands);

  std::int64_t window() const {
    return rt::size<AudioPositions>(encoder.embed_positions.weight) * samples_per_position;
  }

  /// Runs the encoder, and gives the decoder's first state. No piece may be longer than the window.
  typename Decoder<E>::State encode(std::span<const Samples> pieces) const {
    std::vector<float> padded;
    for (const Samples& piece : pieces) {
      padded.insert(padded.end(), piece.begin(), piece.end());
      padded.resize(padded.size() - piece.size() + static_cast<std::size_t>(window()));
    }
    const Signals signals{padded, rt::Lengths<Time>{std::vector(pieces.size(), window())}};
    return decoder.start(encoder(rt::to<E>(spectrogram(signals, bands))));
  }
};

inline Model<> load(const Folder& folder) {
  const Config config = folder.config("config.json");
  config.expect("architectures", {"WhisperForConditionalGeneration"});
  config.expect("activation_function", "gelu");
  config.expect("scale_embedding", false);
  config.expect("decoder_ffn_dim", config.size("encoder_ffn_dim"));
  const Config features = folder.optional_config("preprocessor_config.json");
  features.expect("sampling_rate", sample_rate);
  features.expect("hop_length", samples_per_position / 2);
  features.expect("n_fft", 400);
  Model<> model;
  model.bands = config.size("num_mel_bins");
  for (auto count = config.size("encoder_layers", 256); count > 0; --count)
    model.encoder.layers.emplace_back().self_attn = {config.size("encoder_attention_heads"), /*key_bias=*/false};
  for (auto count = config.size("decoder_layers", 256); count > 0; --count) {
    DecoderLayer<float>& layer = model.decoder.layers.emplace_back();
    for (auto* attention : {&layer.self_attn, &layer.encoder_attn})
      *attention = {config.size("decoder_attention_heads"), /*key_bias=*/false};
  }
  const rt::Size<Bands> bands{model.bands};
  return rt::make_from(std::move(model), folder.file("model.safetensors"), {.rename = {{"model", ""}}}, bands,
                       rt::Size<Width>{config.size("d_model")}, rt::Size<Inner>{config.size("encoder_ffn_dim")},
                       rt::Size<Tokens>{config.size("vocab_size")},
                       rt::Size<AudioPositions>{config.size("max_source_positions")},
                       rt::Size<TextPositions>{config.size("max_target_positions")});
}

}  // namespace pretrained::whisper
