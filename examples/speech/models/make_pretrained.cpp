#include <ragtag/models/ctc_tokens.hpp>

#include "pretrained.hpp"

std::unique_ptr<speech::Recognizer> speech::make_pretrained(const Settings& settings, rt::Seed seed) {
  return make_recognizer<Pretrained, float>(settings, seed);
}

speech::Settings speech::pretrained_settings(const std::string& path, const std::vector<std::string>& transcripts,
                                             int layers) {
  const rt::ModelFolder folder(path);
  rt::models::model_config(folder, {"wav2vec2", "hubert"});
  const rt::models::CtcTokens tokens(folder);
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const bool lower =
      std::ranges::any_of(transcripts, [&](const std::string& text) { return std::ranges::any_of(text, is_lower); });
  std::vector<std::string> entries;
  std::vector<int> classes;
  for (int number = 0; number < std::ssize(tokens.texts); ++number) {
    std::string token = tokens.texts.data()[number];
    if (number == tokens.blank || (token != " " && rt::split_characters(token).size() != 1)) continue;
    const std::string other_case(1, static_cast<char>(token[0] ^ ('a' ^ 'A')));
    if (is_lower(lower ? other_case[0] : token[0]) && std::ranges::count(tokens.texts, other_case) == 0)
      token = other_case;
    if (std::ranges::count(entries, token) > 0) continue;
    entries.push_back(token);
    classes.push_back(number);
  }
  if (entries.empty()) folder.config("vocab.json").reject("holds no characters");
  classes.push_back(static_cast<int>(tokens.blank));
  const auto rate = folder.feature_extractor().size("sampling_rate", max_sample_rate);
  return {.model = "wav2vec2",
          .sample_rate = static_cast<int>(rate),
          .hidden = 1,
          .layers = layers,
          .vocabulary = {rt::Units::characters, entries},
          .weights = folder.file("model.safetensors"),
          .classes = classes};
}

std::map<std::string, std::optional<std::string>> speech::descriptions_in(const std::string& path) {
  const rt::ModelFolder folder(path);
  std::map<std::string, std::optional<std::string>> files;
  for (const char* name : {"config.json", "preprocessor_config.json", "processor_config.json", "vocab.json",
                           "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"})
    files[name] = folder.has(name) ? std::optional(folder.text(name)) : std::nullopt;
  return files;
}
