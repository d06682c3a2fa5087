#include "pretrained.hpp"

std::unique_ptr<speech::Recognizer> speech::make_pretrained(const Settings& settings, rt::Seed seed) {
  return make_recognizer<Pretrained, float>(settings, seed);
}

speech::Settings speech::pretrained_settings(const std::string& path, const std::vector<std::string>& transcripts,
                                             int layers) {
  const pretrained::Folder folder(path);
  const pretrained::Config config = folder.config("config.json"), vocabulary = folder.config("vocab.json");
  config.expect("model_type", "wav2vec2");
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const bool lower =
      std::ranges::any_of(transcripts, [&](const std::string& text) { return std::ranges::any_of(text, is_lower); });
  std::vector<std::string> entries;
  for (std::string token : vocabulary.tokens(config.size("vocab_size"))) {
    if (rt::split_characters(token).size() != 1) continue;
    const std::string other_case(1, static_cast<char>(token[0] ^ ('a' ^ 'A')));
    if (is_lower(lower ? other_case[0] : token[0]) && !vocabulary.has(other_case)) token = other_case;
    entries.push_back(token == "|" ? " " : token);
  }
  const auto rate = folder.config("preprocessor_config.json").size("sampling_rate", max_sample_rate);
  return {"wav2vec2", static_cast<int>(rate),           1,
          layers,     {rt::Units::characters, entries}, folder.file("model.safetensors")};
}

void speech::copy_descriptions(const std::string& from, const std::string& to) {
  namespace fs = std::filesystem;
  fs::create_directories(to);
  if (fs::equivalent(from, to)) throw std::runtime_error("--out must be another folder than --from");
  for (const char* name :
       {"config.json", "preprocessor_config.json", "vocab.json", "tokenizer_config.json", "special_tokens_map.json"}) {
    if (!fs::exists(fs::path(from) / name)) continue;
    fs::copy_file(fs::path(from) / name, fs::path(to) / name, fs::copy_options::overwrite_existing);
    fs::permissions(fs::path(to) / name, fs::perms::owner_write, fs::perm_options::add);
  }
}
