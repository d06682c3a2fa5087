#include "conformer.hpp"

std::unique_ptr<speech::Recognizer> speech::make_conformer(const Settings& settings, rt::Seed seed) {
  return make_recognizer<Conformer, float>(settings, seed);
}
