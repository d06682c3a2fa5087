// core/os.hpp for Windows. <windows.h> would bring thousands of macros, so the few calls beyond the C runtime are
// declared here, just as it declares them.
#pragma once

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <process.h>
#include <share.h>
#include <sys/stat.h>

#include <chrono>
#include <system_error>
#include <thread>

#include "ragtag/core/os/common.hpp"

struct _SECURITY_ATTRIBUTES;
struct HINSTANCE__;

extern "C" {
__declspec(dllimport) unsigned long __stdcall GetLastError();
__declspec(dllimport) int __stdcall CloseHandle(void*);
__declspec(dllimport) int __stdcall MultiByteToWideChar(unsigned, unsigned long, const char*, int, wchar_t*, int);
__declspec(dllimport) int __stdcall WideCharToMultiByte(unsigned, unsigned long, const wchar_t*, int, char*, int,
                                                        const char*, int*);
__declspec(dllimport) void* __stdcall CreateFileMappingW(void*, _SECURITY_ATTRIBUTES*, unsigned long, unsigned long,
                                                         unsigned long, const wchar_t*);
__declspec(dllimport) void* __stdcall MapViewOfFile(void*, unsigned long, unsigned long, unsigned long,
                                                    unsigned long long);
__declspec(dllimport) int __stdcall UnmapViewOfFile(const void*);
__declspec(dllimport) unsigned long __stdcall GetFileAttributesW(const wchar_t*);
__declspec(dllimport) unsigned long __stdcall GetFinalPathNameByHandleW(void*, wchar_t*, unsigned long, unsigned long);
__declspec(dllimport) int __stdcall MoveFileExW(const wchar_t*, const wchar_t*, unsigned long);
__declspec(dllimport) int __stdcall GetModuleHandleExW(unsigned long, const wchar_t*, HINSTANCE__**);
__declspec(dllimport) int __stdcall FreeLibrary(HINSTANCE__*);
}

namespace RAGTAG_NAMESPACE::detail::os {

inline constexpr const char* separators = "/\\";
inline constexpr unsigned utf8_code_page = 65001;

inline std::wstring widened(const std::string& utf8) {
  std::wstring wide(utf8.size(), L'\0');
  const auto size = static_cast<int>(utf8.size());
  wide.resize(static_cast<std::size_t>(MultiByteToWideChar(utf8_code_page, 0, utf8.data(), size, wide.data(), size)));
  return wide;
}

inline std::string narrowed(std::wstring_view wide) {
  std::string utf8(3 * wide.size(), '\0');
  const auto size = static_cast<int>(wide.size());
  utf8.resize(static_cast<std::size_t>(
      WideCharToMultiByte(utf8_code_page, 0, wide.data(), size, utf8.data(), 3 * size, nullptr, nullptr)));
  return utf8;
}

/// Moves the cause of a failure to errno.
inline bool succeeded(bool outcome) {
  if (!outcome) errno = std::system_category().default_error_condition(static_cast<int>(GetLastError())).value();
  return outcome;
}

inline void* handle_of(int file) { return reinterpret_cast<void*>(_get_osfhandle(file)); }

inline Int usable_cpus() { return larger(1, std::thread::hardware_concurrency()); }
inline int process_id() { return _getpid(); }
inline bool errors_go_to_terminal() { return _isatty(2) != 0; }

inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline std::tm local_time(std::time_t time) {
  std::tm parts{};
  localtime_s(&parts, &time);
  return parts;
}

// Large pages need a privilege, and the heap gives large blocks back as they are freed.
inline void prefer_huge_pages(void*, std::size_t) {}
inline void discard_pages(const void*, std::size_t) {}

inline FileStatus status_from(const struct _stat64& found) {
  const int kind = found.st_mode & _S_IFMT;
  return {.exists = true, .is_folder = kind == _S_IFDIR, .is_regular = kind == _S_IFREG, .size = found.st_size};
}
inline FileStatus status_of(const std::string& path) {
  struct _stat64 found{};
  return _wstat64(widened(path).c_str(), &found) == 0 ? status_from(found) : FileStatus{};
}
inline FileStatus status_of(int file) {
  struct _stat64 found{};
  return _fstat64(file, &found) == 0 ? status_from(found) : FileStatus{};
}

inline int open_shared(const std::string& path, int flags, int sharing) {
  int file = -1;
  _wsopen_s(&file, widened(path).c_str(), flags | _O_BINARY | _O_NOINHERIT, sharing, _S_IREAD | _S_IWRITE);
  return file;
}

inline int open_file(const std::string& path, OpenMode mode) {
  constexpr int flags[] = {_O_RDONLY, _O_RDONLY, _O_WRONLY | _O_CREAT | _O_TRUNC, _O_WRONLY | _O_CREAT | _O_APPEND};
  const int file = open_shared(path, flags[static_cast<int>(mode)], _SH_DENYNO);
  if (file < 0 && errno == EACCES) errno = status_of(path).is_folder ? EISDIR : EACCES;
  return file;
}
inline void close_file(int file) { _close(file); }

/// A new file inherits its folder's.
inline void copy_permissions(const std::string&, int) {}

inline unsigned count_for_one_call(std::size_t bytes) {
  return static_cast<unsigned>(smaller(static_cast<Int>(bytes), 1 << 30));
}
inline Int read_some(int file, void* out, std::size_t bytes) { return _read(file, out, count_for_one_call(bytes)); }
inline Int read_at(int file, Int position, void* out, std::size_t bytes) {
  return _lseeki64(file, position, SEEK_SET) < 0 ? -1 : read_some(file, out, bytes);
}
inline Int write_some(int file, const void* data, std::size_t bytes) {
  return _write(file, data, count_for_one_call(bytes));
}
inline bool sync_file(int file) { return _commit(file) == 0; }

inline const void* map_file(int file, std::size_t bytes) {
  constexpr unsigned long page_readonly = 2;
  constexpr unsigned long file_map_read = 4;
  void* const mapping = CreateFileMappingW(handle_of(file), nullptr, page_readonly, 0, 0, nullptr);
  if (!succeeded(mapping != nullptr)) return nullptr;
  const void* const data = MapViewOfFile(mapping, file_map_read, 0, 0, bytes);
  succeeded(data != nullptr);
  CloseHandle(mapping);
  return data;
}
inline void unmap_file(const void* data, std::size_t) { UnmapViewOfFile(data); }

inline std::string resolve_links(const std::string& path) {
  constexpr unsigned long reparse_point = 0x400;
  constexpr unsigned long longest_path = 32768;
  const bool may_be_link = (GetFileAttributesW(widened(path).c_str()) & reparse_point) != 0;
  const int file = may_be_link ? open_file(path, OpenMode::read) : -1;
  if (file < 0) return path;
  std::wstring target(longest_path, L'\0');
  target.resize(GetFinalPathNameByHandleW(handle_of(file), target.data(), longest_path, 0));
  close_file(file);
  return target.empty() ? path : narrowed(target);
}

/// It fails while either file is open or mapped.
inline bool replace_file(const std::string& from, const std::string& to) {
  constexpr unsigned long replace_existing = 1;
  constexpr unsigned long write_through = 8;
  return succeeded(MoveFileExW(widened(from).c_str(), widened(to).c_str(), replace_existing | write_through) != 0);
}
inline bool remove_file(const std::string& path) { return _wunlink(widened(path).c_str()) == 0; }

/// `replace_file` has waited for the disk.
inline void sync_folder(const std::string&) {}

/// The lock is a file that is opened for this process alone, and deleted as it is closed.
inline int lock_folder(const std::string& path) {
  const std::string name = path + "/.lock";
  const int file = open_shared(name, _O_RDWR | _O_CREAT | _O_TEMPORARY, _SH_DENYRW);
  if (file < 0 && errno == EACCES && GetFileAttributesW(widened(name).c_str()) != ~0UL) errno = EWOULDBLOCK;
  return file;
}

template <int signal, void (*handle)(int)>
class SignalHandler {
 public:
  SignalHandler() = default;
  SignalHandler(const SignalHandler&) = delete;
  SignalHandler& operator=(const SignalHandler&) = delete;
  ~SignalHandler() { std::signal(signal, before_); }

 private:
  /// Each signal puts the default back.
  static void handle_and_stay(int) {
    std::signal(signal, handle_and_stay);
    handle(signal);
  }

  void (*before_)(int) = std::signal(signal, handle_and_stay);
};

/// Keeps this DLL loaded. It cannot end its threads as it is unloaded, since they would wait for the loader's lock.
class ModulePin {
 public:
  static constexpr bool is_needed = true;

  void hold() {
    constexpr unsigned long from_address = 4;
    if (module_ == nullptr)
      GetModuleHandleExW(from_address, reinterpret_cast<const wchar_t*>(&utf8_code_page), &module_);
  }
  void let_go() {
    if (module_ != nullptr) FreeLibrary(module_);
    module_ = nullptr;
  }

 private:
  HINSTANCE__* module_ = nullptr;
};

}  // namespace RAGTAG_NAMESPACE::detail::os
#endif
