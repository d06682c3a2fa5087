#include "pretrained.hpp"

std::unique_ptr<speech::Recognizer> speech::make_pretrained(const Settings& settings, rt::Seed seed) {
  return make_recognizer<Pretrained, float>(settings, seed);
}
