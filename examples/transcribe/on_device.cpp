#include <ragtag/device.hpp>

#include "transcriber.hpp"

#ifndef RAGTAG_DEVICE_ELEMENT
#define RAGTAG_DEVICE_ELEMENT ragtag::Omp
#endif

std::unique_ptr<ragtag::models::Transcriber> open_transcriber_on_device(
    const ragtag::ModelFolder& folder, const ragtag::models::TranscribeOptions& options) {
  return ragtag::models::load_transcriber<RAGTAG_DEVICE_ELEMENT<float>>(folder, options);
}
