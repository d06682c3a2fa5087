// The folder of a run, and the signals that ask it to stop.
#pragma once

#include <sys/file.h>

#include <csignal>
#include <filesystem>

#include "ragtag/io/file.hpp"

namespace ragtag::detail {

/// Only one process at a time has it.
class RunFolder {
 public:
  explicit RunFolder(const std::string& path) : path_(path), lock_(open_folder(path)) {
    // Other failures mean a file system without locks.
    if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      fail<FileError>("another run is training in ", path);
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(path_, ignored)) {
      if (AtomicFile::is_leftover(entry.path().filename().string(), ".safetensors"))
        std::filesystem::remove(entry.path(), ignored);
    }
    if (std::filesystem::is_directory(model(), ignored)) fail_on_file("write", model(), EISDIR);
  }

  std::string checkpoint() const { return file("checkpoint"); }
  std::string model() const { return file("model"); }
  std::string best() const { return file("best"); }
  std::string after_epoch(Int epoch) const { return file(text("epoch-", epoch)); }

  bool has(const std::string& name) const { return ::access(name.c_str(), F_OK) == 0; }

  /// A new run must neither resume from the old checkpoint later, nor destroy it.
  void set_checkpoint_aside() const {
    if (has(checkpoint()) && std::rename(checkpoint().c_str(), file("previous-checkpoint").c_str()) != 0)
      fail_on_file("move", checkpoint());
  }

 private:
  std::string file(const std::string& stem) const { return path_ / (stem + ".safetensors"); }

  static int open_folder(const std::string& path) {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    const int folder =
        error || ::access(path.c_str(), W_OK) != 0 ? -1 : ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) fail_on_file("write to the folder", path, error ? error.value() : errno);
    return folder;
  }

  std::filesystem::path path_;
  Descriptor lock_;
};

/// While it lives, SIGINT and SIGTERM only set a flag.
class StopSignals {
 public:
  StopSignals() {
    flag() = false;
    struct sigaction action{};
    action.sa_handler = [](int) { flag() = true; };
    action.sa_flags = SA_RESTART;
    ::sigaction(SIGINT, &action, &interrupt_);
    ::sigaction(SIGTERM, &action, &terminate_);
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() {
    ::sigaction(SIGINT, &interrupt_, nullptr);
    ::sigaction(SIGTERM, &terminate_, nullptr);
  }

  bool raised() const { return flag(); }

 private:
  static std::atomic<bool>& flag() {
    static constinit std::atomic<bool> raised{false};
    return raised;
  }

  struct sigaction interrupt_{}, terminate_{};
};

}  // namespace ragtag::detail
