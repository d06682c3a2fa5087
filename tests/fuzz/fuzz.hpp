// A libFuzzer program for several parsers, of which FUZZ_TARGET picks one. Whatever the input, a parser must succeed
// or throw an `rt::Error`; anything else ends the run.
#pragma once

#include <cstdlib>
#include <fstream>
#include <map>
#include <span>
#include <string_view>

#include "dims.hpp"

using Parser = void (*)(std::string_view);

/// Puts a file into the working folder, and returns its name.
inline const char* written(const char* name, std::string_view bytes) {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

inline int fuzz(const std::map<std::string, Parser>& parsers, const std::uint8_t* data, std::size_t size) {
  static const Parser parser = parsers.at(std::getenv("FUZZ_TARGET") != nullptr ? std::getenv("FUZZ_TARGET") : "");
  try {
    parser({reinterpret_cast<const char*>(data), size});
  } catch (const rt::Error&) {
    return 0;
  }
  return 0;
}
