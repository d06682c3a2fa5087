// The bytes of a local file or a pipe, by their position.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <string>

#include "ragtag/core/error.hpp"
#include "ragtag/core/os.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Of a pipe it remembers the last megabytes, so that a reader may look ahead and go back a little.
class ByteSource {
 public:
  explicit ByteSource(const std::filesystem::path& path) : name_(path.string()) {
    const os::FileStatus status = os::status_of(name_);
    if (!status.exists) reject(errno == ENOENT ? "there is no such file" : std::strerror(errno));
    if (status.is_folder) reject("it is a folder");
    is_file_ = status.is_regular;
    file_size_ = is_file_ ? status.size : 0;
    descriptor_ = os::open_file(name_, os::OpenMode::read);
    if (descriptor_ < 0) reject(std::strerror(errno));
  }
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  ~ByteSource() { os::close_file(descriptor_); }

  bool is_file() const { return is_file_; }
  /// 0 for a pipe.
  Int file_size() const { return file_size_; }

  /// Copies up to `count` bytes and returns their number, which is 0 only at the end.
  Int read_some(Int position, void* out, Int count) {
    if (is_file_) return checked(os::read_at(descriptor_, position, out, static_cast<std::size_t>(count)));
    while (position >= window_end() && slide_window()) {
    }
    if (position < window_start_) reject("its layout needs a file, not a pipe");
    const Int available = std::clamp(window_end() - position, Int{0}, count);
    if (available > 0) std::copy_n(window_.data() + (position - window_start_), available, static_cast<char*>(out));
    return available;
  }

  /// Fewer than `count` only at the end.
  std::string bytes(Int position, Int count) {
    std::string found(static_cast<std::size_t>(count), '\0');
    Int filled = 0;
    while (filled < count) {
      const Int copied = read_some(position + filled, found.data() + filled, count - filled);
      if (copied == 0) break;
      filled += copied;
    }
    found.resize(static_cast<std::size_t>(filled));
    return found;
  }

  bool has_byte(Int position) { return is_file_ ? position < file_size_ : !bytes(position, 1).empty(); }

  [[noreturn]] void reject(const auto&... cause) const { fail<FileError>("cannot read ", name_, ": ", cause...); }

 private:
  Int checked(Int count) const {
    if (count < 0) reject(std::strerror(errno));
    return count;
  }

  Int window_end() const { return window_start_ + std::ssize(window_); }

  /// Returns whether the pipe had more.
  bool slide_window() {
    constexpr Int remembered = 4 << 20;
    if (std::ssize(window_) > 2 * remembered) {
      window_.erase(0, remembered);
      window_start_ += remembered;
    }
    char block[1 << 14];
    const Int count = checked(os::read_some(descriptor_, block, sizeof block));
    window_.append(block, static_cast<std::size_t>(count));
    return count > 0;
  }

  std::string name_;
  int descriptor_ = -1;
  bool is_file_ = false;
  Int file_size_ = 0;
  std::string window_;
  Int window_start_ = 0;
};

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
