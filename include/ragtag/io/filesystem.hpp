// For the headers that can afford <filesystem>.
#pragma once

#include <filesystem>

#include "ragtag/io/file.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// On Windows, the standard library would read a plain string in a legacy code page.
inline std::filesystem::path filesystem_path(const Path& path) {
  return std::u8string(path.name.begin(), path.name.end());
}

}  // namespace RAGTAG_NAMESPACE::detail
