#include "published.hpp"

#include <ragtag/models/ctc_tokens.hpp>
#include <ragtag/models/whisper.hpp>
#include <ragtag/tokenizer.hpp>

namespace speech {
namespace {

rt::ModelConfig config_of(const rt::ModelFolder& folder) {
  return rt::models::model_config(folder, {"wav2vec2", "hubert", "whisper"});
}

Settings settings_without_units(const rt::ModelFolder& folder, const std::string& model) {
  const auto sample_rate = static_cast<int>(folder.feature_extractor().size("sampling_rate", Design::max_sample_rate));
  return {Design{.model = model, .sample_rate = sample_rate, .hidden = 1}, folder.file("model.safetensors")};
}

/// All that a model needs beside its weights. A file that it lacks must not stay from an earlier model either.
std::map<std::string, std::optional<std::string>> descriptions_in(const rt::ModelFolder& folder) {
  std::map<std::string, std::optional<std::string>> files;
  for (const char* name : {"config.json", "preprocessor_config.json", "processor_config.json", "generation_config.json",
                           "vocab.json", "merges.txt", "normalizer.json", "tokenizer.json", "tokenizer_config.json",
                           "special_tokens_map.json", "added_tokens.json"})
    files[name] = folder.has(name) ? std::optional(folder.text(name)) : std::nullopt;
  return files;
}

bool has_output_layer(const rt::ModelFolder& folder) {
  const auto architectures = config_of(folder).one_or_more<std::string>("architectures");
  return architectures.empty() || architectures[0].ends_with("ForCTC");
}

/// A letter that the model has in one case only stands for the case that the transcripts have.
std::string as_in_transcripts(const std::string& token, const std::vector<std::string>& tokens,
                              const rt::Vocabulary& characters) {
  const std::vector<std::string>& written = characters.entries();
  const std::string lower = rt::normalize_text(token, {.letters = rt::LetterCase::lower});
  const std::string other = lower != token ? lower : rt::normalize_text(token, {.letters = rt::LetterCase::upper});
  if (token == " " || written.empty() || std::ranges::count(tokens, other) > 0) return token;
  if (token.size() > 1)
    return std::ranges::count(written, other) > 0 && std::ranges::count(written, token) == 0 ? other : token;

  // ASCII's letters change together, so that a validation set may have those that the training set lacks.
  const bool wants_lower =
      std::ranges::any_of(written, [](const std::string& one) { return one[0] >= 'a' && one[0] <= 'z'; });
  return wants_lower == (other == lower) ? other : token;
}

Settings with_own_alphabet(const rt::ModelFolder& folder, const rt::Vocabulary& characters) {
  if (!has_output_layer(folder))
    config_of(folder).reject("describes a model that was only pretrained, and has no alphabet yet");
  const rt::models::CtcTokens tokens(folder);
  Settings settings = settings_without_units(folder, "wav2vec2");
  std::vector<std::string> entries;
  for (int number = 0; number < std::ssize(tokens.texts); ++number) {
    const std::string& token = tokens.texts.data()[number];
    if (number == tokens.blank || (token != " " && rt::split_characters(token).size() != 1)) continue;
    const std::string entry = as_in_transcripts(token, tokens.texts, characters);
    if (std::ranges::count(entries, entry) > 0) continue;
    entries.push_back(entry);
    settings.classes.push_back(number);
  }
  if (entries.empty()) folder.config("vocab.json").reject("holds no characters");
  settings.classes.push_back(static_cast<int>(tokens.blank));
  settings.vocabulary = {rt::Units::characters, entries};
  return settings;
}

/// Writes the configuration and the tokenizer for classes that are the labels, the blank and "<unk>".
void describe_alphabet(const rt::ModelFolder& folder, const std::vector<std::string>& entries,
                       Pretraining& pretraining) {
  nlohmann::json vocabulary{{"<pad>", entries.size()}, {"<unk>", entries.size() + 1}};
  for (std::size_t i = 0; i < entries.size(); ++i) vocabulary[entries[i] == " " ? "|" : entries[i]] = i;
  nlohmann::json config = config_of(folder).json();
  config.update({{"architectures", {config["model_type"] == "hubert" ? "HubertForCTC" : "Wav2Vec2ForCTC"}},
                 {"vocab_size", vocabulary.size()},
                 {"pad_token_id", entries.size()},
                 {"bos_token_id", nullptr},
                 {"eos_token_id", nullptr}});
  const nlohmann::json tokenizer{{"tokenizer_class", "Wav2Vec2CTCTokenizer"},
                                 {"pad_token", "<pad>"},
                                 {"unk_token", "<unk>"},
                                 {"word_delimiter_token", "|"},
                                 {"bos_token", nullptr},
                                 {"eos_token", nullptr}};
  pretraining.files["config.json"] = config.dump(2);
  pretraining.files["vocab.json"] = vocabulary.dump(2);
  pretraining.files["tokenizer_config.json"] = tokenizer.dump(2);
  for (const char* name : {"special_tokens_map.json", "added_tokens.json", "tokenizer.json"})
    pretraining.files[name].reset();
}

Settings with_new_alphabet(const rt::ModelFolder& folder, const rt::Vocabulary& characters) {
  std::vector<std::string> entries = characters.entries();
  if (std::ranges::count(entries, "|") > 0)
    throw std::runtime_error("a transcript has '|', which wav2vec2 keeps for the space between words");
  if (std::ranges::count(entries, " ") == 0) entries.insert(entries.begin(), " ");
  Settings settings = settings_without_units(folder, "wav2vec2");
  settings.vocabulary = {rt::Units::characters, entries};
  for (int number = 0; number <= std::ssize(entries); ++number) settings.classes.push_back(number);
  settings.pretraining.files = descriptions_in(folder);
  describe_alphabet(folder, entries, settings.pretraining);

  std::vector<int>& former = settings.pretraining.former_classes;
  former.assign(entries.size() + 2, -1);
  if (!has_output_layer(folder)) return settings;
  const Settings old = with_own_alphabet(folder, characters);
  const std::vector<std::string>& old_entries = old.vocabulary.entries();
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto found = std::ranges::find(old_entries, entries[i]);
    if (found != old_entries.end()) former[i] = old.classes.data()[found - old_entries.begin()];
  }
  former[entries.size()] = old.classes.back();
  return settings;
}

/// "lower" or "upper" if all the model's letters are, so that references may have any case.
std::string case_of(const rt::Vocabulary& vocabulary) {
  std::string letters;
  for (const std::string& entry : vocabulary.entries()) letters += entry;
  for (const char* name : {"lower", "upper"}) {
    if (rt::normalize_text(letters, normalization_named(name)) == rt::normalize_text(letters)) return name;
  }
  return "none";
}

}  // namespace

bool holds_whisper(const std::string& folder) { return config_of(folder).get<std::string>("model_type") == "whisper"; }

Settings published_settings(const std::string& folder, const std::string& file) {
  if (holds_whisper(folder)) return {Design{.model = "whisper", .sample_rate = rt::models::whisper::sample_rate}, file};
  Settings settings = with_own_alphabet(folder, {});
  settings.normalize = case_of(settings.vocabulary);
  return settings;
}

Settings whisper_to_tune(const std::string& path, const std::string& language) {
  constexpr std::int64_t longest_prompt = 4;
  const rt::ModelFolder folder(path);
  const rt::ModelConfig config = config_of(folder);
  Settings settings = settings_without_units(folder, "whisper");
  Pretraining& whisper = settings.pretraining;
  whisper.language = language;
  whisper.tokens = config.size("vocab_size");
  whisper.most_samples = config.size("max_source_positions") * rt::models::whisper::samples_per_position;
  whisper.most_labels = config.size("max_target_positions") - longest_prompt;
  whisper.tokenize = [tokenizer = rt::Tokenizer(folder)](const std::string& text) {
    return tokenizer.encode(text.empty() ? "" : " " + text, {.add_special = false});  // Whisper starts with a space
  };
  whisper.files = descriptions_in(folder);

  // The fine-tuned model gets the prompt that it was trained with.
  const rt::ModelConfig generation = folder.config("generation_config.json");
  if (language.empty() || !generation.get("is_multilingual", generation.has("lang_to_id"))) return settings;
  nlohmann::json fixed = generation.json();
  fixed.erase("forced_decoder_ids");
  fixed.update({{"language", rt::normalize_text(language, {.letters = rt::LetterCase::lower})},
                {"task", generation.get<std::string>("task", "transcribe")}});
  whisper.files["generation_config.json"] = fixed.dump(2);
  return settings;
}

bool can_spell(const std::string& folder, const rt::Vocabulary& characters) {
  if (!has_output_layer(folder)) return false;
  const std::vector<std::string> own = with_own_alphabet(folder, characters).vocabulary.entries();
  return std::ranges::all_of(characters.entries(),
                             [&](const std::string& one) { return std::ranges::count(own, one) > 0; });
}

Settings wav2vec2_to_tune(const std::string& folder, const rt::Vocabulary& characters, bool has_new_alphabet) {
  if (has_new_alphabet) return with_new_alphabet(folder, characters);
  Settings settings = with_own_alphabet(folder, characters);
  settings.pretraining.files = descriptions_in(folder);
  return settings;
}

}  // namespace speech
