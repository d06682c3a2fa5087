// Whisper's prompt, its search, and its tokens' bytes.
#pragma once

#include "ragtag/generate.hpp"
#include "ragtag/models/speech/pieces.hpp"
#include "ragtag/models/speech/steady_sound.hpp"
#include "ragtag/models/speech/whisper_rules.hpp"
#include "ragtag/models/whisper.hpp"
#include "ragtag/text/tokenizer/token_table.hpp"
#include "ragtag/text/tokenizer/utf8.hpp"

namespace RAGTAG_NAMESPACE::models {

/// A `Transcriber` with a Whisper model, which follows its folder's generation_config.json.
template <class E = float>
class WhisperTranscriber : public Transcriber {
 public:
  whisper::Model<E> model;  ///< what there is to train

  /// Loads all from a folder.
  explicit WhisperTranscriber(const ModelFolder& folder, const TranscribeOptions& options = {})
      : model(whisper::load<E>(folder, options.model)),
        rules_(folder.config("generation_config.json"), model.vocabulary().value, options.language),
        bytes_(bytes_of_tokens(folder, static_cast<std::size_t>(rules_.end))) {
    if (options.beam) {
      rules_.search.beam = *options.beam;
      rules_.search.sample = false;
      rules_.search.renormalize = true;  // as in OpenAI's decoder, suppressed tokens have no share in a probability
    }
    rules_.search.context = model.context();
    if (!rules_.search.max_length) rules_.search.max_length = model.context();
    longest_piece = static_cast<std::size_t>(model.window());
    most_pieces = 4;  // each takes the memory of a whole window
  }

  /// For training: the tokens that come before each text. Empty if the language is left to be detected.
  std::vector<int> prompt() const {
    const std::vector<float> no_preference(static_cast<std::size_t>(model.vocabulary().value));
    return rules_.languages.size() > 1 ? std::vector<int>{} : rules_.prompt(no_preference);
  }
  /// The token that comes after it.
  int end_token() const { return rules_.end; }

  /// A piece in which nothing is said gets no text.
  std::vector<Transcript> decode(std::span<const Samples> pieces) const override {
    const auto step = [&](const Text& tokens, State& state) { return model.decoder.step(tokens, state); };
    const State heard = model.encode(signals_of(pieces));

    // What follows the start token tells the language, and whether anyone speaks.
    std::vector<std::vector<int>> prompts(pieces.size(), {rules_.start});
    State started = heard;
    const auto after_start = to<float>(softmax<Tokens>(step(text_of(prompts, model.vocabulary()), started)));
    for (std::size_t i = 0; i < pieces.size(); ++i) prompts[i] = rules_.prompt(after_start.values(i));
    const auto found = generate(text_of(prompts, model.vocabulary()), heard, step, rules_.search);

    std::vector<Transcript> transcripts(pieces.size());
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const auto length = static_cast<double>(found.labels.values(i).size() + (found.truncated[i] ? 0 : 1));
      const double divided_by = rules_.search.beam > 1 ? std::pow(length, rules_.search.length_penalty) : 1;
      const double mean_log_probability = found.scores.values()[i] * divided_by / length;
      if (!is_speech(pieces[i], after_start.values(i).data()[rules_.no_speech], mean_log_probability)) continue;
      transcripts[i] = {.text = spelled(found.labels.values(i)), .truncated = found.truncated[i]};
    }
    return transcripts;
  }

 private:
  using State = typename whisper::Decoder<E>::State;

  /// Of the first `count`, which are those of text. Older folders have only vocab.json, and today's only the larger
  /// tokenizer.json.
  static std::vector<std::string> bytes_of_tokens(const ModelFolder& folder, std::size_t count) {
    const bool has_list = folder.has("vocab.json");
    const ModelConfig file = folder.config(has_list ? "vocab.json" : "tokenizer.json");
    auto texts = has_list ? detail::tokenizer::token_texts(file, file.json()) : detail::tokenizer::token_texts(file);
    texts.resize(count);
    if (const auto gaps = std::count(texts.begin(), texts.end(), std::nullopt); gaps > 0)
      file.reject("lacks " + std::to_string(gaps) + " of the model's tokens");
    std::vector<std::string> bytes;
    for (const auto& text : texts) bytes.push_back(detail::tokenizer::ByteAlphabet::get().read(*text));
    return bytes;
  }

  /// Whisper's own rule drops a text if the model both expects no speech and is unsure of the text. But it is sure of
  /// "you" in silence, and of a row of dots in a tone. So a steady sound is a third sign, and any two decide.
  bool is_speech(Samples piece, double no_speech_probability, double mean_log_probability) const {
    const bool expects_none = no_speech_probability > rules_.no_speech_threshold;
    const bool is_unsure = mean_log_probability < rules_.log_probability_threshold;
    if (expects_none == is_unsure) return !expects_none;
    return !detail::is_steady(piece, sample_rate);
  }

  /// Tokens may end within a character. Bytes that are not UTF-8 then become U+FFFD.
  std::string spelled(std::span<const int> tokens) const {
    std::string bytes;
    for (const int token : tokens) bytes += token < rules_.end ? bytes_.data()[token] : "";
    return detail::tokenizer::repaired_utf8(bytes);
  }

  detail::WhisperRules rules_;
  std::vector<std::string> bytes_;
};

}  // namespace RAGTAG_NAMESPACE::models
