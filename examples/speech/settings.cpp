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
  rt::Metadata metadata = Design::to_metadata();
  for (const int number : classes) metadata["speech.classes"] += std::to_string(number) + " ";
  // A run resumes only if its checkpoint has every key, and earlier releases wrote neither of these.
  if (normalize != "none") metadata["speech.normalize"] = normalize;
  if (!subword_model.empty()) metadata["speech.subwords"] = to_hex(subword_model);
  return metadata;
}

Settings Settings::from_metadata(const std::map<std::string, std::string>& metadata, const std::string& file) {
  std::vector<std::string> kinds = model_kinds;
  kinds.emplace_back("wav2vec2");
  Settings settings(Design::from_metadata(metadata, file, kinds), file);
  const std::vector<std::string> entries = settings.vocabulary.entries();
  if (metadata.contains("speech.classes")) {
    std::istringstream numbers(metadata.at("speech.classes"));
    for (int one = 0; numbers >> one;) settings.classes.push_back(one);
    if (settings.classes.size() != entries.size() + 1)
      throw std::runtime_error(file + " has speech.classes that do not fit its speech.vocabulary");
  }
  if (metadata.contains("speech.normalize")) settings.normalize = metadata.at("speech.normalize");
  if (settings.vocabulary.units() != rt::Units::subwords) return settings;

  if (metadata.contains("speech.subwords")) settings.subword_model = from_hex(metadata.at("speech.subwords"));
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
