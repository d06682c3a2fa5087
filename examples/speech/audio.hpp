// Reads recordings in any format that libsndfile knows.
#pragma once

#include <filesystem>
#include <vector>

namespace speech {

/// The mean of the file's channels, resampled to `sample_rate`. Throws if the file is missing or broken.
std::vector<float> read_audio(const std::filesystem::path& path, int sample_rate);

}  // namespace speech
