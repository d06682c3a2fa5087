// What a trained model needs beside its weights. It is stored in the same file, so the two always match.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace speech {

struct Settings {
  std::string model = "blstm";  // or "conformer"
  int sample_rate = 8000;
  int hidden = 128;  // units in each direction, or the Conformer's width
  int layers = 2;
  std::string units = "words";          // or "characters"
  std::vector<std::string> vocabulary;  // sorted

  /// How many frames make one step of the model.
  std::size_t stride() const { return model == "blstm" ? 3 : 4; }

  /// A transcript's words or characters.
  std::vector<std::string> split(const std::string& transcript) const;

  std::vector<int> encode(const std::string& transcript) const;
  std::string decode(const std::vector<int>& labels) const;

  std::map<std::string, std::string> to_metadata() const;
  static Settings from_metadata(const std::map<std::string, std::string>& metadata, const std::string& file);
};

inline constexpr int min_sample_rate = 4000, max_sample_rate = 96000, max_hidden = 4096, max_layers = 32;

}  // namespace speech
