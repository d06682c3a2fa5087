#include "settings.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>
#include <stdexcept>

#include "text.hpp"

namespace speech {

std::vector<std::string> Settings::split(const std::string& transcript) const {
  return units == "words" ? split_words(transcript) : split_characters(transcript);
}

std::vector<int> Settings::encode(const std::string& transcript) const {
  std::vector<int> labels;
  for (const std::string& unit : split(transcript))
    labels.push_back(static_cast<int>(std::ranges::lower_bound(vocabulary, unit) - vocabulary.begin()));
  return labels;
}

std::string Settings::decode(const std::vector<int>& labels) const {
  std::string text;
  for (const int label : labels)
    text.append(vocabulary.at(static_cast<std::size_t>(label))).append(units == "words" ? " " : "");
  return join(split_words(text), " ");
}

std::map<std::string, std::string> Settings::to_metadata() const {
  return {{"speech.model", model},
          {"speech.sample_rate", std::to_string(sample_rate)},
          {"speech.hidden", std::to_string(hidden)},
          {"speech.layers", std::to_string(layers)},
          {"speech.units", units},
          {"speech.vocabulary", join(vocabulary, "\n")}};
}

Settings Settings::from_metadata(const std::map<std::string, std::string>& metadata, const std::string& file) {
  const auto entry = [&](const std::string& key) {
    if (!metadata.contains(key))
      throw std::runtime_error(file + " was not written by `speech train`: its metadata lacks " + key);
    return metadata.at(key);
  };
  const auto number = [&](const std::string& key, int low, int high) {
    const std::string digits = entry(key);
    int value = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    if (end != digits.data() + digits.size() || value < low || value > high)
      throw std::runtime_error(file + " has the impossible " + key + " '" + digits + "'");
    return value;
  };
  Settings settings{entry("speech.model"),
                    number("speech.sample_rate", min_sample_rate, max_sample_rate),
                    number("speech.hidden", 1, max_hidden),
                    number("speech.layers", 1, max_layers),
                    entry("speech.units"),
                    {}};
  if (settings.units != "words" && settings.units != "characters")
    throw std::runtime_error(file + " has the unknown speech.units '" + settings.units + "'");
  if (settings.model != "blstm" && settings.model != "conformer")
    throw std::runtime_error(file + " has the unknown speech.model '" + settings.model + "'");
  std::istringstream lines(entry("speech.vocabulary"));
  for (std::string unit; std::getline(lines, unit);) settings.vocabulary.push_back(unit);
  return settings;
}

}  // namespace speech
