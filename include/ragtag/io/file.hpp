// Files: mapped for reading, and replaced in one step when written.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include "ragtag/core/error.hpp"
#include "ragtag/core/os.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// A string in UTF-8 or a std::filesystem::path, without the cost of including <filesystem>.
struct Path {
  std::string name;

  template <class S>
    requires std::is_convertible_v<const S&, std::string_view>
  Path(const S& path) : name(std::string_view(path)) {}

  template <class P>
    requires requires(const P& path) { path.u8string(); }
  Path(const P& path) {
    const auto utf8 = path.u8string();
    name.assign(utf8.begin(), utf8.end());
  }
};

[[noreturn]] inline void fail_on_file(const char* action, const std::string& path, int code = errno) {
  fail<FileError>("cannot ", action, " ", path, ": ", std::generic_category().message(code));
}

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  int get() const { return number_; }
  void close() {
    if (number_ >= 0) os::close_file(std::exchange(number_, -1));
  }

 private:
  int number_;
};

inline void write_all(const Descriptor& file, const void* data, std::size_t size, const std::string& path) {
  for (const auto* rest = static_cast<const char*>(data); size > 0;) {
    const Int written = os::write_some(file.get(), rest, size);
    if (written < 0) fail_on_file("write", path);
    rest += written;
    size -= static_cast<std::size_t>(written);
  }
}

/// A whole file, mapped for reading.
class MappedFile {
 public:
  explicit MappedFile(const Path& path) {
    const Descriptor file(os::open_file(path.name, os::OpenMode::read_at_once));
    if (file.get() < 0) fail_on_file("read", path.name);
    const os::FileStatus status = os::status_of(file.get());
    if (!status.exists) fail_on_file("read", path.name);
    if (status.is_folder) fail_on_file("read", path.name, EISDIR);
    if (!status.is_regular) fail<FileError>("cannot read ", path.name, ": it is not a regular file");
    if (!std::in_range<std::ptrdiff_t>(status.size)) fail_on_file("read", path.name, EFBIG);
    size_ = static_cast<std::size_t>(status.size);
    if (size_ == 0) return;
    data_ = os::map_file(file.get(), size_);
    if (data_ == nullptr) fail_on_file("read", path.name);
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() {
    if (data_ != nullptr) os::unmap_file(data_, size_);
  }

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(data_), size_}; }

  /// Lets the system drop a part's pages from this process. They can still be read.
  void release(std::span<const std::byte> part) const {
    // Parts that follow each other share a page, so this reaches back by the largest that a system has.
    const Int before = smaller(part.data() - bytes().data(), 64 << 10);
    os::discard_pages(part.data() - before, part.size() + static_cast<std::size_t>(before));
  }

 private:
  const void* data_ = nullptr;
  std::size_t size_ = 0;
};

/// Writes beside the target, and takes its place only at `commit`, once all is on disk. A crash or a full
/// disk before that leaves the old file as it was.
class AtomicFile {
 public:
  /// A symbolic link is written through, not replaced.
  explicit AtomicFile(const Path& path)
      : path_(os::resolve_links(path.name)), temporary_(temporary_name(path_)), file_(create()) {}
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() {
    file_.close();
    if (!committed_) os::remove_file(temporary_);
  }

  void write(const void* data, std::size_t size) { write_all(file_, data, size, path_); }

  /// For a library that writes by name.
  const std::string& temporary() const { return temporary_; }

  /// Whether a name is that of a temporary file, which a killed process left, for a target with this extension.
  static bool is_leftover(std::string_view name, std::string_view extension) {
    const std::size_t found = name.rfind(extension);
    return found != std::string_view::npos && name.ends_with(".tmp") &&
           name.find('-', found) != std::string_view::npos &&
           name.find_first_not_of(".-0123456789", found + extension.size()) == name.size() - 3;
  }

  void commit() {
    if (!os::sync_file(file_.get())) fail_on_file("write", path_);
    file_.close();
    if (!os::replace_file(temporary_, path_)) fail_on_file("write", path_);
    committed_ = true;
    os::sync_folder(path_);
  }

 private:
  /// The counter's address tells two copies of the library in one process apart.
  static std::string temporary_name(const std::string& path) {
    static std::atomic<Int> count{0};
    return text(path, ".", os::process_id(), "-", reinterpret_cast<std::uintptr_t>(&count) / 8 % 1'000'003, "-",
                count++, ".tmp");
  }

  int create() const {
    if (const os::FileStatus old = os::status_of(path_); old.exists && !old.is_regular)
      fail<FileError>("cannot write ", path_, ": it exists and is not a regular file");
    const int number = os::open_file(temporary_, os::OpenMode::create);
    if (number < 0) fail_on_file("write", path_);
    os::copy_permissions(path_, number);
    return number;
  }

  std::string path_;
  std::string temporary_;
  Descriptor file_;
  bool committed_ = false;
};

}  // namespace RAGTAG_NAMESPACE::detail
