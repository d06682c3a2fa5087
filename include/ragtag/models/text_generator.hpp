// From a prompt or a conversation to text, with a model of the Llama family. Link the target `ragtag::models`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/generate.hpp"
#include "ragtag/models/llama.hpp"
#include "ragtag/models/parts/generation_config.hpp"
#include "ragtag/tokenizer.hpp"

namespace RAGTAG_NAMESPACE::models {

/// What a model wrote after a prompt.
struct Completion {
  std::string text{};             ///< without the prompt and without special tokens
  std::vector<int> tokens{};      ///< its ids, without the stop token
  bool truncated = false;         ///< whether a limit ended it, and not the model
  std::size_t prompt_tokens = 0;  ///< how many the model read before it
};

/// Is called with each piece of a text as it is written. A piece is whole UTF-8, and is not empty.
using OnText = std::function<void(std::string_view piece)>;

/// A tokenizer, a language model, and the settings of its folder.
template <class E = float>
class TextGenerator {
 public:
  Tokenizer tokenizer;                    ///< the folder's
  GenerateOptions options;                ///< at first those of generation_config.json
  std::vector<std::string> stop_strings;  ///< a text ends with the token that completes one of these
  llama::Model<E> model;                  ///< what there is to train

  /// Loads all from a folder.
  explicit TextGenerator(const ModelFolder& folder, const ModelOptions& model_options = {})
      : tokenizer(folder), model(llama::load<E>(folder, model_options)), folder_(folder) {
    const ModelConfig config = folder.optional_config("generation_config.json");
    options = generate_options(config, {"stop_strings"});
    if (!config.has("eos_token_id")) options.stop = folder.config("config.json").one_or_more<int>("eos_token_id");
    options.context = model.context;
    stop_strings = config.one_or_more<std::string>("stop_strings");
  }

  /// Continues a text.
  Completion complete(std::string_view prompt, const OnText& on_text = {}) const {
    return run({tokenizer.encode(prompt)}, /*continues_text=*/true, on_text).front();
  }

  /// The assistant's next turn, by the folder's chat template.
  Completion chat(const std::vector<ChatMessage>& messages, const OnText& on_text = {}) const {
    return run({ChatTemplate(folder_).encode(tokenizer, messages)}, /*continues_text=*/false, on_text).front();
  }

  /// Continues prompts of any lengths in one batch. Each gets `options.results` completions, which follow each other.
  std::vector<Completion> complete_all(const std::vector<std::vector<int>>& prompts) const {
    return run(prompts, /*continues_text=*/true, {});
  }

 private:
  /// `on_text` gets the text of the first result.
  std::vector<Completion> run(const std::vector<std::vector<int>>& prompts, bool continues_text,
                              const OnText& on_text) const {
    if (options.beam > 1 && !stop_strings.empty()) throw Error("generate: a beam with stop strings is not implemented");
    GenerateOptions settings = options;
    std::map<std::int64_t, TextStream> streams;
    std::map<std::int64_t, std::string> texts;
    const auto write = [&](std::int64_t result, const std::string& piece) {
      texts[result] += piece;
      if (result == 0 && on_text && !piece.empty()) on_text(piece);
    };
    settings.on_token = [&](std::int64_t result, int token) {
      if (!streams.contains(result)) {
        const std::vector<int>& prompt = prompts[static_cast<std::size_t>(result / options.results)];
        streams.emplace(result, continues_text ? stream_after(prompt) : tokenizer.stream());
      }
      const std::size_t known = texts[result].size();
      write(result, streams.at(result).add(token));
      return (!options.on_token || options.on_token(result, token)) && !has_stop_string(texts[result], known);
    };
    const auto step = [&](const Text& tokens, typename llama::Model<E>::State& state) {
      return model.step(tokens, state);
    };
    const auto found =
        generate(text_of(prompts, model.vocabulary()), typename llama::Model<E>::State{}, step, settings);
    for (auto& [result, stream] : streams) write(result, stream.flush());

    std::vector<Completion> completions;
    for (std::size_t row = 0; row < found.truncated.size(); ++row) {
      const auto tokens = found.labels.values(row);
      completions.push_back({.text = std::move(texts[static_cast<std::int64_t>(row)]),
                             .tokens = {tokens.begin(), tokens.end()},
                             .truncated = found.truncated[row],
                             .prompt_tokens = prompts.data()[found.sources[row]].size()});
    }
    return completions;
  }

  /// A decoder may drop the space before a text's first word, but not before the first after a prompt.
  TextStream stream_after(const std::vector<int>& prompt) const {
    TextStream stream = tokenizer.stream();
    for (const int token : prompt) stream.add(token);
    stream.flush();
    return stream;
  }

  /// The first `known` bytes hold none.
  bool has_stop_string(const std::string& text, std::size_t known) const {
    return std::any_of(stop_strings.begin(), stop_strings.end(), [&](const std::string& stop) {
      return text.find(stop, known - std::min(known, stop.size())) != std::string::npos;
    });
  }

  ModelFolder folder_;
};

}  // namespace RAGTAG_NAMESPACE::models

#include "ragtag/core/restore_macros.hpp"
