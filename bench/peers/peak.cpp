// `peers_peak THREADS PRECISION BYTES` prints the machine's peak, for contest.py: bytes a second if BYTES is not 0,
// and else operations a second. It is not part of peers_ours, whose memory is measured, because it links Google
// Benchmark. `peers_peak` alone prints the precisions that the processor has.
#include <algorithm>
#include <iostream>
#include <ragtag/benchmark.hpp>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cout << (ragtag::MixedPrecision::available() ? "float32 bfloat16\n" : "float32\n");
    return 0;
  }
  ragtag::set_threads(std::stoi(argv[1]));
  const ragtag::MixedPrecision mixed{std::string_view(argv[2]) == "bfloat16"};
  const std::int64_t bytes = std::stoll(argv[3]);
  // A new thread may share a core with its parent for a while, and a shared machine has slow moments.
  double peak = 0;
  for (int attempt = 0; attempt < 15; ++attempt)
    peak = std::max(peak, bytes > 0 ? ragtag::measure_peak_bytes(bytes) : ragtag::measure_peak_flops());
  std::cout << peak << '\n';
}
