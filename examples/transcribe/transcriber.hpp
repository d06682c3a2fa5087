// A pretrained model, as the program sees it.
#pragma once

#include <memory>

#include "folder.hpp"

namespace pretrained {

struct Options {
  std::int64_t beam = 1;
  bool int8 = false;
  std::string language{};  // Whisper detects it unless it is given
};

class Transcriber {
 public:
  int sample_rate = 16000;
  std::size_t longest_piece = 30 * 16000;
  std::size_t most_pieces = 16;  // in a batch

  virtual ~Transcriber() = default;
  virtual std::vector<std::string> transcribe(std::span<const Samples> pieces) const = 0;
  /// All logits of one piece, for a comparison. A model with a decoder is given these tokens.
  virtual std::vector<float> logits(Samples piece, const std::vector<int>& tokens) const = 0;
};

std::unique_ptr<Transcriber> open_wav2vec2(const Folder& folder, const Options& options);
std::unique_ptr<Transcriber> open_whisper(const Folder& folder, const Options& options);

inline std::unique_ptr<Transcriber> open_model(const Folder& folder, const Options& options) {
  const Config config = folder.config("config.json");
  const auto type = config.get<std::string>("model_type");
  if (type != "wav2vec2" && type != "whisper")
    config.reject("describes an unsupported architecture, '" + type + "'; wav2vec2 and whisper work");
  return (type == "whisper" ? open_whisper : open_wav2vec2)(folder, options);
}

/// Cuts a recording that is too long at the quietest fifth of a second in the last third of each piece.
inline std::vector<Samples> pieces_of(Samples rest, const Transcriber& model) {
  const std::size_t longest = model.longest_piece,
                    span = std::max<std::size_t>(
                        2, std::min(static_cast<std::size_t>(model.sample_rate) / 5, longest / 6));
  std::vector<Samples> pieces;
  while (rest.size() > longest) {
    std::pair quietest{HUGE_VAL, longest};
    for (std::size_t end = longest; end > longest * 2 / 3; end -= span / 2) {
      double energy = 0;
      for (const double sample : rest.subspan(end - span, span)) energy += sample * sample;
      if (energy < quietest.first) quietest = {energy, end - span / 2};
    }
    pieces.push_back(rest.first(quietest.second));
    rest = rest.subspan(quietest.second);
  }
  if (!rest.empty()) pieces.push_back(rest);
  return pieces;
}

}  // namespace pretrained
