// Whisper (Radford and others, 2022). Members are named as in Hugging Face's files. Link the target `ragtag::models`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/models/parts/attention.hpp"

namespace RAGTAG_NAMESPACE::models::whisper {

/// The bands of the spectrogram.
struct Bands : Dim<> {};
/// The rows of the table of positions in a recording.
struct AudioPositions : Dim<> {};

/// In hertz.
inline constexpr int sample_rate = 16000;
/// The samples for each frame of the encoder's result.
inline constexpr int samples_per_position = 320;

/// A transformer layer that normalises each branch's input.
template <class E>
struct EncoderLayer {
  Attention<E> self_attn;
  LayerNorm<Width, E> self_attn_layer_norm, final_layer_norm;
  LoraLinear<Width, Inner, E> fc1;
  LoraLinear<Inner, Width, E> fc2;
  Dropout dropout;
  RAGTAG_MODULE(self_attn, self_attn_layer_norm, fc1, fc2, final_layer_norm, dropout);

  /// Each frame attends to all of its recording.
  auto operator()(Tensor<E, Batch, Time, Width> x) const {
    x += dropout(self_attn(self_attn_layer_norm(x)));
    x += dropout(fc2(gelu(fc1(final_layer_norm(x)))));
    return x;
  }
};

/// Two convolutions, which halve the frames, and a transformer.
template <class E>
struct Encoder {
  Conv1d<Bands, Width, E> conv1{{.kernel = 3, .padding = 1}};
  Conv1d<Width, Width, E> conv2{{.kernel = 3, .stride = 2, .padding = 1}};
  Embedding<AudioPositions, Width, E> embed_positions;
  std::vector<EncoderLayer<E>> layers;
  LayerNorm<Width, E> layer_norm;
  RAGTAG_MODULE(conv1, conv2, embed_positions, layers, layer_norm);

  /// From a spectrogram.
  auto operator()(const Tensor<E, Batch, Time, Bands>& mel) const {
    auto x = ragtag::apply(mel, over<Time>, conv1, gelu, conv2, gelu);
    x += at_positions(embed_positions, lengths<Time>(x));
    for (const EncoderLayer<E>& layer : layers) x = layer(std::move(x));
    return layer_norm(x);
  }
};

/// A transformer layer that attends to the text so far, and then to the audio.
template <class E>
struct DecoderLayer {
  Attention<E> self_attn, encoder_attn;
  LayerNorm<Width, E> self_attn_layer_norm, encoder_attn_layer_norm, final_layer_norm;
  LoraLinear<Width, Inner, E> fc1;
  LoraLinear<Inner, Width, E> fc2;
  Dropout dropout;
  RAGTAG_MODULE(self_attn, self_attn_layer_norm, encoder_attn, encoder_attn_layer_norm, fc1, fc2, final_layer_norm,
                dropout);

  /// The keys and values of both.
  struct State {
    KeyValueCache<E> past, audio;
    RAGTAG_STATE(past, audio);
  };

  /// For the tokens that follow those in the state. It appends what it asks of the audio to `asked`, unless that is
  /// null.
  auto operator()(Tensor<E, Batch, Words, Width> x, State& state,
                  std::vector<Tensor<E, Batch, Words, Width>>* asked = nullptr) const {
    const auto own = self_attn_layer_norm(x);
    state.past.append(self_attn.k_proj(own), self_attn.v_proj(own));
    x += dropout(self_attn(own, state.past, /*causal=*/true));
    if (asked != nullptr) asked->push_back(encoder_attn.q_proj(encoder_attn_layer_norm(x)));
    x += dropout(encoder_attn(encoder_attn_layer_norm(x), state.audio, /*causal=*/false));
    x += dropout(fc2(gelu(fc1(final_layer_norm(x)))));
    return x;
  }
};

/// A language model that listens. Its output is tied to its embedding.
template <class E>
struct Decoder {
  Embedding<Tokens, Width, E> embed_tokens;
  Embedding<TextPositions, Width, E> embed_positions;
  std::vector<DecoderLayer<E>> layers;
  LayerNorm<Width, E> layer_norm;
  RAGTAG_MODULE(embed_tokens, embed_positions, layers, layer_norm);

  /// That of each layer.
  using State = std::vector<typename DecoderLayer<E>::State>;

  /// The state before the first token, from the encoder's result.
  State start(const Tensor<E, Batch, Time, Width>& audio) const {
    State state;
    for (const auto& layer : layers)
      state.push_back({.past = {}, .audio = {layer.encoder_attn.k_proj(audio), layer.encoder_attn.v_proj(audio)}});
    return state;
  }

  /// The logits that follow each of the next tokens.
  Tensor<E, Batch, Words, Tokens> operator()(const Text& tokens, State& state) const {
    return embed_tokens.logits(layer_norm(features(tokens, state)));
  }

  /// Only those that follow the last of each row: the step for `rt::generate`.
  Tensor<E, Batch, Tokens> step(const Text& tokens, State& state) const {
    return sum<Words>(embed_tokens.logits(layer_norm(slice<Words>(features(tokens, state), {.start = -1}))));
  }

  /// The last layer's result for the next tokens. Unless it is null, `queries` gets those of each layer to the audio.
  Tensor<E, Batch, Words, Width> features(const Text& tokens, State& state,
                                          std::vector<Tensor<E, Batch, Words, Width>>* queries = nullptr) const {
    auto x = embed_tokens(tokens) + at_positions(embed_positions, lengths<Words>(tokens), state.at(0).past.lengths());
    for (std::size_t i = 0; i < layers.size(); ++i) x = layers[i](std::move(x), state.at(i), queries);
    return x;
  }
};

/// The whole model: transformers' `WhisperForConditionalGeneration`, with its feature extractor.
template <class E = float>
struct Model {
  Encoder<E> encoder;
  Decoder<E> decoder;
  std::int64_t bands = 80;
  RAGTAG_MODULE_AS("model.encoder, model.decoder, bands", encoder, decoder, bands);

  /// The number of its tokens.
  Size<Tokens> vocabulary() const { return Size<Tokens>{size<Tokens>(decoder.embed_tokens.weight)}; }

  /// The most tokens that a text may have, with its prompt.
  std::int64_t context() const { return size<TextPositions>(decoder.embed_positions.weight); }

  /// The most samples that a recording may have.
  std::int64_t window() const { return size<AudioPositions>(encoder.embed_positions.weight) * samples_per_position; }

  /// The logits that follow each token of the recordings' texts.
  Tensor<E, Batch, Words, Tokens> operator()(const Signals& audio, const Text& tokens) const {
    auto state = encode(audio);
    return decoder(tokens, state);
  }

  /// Runs the encoder, and gives the decoder's first state.
  typename Decoder<E>::State encode(const Signals& audio) const {
    return decoder.start(encoder(to<E>(spectrogram(audio))));
  }

  /// The model was trained on whole windows, so each recording is filled up with silence.
  Tensor<float, Batch, Time, Bands> spectrogram(const Signals& audio) const {
    const Size<Batch> count{size<Batch>(audio)};
    std::vector<float> padded(static_cast<std::size_t>(count.value * window()));
    for (std::int64_t i = 0; i < count.value; ++i) {
      if (lengths<Time>(audio)[i] > window())
        throw ShapeError("recording " + std::to_string(i) + " is longer than " + std::to_string(window()) + " samples");
      std::ranges::copy(audio.values(i), padded.begin() + i * window());
    }
    const Lengths<Time> whole{std::vector(static_cast<std::size_t>(count.value), window())};
    const LogMelOptions options{.fft_size = 400, .offset = 0, .scale = MelScale::slaney};
    auto mel = log_mel<Bands>(Signals{std::move(padded), whole}, over<Time>, options, Size<Bands>{bands});
    mel = slice<Time>(mel, {.end = -1}) / std::numbers::ln10;  // to base 10, and without the last frame
    const auto lowest = maximum(max<Time, Bands>(mel) - 8, -10);
    return (maximum(mel, lowest) + 4) / 4;
  }
};

/// Loads a model of the type "whisper" from its folder.
template <class E = float>
Model<E> load(const ModelFolder& folder, const ModelOptions& options = {}) {
  const ModelConfig config = model_config(folder, {"whisper"});
  architecture_of(config, {"WhisperForConditionalGeneration"});
  config.expect("activation_function", "gelu");
  config.expect("scale_embedding", false);
  config.expect("tie_word_embeddings", true);
  config.expect("decoder_ffn_dim", config.size("encoder_ffn_dim"));
  const ModelConfig extractor = folder.feature_extractor();
  extractor.expect("sampling_rate", sample_rate);
  extractor.expect("hop_length", samples_per_position / 2);
  extractor.expect("n_fft", 400);
  extractor.expect("dither", 0);
  const Dropout dropout{config.get("dropout", 0.0)};

  Model<E> model;
  model.bands = config.size("num_mel_bins");
  model.encoder.layers.resize(static_cast<std::size_t>(config.size("encoder_layers", max_layers)));
  for (EncoderLayer<E>& layer : model.encoder.layers) {
    layer.self_attn = {config.size("encoder_attention_heads"), /*key_bias=*/false};
    layer.dropout = dropout;
  }
  model.decoder.layers.resize(static_cast<std::size_t>(config.size("decoder_layers", max_layers)));
  for (DecoderLayer<E>& layer : model.decoder.layers) {
    for (Attention<E>* attention : {&layer.self_attn, &layer.encoder_attn})
      *attention = {config.size("decoder_attention_heads"), /*key_bias=*/false};
    layer.dropout = dropout;
  }
  model.encoder.embed_positions.weight.set_trainable(false);  // they are sinusoids
  return make_from_folder(std::move(model), folder, options, {.ignore = {"proj_out"}},
                          Size<Bands>{config.size("num_mel_bins")}, Size<Width>{config.size("d_model")},
                          Size<Inner>{config.size("encoder_ffn_dim")}, Size<Tokens>{config.size("vocab_size")},
                          Size<AudioPositions>{config.size("max_source_positions")},
                          Size<TextPositions>{config.size("max_target_positions")});
}

}  // namespace RAGTAG_NAMESPACE::models::whisper

#include "ragtag/core/restore_macros.hpp"
