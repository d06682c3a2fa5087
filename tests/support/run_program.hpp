// Runs one of the example programs in a scratch folder.
#pragma once

#include "support.hpp"

struct Outcome {
  bool succeeded;
  std::string out, errors;
};

/// `before` is shell text, such as a launcher.
inline std::string command_in(const ScratchFolder& folder, const std::string& program, const std::string& arguments,
                              const std::string& before = "") {
  return "cd '" + folder.path().string() + "' && " + before + " '" + program + "' " + arguments + " >stdout 2>stderr";
}

inline Outcome run_program(const ScratchFolder& folder, const std::string& program, const std::string& arguments,
                           const std::string& before = "") {
  return {std::system(command_in(folder, program, arguments, before).c_str()) == 0, folder.read("stdout"),
          folder.read("stderr")};
}
