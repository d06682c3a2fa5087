// The models are compiled once, for the program, its tests and the benchmarks.
#pragma once

#include <ragtag/models/transcriber.hpp>

std::unique_ptr<ragtag::models::Transcriber> open_transcriber(const ragtag::ModelFolder& folder,
                                                              const ragtag::models::TranscribeOptions& options = {});

/// Only in a build with RAGTAG_DEVICE.
std::unique_ptr<ragtag::models::Transcriber> open_transcriber_on_device(
    const ragtag::ModelFolder& folder, const ragtag::models::TranscribeOptions& options);
