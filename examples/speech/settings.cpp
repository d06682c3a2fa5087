#include "settings.hpp"

#include <charconv>
#include <ragtag/subwords.hpp>
#include <sstream>

namespace speech {
namespace {

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const char stored : bytes) {
    const auto byte = static_cast<unsigned char>(stored);
    hex.append({digits[byte / 16U], digits[byte % 16U]});
  }
  return hex;
}

/// Empty unless all of it is pairs of digits.
std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    unsigned char byte = 0;
    const std::array digits{hex[0], hex[1]};
    if (std::from_chars(digits.data(), digits.data() + 2, byte, 16).ptr != digits.data() + 2) return {};
    bytes += static_cast<char>(byte);
  }
  return hex.empty() ? bytes : "";
}

}  // namespace

rt::TextNormalization normalization_named(const std::string& names) {
  rt::TextNormalization options;
  std::istringstream list(names == "none" ? "" : names + ",");
  for (std::string name; std::getline(list, name, ',');) {
    const bool is_case = (name == "lower" || name == "upper") && options.letters == rt::LetterCase::as_written;
    if (is_case) options.letters = name == "lower" ? rt::LetterCase::lower : rt::LetterCase::upper;
    else if (name == "punctuation") options.drop_punctuation = true;
    else
      throw std::runtime_error(
          "--normalize takes none, lower, upper, punctuation, or a case and punctuation as in 'lower,punctuation', but "
          "is '" +
          names + "'");
  }
  return options;
}

std::map<std::string, std::string> Settings::to_metadata() const {
  std::string lines;
  for (const std::string& entry : vocabulary.entries()) lines.append(lines.empty() ? "" : "\n").append(entry);
  std::map<std::string, std::string> metadata{
      {"speech.model", model},
      {"speech.sample_rate", std::to_string(sample_rate)},
      {"speech.hidden", std::to_string(hidden)},
      {"speech.layers", std::to_string(layers)},
      {"speech.units", unit_kinds[static_cast<std::size_t>(vocabulary.units())]},
      {"speech.vocabulary", lines}};
  for (const int number : classes) metadata["speech.classes"] += std::to_string(number) + " ";
  // A run resumes only if its checkpoint has every key, and earlier releases wrote none of these.
  if (decoder_layers > 0) metadata["speech.decoder_layers"] = std::to_string(decoder_layers);
  if (chunk > 0) metadata["speech.chunk"] = std::to_string(chunk);
  if (prune > 0) metadata["speech.prune"] = std::to_string(prune);
  if (normalize != "none") metadata["speech.normalize"] = normalize;
  if (!subword_model.empty()) metadata["speech.subwords"] = to_hex(subword_model);
  return metadata;
}

Settings Settings::from_metadata(const std::map<std::string, std::string>& metadata, const std::string& file) {
  const auto entry = [&](const std::string& key) {
    if (!metadata.contains(key))
      throw std::runtime_error(file + " was not written by `speech train`: its metadata lacks " + key);
    return metadata.at(key);
  };
  const auto one_of = [&](const std::string& key, const std::vector<std::string>& known) {
    if (std::ranges::count(known, entry(key)) == 0)
      throw std::runtime_error(file + " has the unknown " + key + " '" + entry(key) + "'");
    return entry(key);
  };
  const auto number = [&](const std::string& key, int low, int high) {
    const std::string digits = entry(key);
    int value = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    if (end != digits.data() + digits.size() || value < low || value > high)
      throw std::runtime_error(file + " has the impossible " + key + " '" + digits + "'");
    return value;
  };
  std::vector<std::string> entries;
  std::istringstream lines(entry("speech.vocabulary"));
  for (std::string unit; std::getline(lines, unit);) entries.push_back(unit);
  if (entries.empty()) throw std::runtime_error(file + " has an empty speech.vocabulary");
  if (std::ranges::count(entries, "") > 0) throw std::runtime_error(file + " has an empty entry in speech.vocabulary");
  std::vector<int> classes;
  if (metadata.contains("speech.classes")) {
    std::istringstream numbers(entry("speech.classes"));
    for (int one = 0; numbers >> one;) classes.push_back(one);
    if (classes.size() != entries.size() + 1)
      throw std::runtime_error(file + " has speech.classes that do not fit its speech.vocabulary");
  }
  Settings settings{.classes = classes, .pretraining = {.weights = file}};
  settings.model = entry("speech.model") == "wav2vec2" ? "wav2vec2" : one_of("speech.model", model_kinds);
  settings.sample_rate = number("speech.sample_rate", min_sample_rate, max_sample_rate);
  settings.hidden = number("speech.hidden", 1, max_hidden);
  settings.layers = number("speech.layers", 1, max_layers);
  if (metadata.contains("speech.decoder_layers"))
    settings.decoder_layers = number("speech.decoder_layers", 1, max_layers);
  if (metadata.contains("speech.chunk")) settings.chunk = number("speech.chunk", conformer_step, max_chunk);
  if (metadata.contains("speech.prune")) settings.prune = number("speech.prune", 2, max_prune);
  if (metadata.contains("speech.normalize")) settings.normalize = entry("speech.normalize");
  settings.vocabulary = rt::Vocabulary(units_named(one_of("speech.units", unit_kinds)), entries);
  if (settings.vocabulary.units() != rt::Units::subwords) return settings;

  settings.subword_model = from_hex(entry("speech.subwords"));
  try {
    settings.vocabulary = rt::Subwords(settings.subword_model).vocabulary();
  } catch (const rt::Error& error) {
    throw std::runtime_error(file + " has a damaged speech.subwords: " + error.what());
  }
  if (settings.vocabulary.entries() != entries)
    throw std::runtime_error(file + " has speech.subwords that do not fit its speech.vocabulary");
  return settings;
}

}  // namespace speech
