// Where the text of each of `transcribe`'s files goes: to standard output, or into a folder.
#pragma once

#include <fstream>
#include <iostream>
#include <ragtag/models/transcriber.hpp>
#include <set>

struct OutputOptions {
  std::string format = "txt", folder;
  bool words = false, overwrite = false, live = false;
};

class Outputs {
 public:
  bool failed = false;

  /// Throws before any work is done if a result would replace a file, or another result.
  Outputs(const std::vector<std::string>& files, OutputOptions options) : files_(files), options_(std::move(options)) {
    if (options_.words && options_.format == "txt")
      throw ragtag::Error("--words needs a --format with times, such as json");
    if (options_.folder.empty()) {
      if (files.size() > 1 && (options_.format == "srt" || options_.format == "vtt"))
        throw ragtag::Error("subtitles for several files need --output-dir");
      return;
    }
    std::set<std::filesystem::path> taken;
    for (std::size_t i = 0; i < files.size(); ++i) {
      const std::string path = path_of(i).string();
      if (!taken.insert(path).second) throw ragtag::Error("two of the files would both give " + path);
      if (std::filesystem::exists(path) && !options_.overwrite)
        throw ragtag::Error(path + " exists; --overwrite replaces it");
    }
    std::filesystem::create_directories(options_.folder);
  }

  /// What has been written of it stays, but in a folder it keeps the ending ".part".
  void note_unreadable(std::size_t recording, const char* problem) {
    std::fprintf(stderr, "transcribe: %s\n", problem);
    unreadable_.insert(recording);
    failed = true;
  }

  void add(const ragtag::models::TranscriptPart& part) {
    const std::filesystem::path unfinished = path_of(part.recording) += ".part";
    const bool is_whole = !unreadable_.contains(part.recording);
    if (!writer_ && !is_whole && !options_.folder.empty()) return;
    if (!writer_ && !options_.folder.empty()) file_.open(unfinished, std::ios::binary);
    std::ostream& out = options_.folder.empty() ? std::cout : file_;
    if (!writer_) writer_.emplace(out, format(), options_.words);
    writer_->add(part);
    if (part.truncated) {
      std::fprintf(stderr,
                   "transcribe: %s: the model reached its limit of tokens even in a short piece, so words may be "
                   "repeated or missing\n",
                   files_[part.recording].c_str());
      failed = true;
    }
    const bool has_lines = options_.live && options_.format == "txt" && options_.folder.empty();  // one for each part
    if (!part.is_last && !has_lines) return;
    if (!part.is_last || !has_lines) writer_->finish();
    writer_.reset();
    if (file_.is_open()) file_.close();
    if (!out)
      throw ragtag::FileError("cannot write to " + (options_.folder.empty() ? "standard output" : unfinished.string()));
    if (!options_.folder.empty() && is_whole) std::filesystem::rename(unfinished, path_of(part.recording));
  }

 private:
  ragtag::models::TranscriptFormat format() const {
    using enum ragtag::models::TranscriptFormat;
    return options_.format == "txt" ? txt : options_.format == "srt" ? srt : options_.format == "vtt" ? vtt : json;
  }

  std::filesystem::path path_of(std::size_t recording) const {
    return options_.folder / std::filesystem::path(files_[recording]).stem() += "." + options_.format;
  }

  std::vector<std::string> files_;
  OutputOptions options_;
  std::set<std::size_t> unreadable_;
  std::ofstream file_;
  std::optional<ragtag::models::TranscriptWriter> writer_;
};
