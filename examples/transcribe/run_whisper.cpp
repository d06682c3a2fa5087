// Whisper's prompt, its search, and its tokens' bytes.
#include <utf8proc.h>

#include "transcriber.hpp"
#include "whisper.hpp"

namespace pretrained {
namespace {

using Labels = rt::Tensor<rt::Index<Tokens>, Batch>;
using State = whisper::Decoder<float>::State;

/// Calls `f` with each character, or with -1 for a byte that is part of none.
void for_each_character(std::string_view text, const auto& f) {
  while (!text.empty()) {
    utf8proc_int32_t code = -1;
    const auto length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    const std::string_view bytes = text.substr(0, length > 0 ? static_cast<std::size_t>(length) : 1);
    f(length > 0 ? code : -1, bytes);
    text.remove_prefix(bytes.size());
  }
}

/// A vocabulary writes a printable byte as itself, and the others, in order, as the characters from 256 on.
std::string bytes_of(const std::string& token) {
  std::string bytes;
  for_each_character(token, [&](int code, std::string_view) {
    const int other = code - 256;
    bytes += static_cast<char>(other < 0 ? code : other <= ' ' ? other : other < 67 ? other - 33 + 127 : 173);
  });
  return bytes;
}

class Whisper : public Transcriber {
 public:
  Whisper(const Folder& folder, const Options& options)
      : model_(whisper::load(folder)),
        rules_(folder.config("generation_config.json")),
        vocabulary_{rt::size<Tokens>(model_.decoder.embed_tokens.weight)},
        tokens_(folder.config("vocab.json").tokens(vocabulary_.value)),
        beam_(options.beam) {
    longest_piece = static_cast<std::size_t>(model_.window());
    most_pieces = 4;  // each takes the memory of a whole window
    if (rules_.get("is_multilingual", false))
      languages_ = rules_.get<std::map<std::string, std::int64_t>>("lang_to_id");
    if (!options.language.empty() && (options.language != "en" || !languages_.empty())) {
      std::erase_if(languages_, [&](const auto& entry) { return entry.first != "<|" + options.language + "|>"; });
      if (languages_.empty()) rules_.reject("has no language '" + options.language + "'; give a code such as en");
    }
    if (options.int8) rt::quantize(model_);
    else rt::compact(model_);
  }

  std::vector<std::string> transcribe(std::span<const Samples> pieces) const override {
    const rt::Size<Batch> count{std::ssize(pieces)};
    const auto all = [&](std::int64_t token) { return Labels{std::vector(pieces.size(), token), count, vocabulary_}; };
    State state = model_.listen(pieces);

    // The prompt: start, the language, the task, and no timestamps.
    std::vector prompt{rules_.get<std::int64_t>("decoder_start_token_id")};
    if (languages_.size() == 1) prompt.push_back(languages_.begin()->second);
    if (languages_.size() > 1) {
      std::vector<std::int64_t> known;
      for (const auto& entry : languages_) known.push_back(entry.second);
      const Labels detected = rt::argmax<Tokens>(step(all(prompt[0]), state) + bias(known, 0, -HUGE_VALF));
      model_.decoder.read(text(detected.values(), 1), state);
      prompt.clear();
    }
    if (!languages_.empty())
      prompt.push_back(rules_.get<std::map<std::string, std::int64_t>>("task_to_id")["transcribe"]);
    std::vector<std::int64_t> prompts;
    for (std::size_t i = 0; i < pieces.size(); ++i) prompts.insert(prompts.end(), prompt.begin(), prompt.end());
    model_.decoder.read(text(prompts, prompt.size()), state);

    const std::int64_t prompted = model_.decoder.tokens_so_far(state), end = rules_.get<std::int64_t>("eos_token_id");
    const auto not_first = bias(rules_.get<std::vector<std::int64_t>>("begin_suppress_tokens", {}), -HUGE_VALF, 0);
    const auto next = [&](const Labels& labels, State& own) {
      const bool is_first = model_.decoder.tokens_so_far(own) == prompted;
      return is_first ? step(labels, own) + not_first : step(labels, own);
    };
    const rt::BeamOptions options{
        .end = end,
        .max_length = rt::size<whisper::TextPositions>(model_.decoder.embed_positions.weight) - prompted - 1,
        .beam = beam_,
        .length_normalization = beam_ > 1 ? 1.0 : 0.0,
        .suppress = rules_.get<std::vector<std::int64_t>>("suppress_tokens", {})};
    const auto found = rt::beam_search<Words>(all(rules_.get<std::int64_t>("no_timestamps_token_id")), std::move(state),
                                              next, options);

    std::vector<std::string> texts(pieces.size());
    for (std::size_t i = 0; i < found.sources.size(); ++i) {
      std::string bytes;
      for (const int token : found.labels.values(i)) bytes += token < end ? bytes_of(tokens_.data()[token]) : "";
      for_each_character(bytes, [&](int code, std::string_view own) {
        texts.data()[found.sources[i]] += code < 0 ? "\xEF\xBF\xBD" : own;
      });
    }
    return texts;
  }

  std::vector<float> logits(Samples piece, const std::vector<int>& tokens) const override {
    State state = model_.listen({&piece, 1});
    const auto scores = model_.decoder(whisper::Text{tokens, rt::Lengths<Words>{tokens.size()}, vocabulary_}, state);
    return {scores.values().begin(), scores.values().end()};
  }

 private:
  whisper::Text text(const auto& tokens, std::size_t length) const {
    return whisper::Text{tokens, rt::Lengths<Words>{std::vector(tokens.size() / length, length)}, vocabulary_};
  }

  rt::Tensor<float, Batch, Tokens> step(const Labels& labels, State& state) const {
    return rt::sum<Words>(model_.decoder(text(labels.values(), 1), state));
  }

  rt::Tensor<float, Tokens> bias(const std::vector<std::int64_t>& tokens, float theirs, float others) const {
    std::vector values(tokens_.size(), others);
    for (const std::int64_t token : tokens) {
      if (token < 0 || token >= vocabulary_.value) rules_.reject("names a token that the model lacks");
      values.data()[token] = theirs;
    }
    return rt::Tensor<float, Tokens>{values, vocabulary_};
  }

  whisper::Model<> model_;
  Config rules_;
  rt::Size<Tokens> vocabulary_;
  std::vector<std::string> tokens_;
  std::map<std::string, std::int64_t> languages_;
  std::int64_t beam_;
};

}  // namespace

std::unique_ptr<Transcriber> open_whisper(const Folder& folder, const Options& options) {
  return std::make_unique<Whisper>(folder, options);
}

}  // namespace pretrained
