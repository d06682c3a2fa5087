// The flag --bf16, which `speech`, `transcribe` and `netdict` share.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdio>
#include <ragtag/ragtag.hpp>

inline CLI::Option* add_bf16_flag(CLI::App& command, bool& wanted) {
  const auto set = [&wanted, &command](std::int64_t count) {
    wanted = count > 0;
    const CLI::Option* const device = command.get_option_no_throw("--device");
    const bool is_on_cpu = device == nullptr || device->empty() || device->results().back() == "cpu";
    if (wanted && is_on_cpu && !ragtag::MixedPrecision::available())
      std::fputs("--bf16: this processor has no bfloat16, so products stay in float32\n", stderr);
  };
  return command.add_flag_function("--bf16", set, "Mixed precision: faster products, of operands rounded to bfloat16");
}
