// What <ragtag/benchmark.hpp> runs and reports. No check depends on how long anything takes.
#include <map>
#include <ragtag/benchmark.hpp>

#include "support.hpp"

namespace {

using Counters = std::map<std::string, double>;
using Results = std::map<std::string, Counters>;

class Collector : public benchmark::BenchmarkReporter {
 public:
  Results results;

  bool ReportContext(const Context&) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      Counters& counters = results[run.run_name.function_name + "/" + run.run_name.args];
      for (const auto& [name, counter] : run.counters) counters[name] = counter.value;
    }
  }
};

/// Runs what was added, each for as few iterations as it can.
Results run_added() {
  std::string program = "benchmarks";
  std::string flag = "--benchmark_min_time=0.000000001";
  std::array arguments{program.data(), flag.data()};
  int count = 2;
  benchmark::Initialize(&count, arguments.data());
  Collector collector;
  benchmark::RunSpecifiedBenchmarks(&collector);
  benchmark::ClearRegisteredBenchmarks();
  return collector.results;
}

/// Notes the frames that it has seen before each chunk, and the values of real-time frames.
struct Spy {
  std::vector<int>* seen = nullptr;
  RAGTAG_MODULE(seen);

  struct State {
    int frames = 0;
  };

  Tensor<float, Batch, Time, B> operator()(const Tensor<float, Batch, Time, B>& x, rt::Over<Time>, State& state) const {
    seen->push_back(state.frames);
    state.frames += static_cast<int>(rt::lengths<Time>(x).total());
    return x;
  }

  State initial_state(rt::FrameTag) const { return {}; }
  rt::Frame<float, One> step(const rt::Frame<float, One>& x, State&) const {
    seen->push_back(static_cast<int>(x[0]));
    return x;
  }
};

}  // namespace

TEST_CASE("a sweep runs every combination, and reports the work of each") {
  const auto linear = []<class D>(D) { return rt::Linear<D, D>{}; };
  rt::add_sweep<Time, 4, 8>("linear", linear, {.lengths = {3, 64}, .batch_sizes = {2}, .threads = {1}});
  const Results results = run_added();
  CHECK(results.size() == 8);

  // 128 frames through 8 x 8 weights and a bias.
  const Counters& forward = results.at("linear/forward/width:8/batch:2/length:64/threads:1");
  const double flop = 2 * 128 * 8 * 8;
  const double bytes = 4 * (2 * 128 * 8 + 8 * 8 + 8);
  CHECK(forward.at("FLOP/B") == doctest::Approx(flop / bytes));
  CHECK(1e9 * forward.at("GFLOP/s") / forward.at("frames/s") == doctest::Approx(flop / 128));
  CHECK(forward.at("peak_memory") >= 4 * 128 * 8);
  const Counters& training = results.at("linear/training/width:8/batch:2/length:64/threads:1");
  CHECK(training.at("FLOP/B") == doctest::Approx(3 * flop / (2 * bytes)));
  CHECK(training.at("allocations") > forward.at("allocations"));

  CHECK_FAILS(rt::Error, "a length must be positive", rt::add_sweep<Time, 4>("a", linear, {.lengths = {0}}));
  CHECK_FAILS(rt::Error, "at least one length", rt::add_sweep<Time, 4>("a", linear, {.batch_sizes = {}}));
  CHECK_FAILS(rt::Error, "threads must be from 1", rt::add_sweep<Time, 4>("a", linear, {.threads = {0}}));
}

TEST_CASE("a sweep takes a function, and a width at run time") {
  rt::add_sweep<Time, Any>("relu", rt::relu, {.lengths = {16}, .threads = {1}, .training = false}, rt::Size<Any>{5});
  const Results results = run_added();
  CHECK(results.size() == 1);
  const Counters& counters = results.at("relu/forward/width:5/batch:1/length:16/threads:1");
  CHECK(1e9 * counters.at("GB/s") / counters.at("frames/s") == doctest::Approx(2 * 4 * 5));
  CHECK(counters.at("allocations") == 1);
}

TEST_CASE("compared variants take turns") {
  int last = 0;
  int switches = 0;
  const auto variant = [&](int number) {
    switches += number != last ? 1 : 0;
    last = number;
    return number;
  };
  rt::add_comparison("turns", {{"a", variant, 0}, {"b", variant, 1}}, {.threads = {1}, .training = false});
  const Results results = run_added();
  CHECK(results.size() == 2);
  CHECK(switches >= 2 * 6);
  CHECK(results.at("turns/forward/b/threads:1").at("ratio") > 0);
  CHECK(results.at("turns/forward/b/threads:1").at("ratio_noise") >= 0);

  CHECK_FAILS(rt::Error, "at least two", rt::add_comparison("a", {{"a", variant, 0}}));
  CHECK_FAILS(rt::Error, "'a' has no gradient", rt::add_comparison("a", {{"a", variant, 0}, {"b", variant, 1}}));
  const auto x = rt::ones<float, B>();
  CHECK_FAILS(rt::Error, "two variants are called 'a'",
              rt::add_comparison("a", {{"a", rt::relu, x}, {"a", rt::relu, x}}));
}

TEST_CASE("a streaming benchmark keeps the state through a stream, and runs whole streams") {
  std::vector<int> seen;
  const auto chunk = rt::ones<float, Batch, Time, B>(rt::Lengths<Time>{2, 3});
  rt::add_streaming_benchmark("spy", Spy{&seen}, chunk, rt::over<Time>, {.chunks = 3, .threads = {1}});
  seen.clear();
  const Counters counters = run_added().at("spy/streaming/threads:1");
  REQUIRE(seen.size() >= 6);
  CHECK(seen.size() % 3 == 0);
  for (std::size_t i = 0; i < seen.size(); ++i) CHECK(seen[i] == 5 * static_cast<int>(i % 3));
  CHECK(counters.at("worst_us") >= counters.at("p99_us"));
  CHECK(1e9 * counters.at("GB/s") / counters.at("frames/s") == doctest::Approx(2 * 4 * 4));
}

TEST_CASE("a real-time benchmark steps through its signal") {
  using Signal = std::vector<rt::Frame<float, One>>;
  std::vector<int> seen;
  rt::add_real_time_benchmark("spy", Spy{&seen}, Signal{{0}, {1}});
  const Counters counters = run_added().at("spy/frame/threads:1");
  REQUIRE(seen.size() >= 2);
  for (std::size_t i = 0; i < seen.size(); ++i) CHECK(seen[i] == static_cast<int>(i % 2));
  CHECK(counters.at("worst_us") >= counters.at("p99_us"));
  CHECK_FAILS(rt::Error, "has no frames", rt::add_real_time_benchmark("spy", Spy{&seen}, Signal{}));
}

TEST_CASE("CSV has a column for a counter that only a later row has") {
  const WithThreads one(1);
  const auto x = rt::ones<float, Batch, B>(batch);
  rt::add_benchmarks("relu", rt::relu, x);
  rt::add_forward_benchmark("linear", rt::make(rt::Linear<B, B>{}, seed), x);
  const ScratchFolder folder;
  std::array<std::string, 4> flags{"benchmarks", "--benchmark_min_time=0.000000001", "--benchmark_out_format=csv",
                                   "--benchmark_out=" + (folder / "out.csv").string()};
  std::array arguments{flags[0].data(), flags[1].data(), flags[2].data(), flags[3].data()};
  CHECK(rt::run_benchmarks(4, arguments.data()) == 0);
  CHECK(contains(folder.read("out.csv"), "\"GFLOP/s\""));
  CHECK(contains(folder.read("out.csv"), "\"linear/forward/threads:1/real_time\""));
}
