#include "blstm.hpp"

std::unique_ptr<speech::Recognizer> speech::make_blstm(const Settings& settings, rt::Seed seed) {
  return make_recognizer<Blstm, float>(settings, seed);
}
