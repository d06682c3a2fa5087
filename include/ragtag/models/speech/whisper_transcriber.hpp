// Whisper's search, with its own rules for silence and for texts that went wrong.
#pragma once

#include <zlib.h>

#include "ragtag/generate.hpp"
#include "ragtag/models/speech/steady_sound.hpp"
#include "ragtag/models/speech/transcript_stream.hpp"
#include "ragtag/models/speech/whisper_alignment.hpp"
#include "ragtag/models/speech/whisper_rules.hpp"
#include "ragtag/models/speech/whisper_text.hpp"
#include "ragtag/tokenizer.hpp"

namespace RAGTAG_NAMESPACE::models {

/// A `Transcriber` with a Whisper model, which follows its folder's generation_config.json.
template <class E = float>
class WhisperTranscriber : public Transcriber {
 public:
  whisper::Model<E> model;  ///< what there is to train

  /// Loads all from a folder.
  explicit WhisperTranscriber(const ModelFolder& folder, const TranscribeOptions& options = {})
      : model(whisper::load<E>(folder, options.model)),
        rules_(folder.config("generation_config.json"), model.vocabulary().value, options.language, options.translate),
        spelling_(folder, rules_.end),
        falls_back_(options.fallback) {
    if (options.beam) {
      rules_.search.beam = *options.beam;
      rules_.search.sample = false;
      rules_.search.renormalize = true;  // as in OpenAI's decoder, suppressed tokens have no share in a probability
    }
    rules_.search.context = model.context();
    if (!rules_.search.max_length) rules_.search.max_length = model.context();
    longest_piece = static_cast<std::size_t>(model.window());
    most_pieces = 4;  // each takes the memory of a whole window
    batch_samples = most_pieces * longest_piece;
    detects_language = rules_.languages.size() > 1;
    if (!options.prompt.empty()) take_earlier_text(folder, options.prompt);
    if (options.times) heads_ = alignment_heads(folder.config("generation_config.json"));
    load_detector(options);
  }

  /// For training: the tokens that come before each text. Empty if the language is left to be detected.
  std::vector<int> prompt() const { return detects_language ? std::vector<int>{} : rules_.prompt(""); }
  /// The token that comes after it.
  int end_token() const { return rules_.end; }

  /// A piece in which nothing is said gets no text.
  std::vector<Transcript> decode(std::span<const Piece> pieces) const override {
    std::vector<Audio> audio;  // a piece at a time, since the encoder gains nothing by a batch
    Audio all;
    for (const Piece& piece : pieces) {
      audio.push_back(model.encoder(to<E>(model.spectrogram(signals_of({&piece.samples, 1})))));
      all = audio.size() == 1 ? audio[0] : concat<Batch, Batch, Batch>(all, audio.back());
    }
    State heard = model.decoder.start(all);

    // What follows the start token tells the language, and whether anyone speaks.
    std::vector<std::vector<int>> prompts(pieces.size(), {rules_.start});
    const auto after_start = [&](State state) {
      return to<float>(softmax<Tokens>(model.decoder.step(text_of(prompts, model.vocabulary()), state)));
    }(heard);
    std::vector<std::string> languages;
    for (std::size_t i = 0; i < pieces.size(); ++i)
      prompts[i] = rules_.prompt(languages.emplace_back(rules_.language_of(after_start.values(i), pieces[i].language)));

    std::vector<Transcript> transcripts(pieces.size());
    std::vector<Attempt> attempts = search(prompts, std::move(heard), rules_.search);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      if (!is_speech(pieces[i].samples, after_start.values(i).data()[rules_.no_speech],
                     attempts[i].mean_log_probability))
        continue;
      if (rules_.hears_no_language(after_start.values(i)) && is_filler(pieces[i].samples, attempts[i])) continue;
      const Attempt best = falls_back_ ? with_fallback(attempts[i], prompts[i], audio[i]) : attempts[i];
      transcripts[i] = {.text = spelling_.text_of(best.tokens), .truncated = best.truncated, .language = languages[i]};
      if (heads_.empty() || best.tokens.empty()) continue;
      const auto times = detail::time_tokens(model, audio[i], std::ssize(pieces[i].samples), prompts[i], best.tokens,
                                             heads_, rules_.end);
      transcripts[i].words = spelling_.words_of(best.tokens, times.starts, times.probabilities, languages[i]);
    }
    return transcripts;
  }

 private:
  using State = typename whisper::Decoder<E>::State;
  using Audio = Tensor<E, Batch, Time, Width>;

  struct Attempt {
    std::vector<int> tokens;
    bool truncated;
    bool is_repetitive;
    double mean_log_probability;
  };

  void take_earlier_text(const ModelFolder& folder, const std::string& text) {
    std::vector<int> tokens =
        Tokenizer(folder).encode(" " + detail::join(split_words(text), " "), {.add_special = false});
    if (std::ssize(tokens) >= model.context() / 2)
      throw Error("the prompt has " + std::to_string(tokens.size()) + " tokens, but may have " +
                  std::to_string(model.context() / 2 - 1));
    tokens.insert(tokens.begin(),
                  folder.config("generation_config.json").get("prev_sot_token_id", rules_.no_speech - 1));
    rules_.earlier_text = std::move(tokens);
  }

  /// By default all heads of the later half of the layers.
  std::vector<std::pair<int, int>> alignment_heads(const ModelConfig& config) const {
    const auto layers = static_cast<int>(model.decoder.layers.size());
    const auto count = static_cast<int>(model.decoder.layers[0].encoder_attn.heads);
    auto heads = config.get<std::vector<std::pair<int, int>>>("alignment_heads", {});
    for (const auto& [layer, head] : heads) {
      if (layer < 0 || layer >= layers || head < 0 || head >= count)
        config.reject("names an alignment head that the model lacks");
    }
    if (!heads.empty()) return heads;
    for (int i = layers / 2 * count; i < layers * count; ++i) heads.emplace_back(i / count, i % count);
    return heads;
  }

  std::vector<Attempt> search(const std::vector<std::vector<int>>& prompts, State heard,
                              const GenerateOptions& options) const {
    const auto step = [&](const Text& tokens, State& state) { return model.decoder.step(tokens, state); };
    const auto found = generate(text_of(prompts, model.vocabulary()), std::move(heard), step, options);
    std::vector<Attempt> attempts;
    for (std::size_t i = 0; i < prompts.size(); ++i) {
      const std::span<const int> tokens = found.labels.values(i);
      const auto length = static_cast<double>(tokens.size() + (found.truncated[i] ? 0 : 1));
      const double divided_by = options.beam > 1 ? std::pow(length, options.length_penalty) : 1;
      attempts.push_back({.tokens = {tokens.begin(), tokens.end()},
                          .truncated = found.truncated[i],
                          .is_repetitive = compression_ratio(spelling_.text_of(tokens)) > rules_.compression_threshold,
                          .mean_log_probability = found.scores.values()[i] * divided_by / length});
    }
    return attempts;
  }

  static double compression_ratio(const std::string& text) {
    const auto bytes = static_cast<uLong>(text.size());
    uLongf size = compressBound(bytes);
    std::vector<Bytef> packed(size);
    if (compress(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), bytes) != Z_OK)
      throw std::bad_alloc();
    return static_cast<double>(text.size()) / static_cast<double>(size);
  }

  /// Draws texts at the temperatures 0.2 to 1 until one is neither repetitive nor unlikely. Failing that, it takes the
  /// likeliest of those that end, and are not repetitive if there are any.
  Attempt with_fallback(Attempt best, const std::vector<int>& prompt, const Audio& audio) const {
    const auto is_good = [&](const Attempt& text) {
      return !text.is_repetitive && text.mean_log_probability >= rules_.log_probability_threshold;
    };
    const auto rank = [](const Attempt& text) {
      return std::tuple(!text.is_repetitive, !text.truncated, text.mean_log_probability);
    };
    if (is_good(best)) return best;
    const State heard = model.decoder.start(audio);
    GenerateOptions drawing = rules_.search;
    drawing.beam = 1;
    drawing.sample = true;
    for (std::uint64_t fifths = 1; fifths <= 5; ++fifths) {
      drawing.temperature = static_cast<double>(fifths) / 5;
      drawing.seed = Seed{fifths};
      Attempt drawn = search({prompt}, heard, drawing)[0];
      if (is_good(drawn)) return drawn;
      if (rank(drawn) > rank(best)) best = std::move(drawn);
    }
    return best;
  }

  /// Whisper's own rule drops a text if the model both expects no speech and is unsure of the text. But it is sure of
  /// "you" in silence, and of a row of dots in a tone. So a steady sound is a third sign, and any two decide.
  bool is_speech(Samples piece, double no_speech_probability, double mean_log_probability) const {
    const bool expects_none = no_speech_probability > rules_.no_speech_threshold;
    const bool is_unsure = mean_log_probability < rules_.log_probability_threshold;
    if (expects_none == is_unsure) return !expects_none;
    return !detail::is_steady(piece, sample_rate);
  }

  /// What Whisper writes for music: a few words, such as "Thank you.", or a loop. Pauses do not count, and a few
  /// seconds are too little to tell by, since the language of a few words is often unclear too.
  bool is_filler(Samples piece, const Attempt& text) const {
    const std::int64_t seconds = detail::changing_seconds(piece, sample_rate);  // slow speech has two tokens in each
    return seconds >= 10 && (text.is_repetitive || std::ssize(text.tokens) < seconds);
  }

  detail::WhisperRules rules_;
  detail::WhisperSpelling spelling_;
  bool falls_back_;
  std::vector<std::pair<int, int>> heads_;  // none if no times are wanted
};

}  // namespace RAGTAG_NAMESPACE::models
