#include "recognizer.hpp"

std::unique_ptr<speech::Recognizer> speech::make_own(const Settings& settings, rt::Seed seed) {
  return make_recognizer<float>(settings, seed);
}
