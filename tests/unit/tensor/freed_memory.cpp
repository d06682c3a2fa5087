#include "support.hpp"

TEST_CASE("one large batch leaves no more than the limit behind, and a training loop keeps what it reuses") {
  constexpr std::int64_t limit = 1 << 16;
  constexpr std::int64_t large = 1 << 22;
  const auto layer = rt::make(rt::Linear<Eight, Eight>{} | rt::tanh, seed);
  const auto run = [&](std::int64_t bytes) {
    return rt::sum(layer(rt::ones<float, Batch, Eight>(rt::Size<Batch>{bytes / 32})));
  };
  const auto train = [&](std::int64_t bytes) {
    rt::Tape tape;
    tape.gradients(run(bytes));
  };
  rt::release_freed_memory();
  run(large);
  CHECK(rt::freed_memory() >= large);
  rt::keep_freed_memory(limit);
  CHECK(rt::freed_memory() <= limit);
  run(large);
  CHECK(rt::freed_memory() <= limit);

  for (const std::int64_t bytes : {limit / 16, large, limit / 16}) train(bytes);
  CHECK(rt::freed_memory() <= limit);
  train(large);
  CHECK(rt::freed_memory() >= 2 * large);
  rt::release_freed_memory();
  CHECK(rt::freed_memory() == 0);
  CHECK_FAILS(rt::Error, "bytes must not be negative", rt::keep_freed_memory(-1));
  rt::keep_freed_memory(256 << 20);
}
