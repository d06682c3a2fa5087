#include "whisper.hpp"

std::unique_ptr<speech::Recognizer> speech::make_whisper(const Settings& settings) {
  return std::make_unique<Whisper<float>>(settings);
}
