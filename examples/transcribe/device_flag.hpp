// The flag --device, which the programs share. A build with RAGTAG_DEVICE has one device beside the CPU.
#pragma once

#include <CLI/CLI.hpp>
#include <string>

inline CLI::Option* add_device_flag(CLI::App& command, std::string& device) {
  const auto check = [](const std::string& name) -> std::string {
#ifdef RAGTAG_DEVICE_NAME
    if (name == RAGTAG_DEVICE_NAME) return "";
#endif
    if (name == "cuda") return "this build has no CUDA; with nvcc installed, ./run makes one";
    return name == "cpu" ? "" : "it must be cpu or cuda, but is '" + name + "'";
  };
  return command.add_option("--device", device, "cpu, or cuda for the GPU")->check(check);
}
