// A manifest lists recordings: on each line an audio path, a tab and the transcript.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace speech {

struct Recording {
  std::filesystem::path audio;
  std::string transcript;
  std::string origin;  // "train.tsv:12: ", to put before a message
};

/// Paths are relative to the manifest. It may be saved by a spreadsheet: with commas or semicolons for tabs,
/// quoted fields, a header row and blank lines. Throws with the line and the cause if it is not clear.
std::vector<Recording> read_manifest(const std::filesystem::path& path);

}  // namespace speech
