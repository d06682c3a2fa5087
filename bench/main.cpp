// The microbenchmarks. Flags go to Google Benchmark, but for `--profile [TRACE.json]`.
#include <ragtag/benchmark.hpp>

#include "common.hpp"

int main(int argc, char** argv) {
  if ((argc == 2 || argc == 3) && std::string_view(argv[1]) == "--profile") {
    std::fputs(profile_of_a_step(argc == 3 ? argv[2] : nullptr).c_str(), stdout);
    return std::ferror(stdout);
  }
  add_kernels();
  add_layers();
  add_moving_average();
  return rt::run_benchmarks(argc, argv);
}
