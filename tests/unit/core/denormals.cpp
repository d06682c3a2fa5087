#include <thread>

#include "support.hpp"

namespace {

bool flushes_denormals() {
  const volatile float tiny = 1e-40F;
  return tiny * 2 == 0;
}

}  // namespace

TEST_CASE("every worker flushes denormals, and the caller's mode is restored" * NEEDS_THREADS) {
  const WithThreads with(3);
  std::atomic<int> arrived = 0, flushing = 0;
  rt::detail::parallel_tasks(3, [&](std::int64_t) {
    flushing += flushes_denormals() ? 1 : 0;
    for (++arrived; arrived < 3;) std::this_thread::yield();  // so that each thread gets one task
  });
  CHECK(flushing == 3);
  CHECK_FALSE(flushes_denormals());
}

#ifndef __wasm__  // it has no such mode
TEST_CASE("a product of one row flushes denormals as others do") {
  const Tensor<float, One> tiny{1e-20F};
  CHECK(rt::item(rt::dot<One>(tiny, tiny)) == 0);
}
#endif
