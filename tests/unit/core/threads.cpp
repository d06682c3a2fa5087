#include <future>

#include "support.hpp"

namespace {

struct Width : rt::Dim<72> {};

/// The weights after two steps of a model that is large enough for every kernel to use threads.
Values train_with(int threads) {
  const WithThreads with(threads);
  auto model = rt::make(rt::BiLstm<Wide, Width>{} | rt::Dropout{} | rt::Gru<Width, Width>{} | rt::LayerNorm<Width>{} |
                            rt::Linear<Width, rt::WithBlank<Any>>{},
                        seed, rt::Size<Any>{90});
  rt::Rng rng{seed};
  const auto audio = rt::randn<float, Batch, Wide, Time>(rng, rt::Lengths<Time>{700, 30, 450, 0, 610});
  const Tensor<rt::Index<Any>, Batch, Words> words{
      {1, 2, 3, 80, 80, 6}, rt::Lengths<Words>{2, 1, 2, 0, 1}, rt::Size<Any>{90}};
  rt::Adam optimizer;
  for (int i = 0; i < 2; ++i) {
    rt::TrainStep step{rng};
    const auto loss = rt::mean(rt::ctc_loss(model(audio, rt::over<Time>), words));
    optimizer.update(model, rt::clip_norm(step.gradients(loss), 1));
  }
  Values all;
  rt::for_each_parameter(model, [&](const std::string&, const auto& parameter) {
    all.insert(all.end(), parameter.values().begin(), parameter.values().end());
  });
  return all;
}

}  // namespace

TEST_CASE("training gives the same bits on any number of threads") {
  const Values alone = train_with(1);
  CHECK((train_with(2) == alone));
  CHECK((train_with(5) == alone));
}

TEST_CASE("threads share a const model, and each may be in a training step of its own" * NEEDS_THREADS) {
  const WithThreads with(3);
  const auto make_model = [] {
    return rt::make(rt::Gru<Wide, Width>{} | rt::SelfAttention<Width, C>{{.dropout = 0.1}}, seed);
  };
  rt::Rng source{seed};
  const auto x = rt::randn<float, Batch, Time, Wide>(source, rt::Lengths<Time>{150, 70});
  const auto results_of = [&](const auto& model) {
    Values results = values_of(model(x, rt::over<Time>));
    rt::Rng rng{seed};
    rt::TrainStep step{rng};
    const auto gradients = step.gradients(rt::sum(model(x, rt::over<Time>)));
    auto own = make_model();
    rt::TrainStep next{rng};
    rt::Adam{}.update(own, next.gradients(rt::sum(own(x, rt::over<Time>))));
    results.insert(results.end(), {rt::item(rt::norm(gradients)), rt::item(rt::l2_penalty(own))});
    return results;
  };
  const Values alone = results_of(make_model());
  const auto shared = make_model();  // not yet called, so the threads race to pack its weights
  std::vector<std::future<Values>> others;
  for (int i = 0; i < 6; ++i) others.push_back(std::async(std::launch::async, [&] { return results_of(shared); }));
  for (auto& other : others) CHECK(other.get() == alone);
}

TEST_CASE("an exception in either pass of a step leaves no trace on the next") {
  const WithThreads with(2);
  const auto layer = rt::make(rt::Linear<Width, Width>{}, seed);
  const auto x = rt::ones<float, Batch, Width>(rt::Size<Batch>{500});
  const auto gradient = [&](int failing_pass) {
    const auto pass = [=](int number) {
      return [=](const Tensor<float, Batch, Width>& y) {
        return number == failing_pass ? throw rt::Error("on purpose") : y;
      };
    };
    rt::Rng rng{seed};
    rt::TrainStep step{rng};
    return values_of(step.gradients(rt::sum(layer(rt::custom_op(pass(1), pass(2), layer(x)))))[layer.weight]);
  };
  const Values before = gradient(0);
  const std::size_t lent = rt::detail::HostMemory::pool().lent_bytes();
  for (const int pass : {1, 2}) {
    CHECK_FAILS(rt::Error, "on purpose", gradient(pass));
    CHECK((!rt::is_training() && rt::detail::HostMemory::pool().lent_bytes() == lent));
    CHECK(gradient(0) == before);
  }
}

TEST_CASE("every task runs once, and an exception reaches the caller") {
  const WithThreads with(3);
  for (int round = 0; round < 200; ++round) {
    rt::detail::List<int> runs(round % 9);
    rt::detail::parallel_tasks(runs.size(), [&](std::int64_t task) { ++runs[task]; });
    CHECK(std::ranges::count(runs, 1) == runs.size());
  }
  CHECK_FAILS(rt::Error, "task 5", rt::detail::parallel_tasks(8, [](std::int64_t task) {
                if (task == 5) throw rt::Error("task 5");
              }));
  CHECK_FAILS(rt::Error, "set_threads: the count must be from 1", rt::set_threads(0));
}

#ifdef TEST_ON_POSIX
TEST_CASE("a forked child can compute and exit") {
  const WithThreads with(2);
  const auto x = rt::ones<float, Any>(rt::Size<Any>{200'000});
  REQUIRE(rt::item(rt::sum(x)) == 200'000);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const bool right = rt::item(rt::sum(x + x)) == 400'000;
    rt::set_threads(1);
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
#endif

#ifdef TEST_ON_POSIX
TEST_CASE("a container's quota limits the threads") {
  const ScratchFolder folder;
  const auto quota = [&](const std::string& line) {
    return rt::detail::os::cpu_quota(folder.write("cpu.max", line).c_str());
  };
  CHECK(quota("150000 100000\n") == 2);
  CHECK(quota("max 100000\n") == 0);
}
#endif
