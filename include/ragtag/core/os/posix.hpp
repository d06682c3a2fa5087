// core/os.hpp for Linux, macOS, Android and Emscripten.
#pragma once

#ifndef _WIN32
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ragtag/core/os/common.hpp"

namespace RAGTAG_NAMESPACE::detail::os {

inline constexpr const char* separators = "/";

/// The CPUs' worth of time that a container's quota grants, as in `docker run --cpus`; 0 if there is no quota.
inline Int cpu_quota(const char* path = "/sys/fs/cgroup/cpu.max") {
  char line[64] = {};
  if (std::FILE* file = std::fopen(path, "re")) {
    if (std::fgets(line, sizeof line, file) == nullptr) line[0] = 0;
    std::fclose(file);
  }
  char* rest = nullptr;
  const Int quota = std::strtoll(line, &rest, 10);
  const Int period = std::strtoll(rest, nullptr, 10);
  return quota > 0 && period > 0 ? ceil_div(quota, period) : 0;
}

inline Int usable_cpus() {
  if (!has_threads) return 1;
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    const Int quota = cpu_quota();
    return quota > 0 ? smaller(CPU_COUNT(&allowed), quota) : CPU_COUNT(&allowed);
  }
#endif
  return larger(1, ::sysconf(_SC_NPROCESSORS_ONLN));
}

inline int process_id() { return ::getpid(); }
inline bool errors_go_to_terminal() { return ::isatty(STDERR_FILENO) != 0; }

/// A signal's handler may call it.
inline double steady_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

inline std::tm local_time(std::time_t time) {
  std::tm parts{};
  ::localtime_r(&time, &parts);
  return parts;
}

inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#if defined(MADV_HUGEPAGE) && !defined(__EMSCRIPTEN__)
  ::madvise(data, bytes, MADV_HUGEPAGE);
#endif
}

/// Takes the pages that lie wholly within a range from this process. A mapped file's can still be read.
inline void discard_pages([[maybe_unused]] const void* data, [[maybe_unused]] std::size_t bytes) {
#ifndef __EMSCRIPTEN__
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t before = (page - reinterpret_cast<std::uintptr_t>(data) % page) % page;
  if (bytes < before + page) return;
  ::madvise(const_cast<char*>(static_cast<const char*>(data)) + before, (bytes - before) / page * page, MADV_DONTNEED);
#endif
}

inline FileStatus status_from(const struct stat& found) {
  return {
      .exists = true, .is_folder = S_ISDIR(found.st_mode), .is_regular = S_ISREG(found.st_mode), .size = found.st_size};
}
inline FileStatus status_of(const std::string& path) {
  struct stat found{};
  return ::stat(path.c_str(), &found) == 0 ? status_from(found) : FileStatus{};
}
inline FileStatus status_of(int file) {
  struct stat found{};
  return ::fstat(file, &found) == 0 ? status_from(found) : FileStatus{};
}

inline int open_file(const std::string& path, OpenMode mode) {
  constexpr int flags[] = {O_RDONLY, O_RDONLY | O_NONBLOCK, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW,
                           O_WRONLY | O_CREAT | O_APPEND};
  return ::open(path.c_str(), flags[static_cast<int>(mode)] | O_CLOEXEC, 0666);
}
inline void close_file(int file) { ::close(file); }

/// Gives a new file the permissions of the one that it will replace, if there is one.
inline void copy_permissions(const std::string& from, int file) {
  if (struct stat old{}; ::stat(from.c_str(), &old) == 0) ::fchmod(file, old.st_mode & 0777U);
}

Int uninterrupted(const auto& call) {
  while (true) {
    if (const Int count = call(); count >= 0 || errno != EINTR) return count;
  }
}
inline Int read_some(int file, void* out, std::size_t bytes) {
  return uninterrupted([&] { return ::read(file, out, bytes); });
}
inline Int read_at(int file, Int position, void* out, std::size_t bytes) {
  return uninterrupted([&] { return ::pread(file, out, bytes, position); });
}
inline Int write_some(int file, const void* data, std::size_t bytes) {
  constexpr std::size_t most = 1U << 30U;  // macOS refuses 2 GB at once
  return uninterrupted([&] { return ::write(file, data, bytes < most ? bytes : most); });
}
inline bool sync_file(int file) { return ::fsync(file) == 0; }

/// The mapping outlives the file's descriptor.
inline const void* map_file(int file, std::size_t bytes) {
  const void* const data = ::mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  return data == MAP_FAILED ? nullptr : data;
}
inline void unmap_file(const void* data, std::size_t bytes) { ::munmap(const_cast<void*>(data), bytes); }

inline std::string resolve_links(std::string path) {
  for (int links = 0; links < 40; ++links) {
    char target[4096];
    const ssize_t length = ::readlink(path.c_str(), target, sizeof target);
    if (length <= 0) break;
    path.resize(target[0] == '/' ? 0 : path.rfind('/') + 1);
    path.append(target, static_cast<std::size_t>(length));
  }
  return path;
}

/// In one step.
inline bool replace_file(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}
inline bool remove_file(const std::string& path) { return ::unlink(path.c_str()) == 0; }

/// Makes the names in the folder of a file durable. Some file systems cannot, which is no failure.
inline void sync_folder(const std::string& path_of_file) {
  const std::size_t slash = path_of_file.rfind('/');
  const int folder = open_file(slash == std::string::npos ? "." : path_of_file.substr(0, slash + 1), OpenMode::read);
  if (folder < 0) return;
  ::fsync(folder);
  ::close(folder);
}

/// A file that holds the lock of a writable folder until it is closed. If another has it, errno is EWOULDBLOCK.
inline int lock_folder(const std::string& path) {
  if (::access(path.c_str(), W_OK) != 0) return -1;
  const int folder = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // Other failures mean a file system without locks.
  if (folder < 0 || ::flock(folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return folder;
  ::close(folder);
  errno = EWOULDBLOCK;
  return -1;
}

/// Handles a signal while it lives.
template <int signal, void (*handle)(int)>
class SignalHandler {
 public:
  SignalHandler() {
    struct sigaction action{};
    action.sa_handler = handle;
    action.sa_flags = SA_RESTART;
    ::sigaction(signal, &action, &before_);
  }
  SignalHandler(const SignalHandler&) = delete;
  SignalHandler& operator=(const SignalHandler&) = delete;
  ~SignalHandler() { ::sigaction(signal, &before_, nullptr); }

 private:
  struct sigaction before_{};
};

/// A library can end its threads as it is unloaded, so nothing need hold it.
struct ModulePin {
  static constexpr bool is_needed = false;

  void hold() {}
  void let_go() {}
};

}  // namespace RAGTAG_NAMESPACE::detail::os
#endif
