// Reads numbers from a checkpoint's metadata, and writes them so that they read back the same.
#pragma once

#include <charconv>

#include "ragtag/core/parse_number.hpp"
#include "ragtag/io/safetensors.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The shortest text that reads back as the same number.
template <class T>
std::string exact_text(T number) {
  char digits[32];
  return {digits, std::to_chars(digits, digits + sizeof digits, number).ptr};
}

inline std::string entry_of(const Metadata& metadata, const std::string& key, std::string_view source) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) fail<FileError>(source, " is not a checkpoint: it lacks ", key);
  return found->second;
}

template <class T>
T number_in(const Metadata& metadata, const std::string& key, std::string_view source) {
  const std::string digits = entry_of(metadata, key, source);
  T number{};
  const auto [end, error] = parse_number(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc{} || end != digits.data() + digits.size() ||
      (std::is_same_v<T, Int> && (number < T{} || number > static_cast<T>(Int{1} << 60))))
    fail<FileError>(source, " has the impossible ", key, " '", digits, "'");
  return number;
}

}  // namespace RAGTAG_NAMESPACE::detail
