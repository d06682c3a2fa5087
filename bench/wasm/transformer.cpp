// The peers' workload transformer-infer on one thread. It prints its instruction set, a checksum and the median
// seconds.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ragtag/ragtag.hpp>

namespace rt = ragtag;

namespace {

struct Time : rt::Ragged {};
struct Width : rt::Dim<256> {};
struct Heads : rt::Dim<4> {};
struct Inner : rt::Dim<1024> {};

}  // namespace

int main() {
  rt::set_threads(1);
  const auto model = rt::make(rt::repeat(6, rt::TransformerEncoderLayer<Width, Heads, Inner>{}), rt::Seed{1});
  std::vector<int> lengths;
  for (int length = 20; length <= 200; length += 12) lengths.push_back(length);
  rt::Rng rng{rt::Seed{1}};
  const auto x = rt::randn<float, rt::Batch, Time, Width>(rng, rt::Lengths<Time>{lengths});

  const double checksum = rt::item(rt::mean(rt::abs(model(x, rt::over<Time>))));
  std::vector<double> seconds(5);
  for (double& own : seconds) {
    const auto start = std::chrono::steady_clock::now();
    model(x, rt::over<Time>);
    own = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  std::printf("%s %.5f %.4f\n", std::string(rt::instruction_set()).c_str(), checksum, seconds[2]);
}
