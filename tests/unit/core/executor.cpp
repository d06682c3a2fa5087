#include <thread>

#include "support.hpp"

namespace {

/// Runs the last task first, each on a new thread if there are threads.
struct Backward : rt::Executor {
  int count_of_threads = 3;
  std::int64_t tasks = 0;

  int threads() const override { return count_of_threads; }
  void run(std::int64_t count, Task task) override {
    for (tasks += count; count-- > 0;) {
      if (rt::detail::os::has_threads) std::thread(task, count).join();
      else task(count);
    }
  }
};

}  // namespace

TEST_CASE("both passes run on a host's executor, with the same bits") {
  const auto layer = rt::make(rt::Linear<Wide, Wide>{} | rt::LayerNorm<Wide>{} | rt::tanh, seed);
  rt::Rng rng{seed};
  const auto x = rt::randn<float, Batch, Wide>(rng, rt::Size<Batch>{5000});
  const WithThreads with(1);
  const Values alone = values_of(gradient_of(layer, x));
  Backward executor;
  {
    const rt::UseExecutor scope{executor};
    CHECK(rt::threads() == 3);
    CHECK((values_of(gradient_of(layer, x)) == alone));
    CHECK_FAILS(rt::Error, "task 5", rt::detail::parallel_tasks(8, [](std::int64_t task) {
                  if (task == 5) throw rt::Error("task 5");
                }));
  }
  CHECK(executor.tasks > 8 + 6);
  CHECK(rt::threads() == 1);
  executor.count_of_threads = 0;
  CHECK_FAILS(rt::Error, "threads must be positive", rt::UseExecutor{executor});
}
