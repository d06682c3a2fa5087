#include <thread>

#include "support.hpp"

namespace {

Tensor<double, A> sample() { return {1, 2, 3}; }

}  // namespace

TEST_CASE("an unused input has a zero gradient, and an unwatched one none") {
  rt::Tape tape;
  const auto used = tape.watch(sample()), unused = tape.watch(sample());
  const auto gradients = tape.gradients(rt::sum(used * rt::detach(used)));
  check_close(gradients[used], {1, 2, 3});
  check_close(gradients[unused], {0, 0, 0});
  CHECK(gradients.contains(used));
  CHECK_FALSE(gradients.contains(unused));
  CHECK_FAILS(rt::Error, "Tape::watch", gradients[sample()]);
}

TEST_CASE("gradients end the tape, whose tensors are constants from then on") {
  rt::Tape first;
  const auto x = first.watch(sample());
  const auto y = x * x;
  first.gradients(rt::sum(y));
  CHECK_FAILS(rt::Error, "this tape has ended", first.gradients(rt::sum(y)));
  check_close(gradient_of([&](const auto& w) { return w * y; }, x), {1, 4, 9});
}

TEST_CASE("a loss from outside the tape is an error, not zeros") {
  const auto loss = rt::sum(sample());
  rt::Tape tape;
  CHECK_FAILS(rt::Error, "compute it after the tape has begun", tape.gradients(loss));
}

TEST_CASE("tapes nest, and may end in any order") {
  auto outer = std::make_unique<rt::Tape>();
  const auto x = outer->watch(sample());
  check_close(gradient_of([&](const auto& w) { return w * x; }, sample()), {1, 2, 3});
  check_close(outer->gradients(rt::sum(x * x))[x], {2, 4, 6});
  rt::Tape inner;
  outer.reset();
  const auto y = inner.watch(sample());
  check_close(inner.gradients(rt::sum(y))[y], {1, 1, 1});
}

TEST_CASE("a recorded tensor cannot be edited or used on another thread while its tape lives" * NEEDS_THREADS) {
  rt::Tape tape;
  auto x = tape.watch(sample());
  CHECK_FAILS(rt::Error, "on a live tape", x.edit());
  const auto on_other_thread = [&] {
    std::string message;
    std::thread([&] { message = message_of([&] { return x + x; }); }).join();
    return message;
  };
  CHECK(contains(on_other_thread(), "its tape lives on another"));
  tape.gradients(rt::sum(x));
  CHECK(on_other_thread() == "nothing was thrown");
}

TEST_CASE("a long tape needs no deep stack, and is freed by the backward pass") {
  auto& pool = rt::detail::HostMemory::pool();
  rt::Tape tape;
  const auto x = tape.watch(Tensor<double>{1});
  const std::size_t before = pool.lent_bytes();
  auto y = x;
  for (int i = 0; i < 100'000; ++i) y = y * x;
  const auto gradients = tape.gradients(y);
  CHECK(rt::item(gradients[x]) == 100'001);
  CHECK(pool.lent_bytes() <= before + 1024);
}

TEST_CASE("an outer tape records again once an inner one has given its gradients") {
  rt::Tape outer;
  const auto x = outer.watch(sample());
  rt::Tape inner;
  inner.gradients(rt::sum(inner.watch(sample())));
  check_close(outer.gradients(rt::sum(x * x))[x], {2, 4, 6});
}
