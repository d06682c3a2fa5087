// The types of the calls in core/os.hpp.
#pragma once

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE::detail::os {

#if defined(__EMSCRIPTEN__) && !defined(__EMSCRIPTEN_PTHREADS__)
inline constexpr bool has_threads = false;
#else
inline constexpr bool has_threads = true;
#endif

enum class OpenMode : std::uint8_t {
  read,
  read_at_once,  // does not wait for a pipe's writer
  create,        // does not follow a link
  append,
};

struct FileStatus {
  bool exists = false;
  bool is_folder = false;
  bool is_regular = false;
  Int size = 0;
};

}  // namespace RAGTAG_NAMESPACE::detail::os
