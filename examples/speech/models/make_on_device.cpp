#include <ragtag/device.hpp>

#include "pretrained.hpp"
#include "whisper.hpp"

#ifndef RAGTAG_DEVICE_ELEMENT
#define RAGTAG_DEVICE_ELEMENT ragtag::Omp
#endif

using E = RAGTAG_DEVICE_ELEMENT<float>;

void speech::start_device() { rt::synchronize<E>(); }

std::unique_ptr<speech::Recognizer> speech::make_on_device(const Settings& settings, rt::Seed seed) {
  if (settings.is_whisper()) return std::make_unique<Whisper<E>>(settings);
  if (settings.pretrained()) return make_recognizer<Pretrained, E>(settings, seed);
  return make_recognizer<E>(settings, seed);
}
