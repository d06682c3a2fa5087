// Kernels whose threads work together: the block's operations, and what is built on them at sizes that fill many
// blocks.
#ifndef TEST_ELEMENTS
#define TEST_ELEMENTS rt::Omp<float>
#endif
#include <thread>

#include "support.hpp"

namespace {

namespace core = rt::detail;
using core::Int;

enum class Mistake : std::uint8_t { none, no_barrier, unwritten_read, barrier_for_some };

/// Each thread hands its number to the next one through shared memory.
template <class E>
struct PassAlong {
  static constexpr int threads = 64;
  struct Shared {
    core::Scalar<E> numbers[threads + 1];
  };

  Mistake mistake;
  core::Out<E> out;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    auto& shared = block.template shared<Shared>();
    shared.numbers[block.thread() + 1] = static_cast<core::Scalar<E>>(block.thread());
    if (block.thread() == 0 && mistake != Mistake::unwritten_read) shared.numbers[0] = -1;
    if (mistake != Mistake::no_barrier && (mistake != Mistake::barrier_for_some || block.thread() > 0)) block.barrier();
    out[block.thread()] = shared.numbers[block.thread()];
  }
};

template <class E>
bool passes_along(Mistake mistake) {
  constexpr int threads = PassAlong<E>::threads;
  core::Memory<E> out(threads);
  core::launch_blocks<E>(1, threads, PassAlong<E>{mistake, out.write()});
  return std::ranges::all_of(core::download<E>(out.storage, threads),
                             [next = -1.0](double number) mutable { return number == next++; });
}

template <class E>
struct Cooperate {
  struct Found {
    int sum;
    core::PrefixSum prefix;
    int swapped;
  };

  core::Out<E, Found> out;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    const int own = block.thread() + static_cast<int>(block.number());
    out[block.number() * block.size() + block.thread()] =
        Found{block.reduce(own, core::Add{}), block.prefix_sum(own), block.swap_in_quad(own, 3)};
  }
};

/// Small integers, whose sums are exact in any order.
Values integers(Int count) {
  rt::Rng rng{seed};
  Values values;
  for (Int i = 0; i < count; ++i) values.push_back(static_cast<double>(rng.below(9) - 4));
  return values;
}

}  // namespace

TEST_CASE_TEMPLATE("a block's threads share memory, reduce, scan and swap", E, TEST_ELEMENTS) {
  CHECK(passes_along<E>(Mistake::none));
  using Found = typename Cooperate<E>::Found;
  for (const int threads : {32, 96, 256}) {
    core::Memory<E, Found> out(2 * threads);
    core::launch_blocks<E>(2, threads, Cooperate<E>{out.write()});
    const auto found = core::download<E, Found>(out.storage, 2 * threads);
    int wrong = 0;
    for (int i = 0; i < 2 * threads; ++i) {
      const int block = i / threads, thread = i % threads;
      const auto sum_before = [&](int end) { return end * (end - 1) / 2 + end * block; };
      const bool is_right = found[i].sum == sum_before(threads) && found[i].prefix.total == sum_before(threads) &&
                            found[i].prefix.before == sum_before(thread) && found[i].swapped == (thread ^ 3) + block;
      wrong += is_right ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

#ifndef __CUDACC__
TEST_CASE("without a GPU, a missing barrier and a read of unwritten shared memory still show") {
  using E = rt::Omp<float>;
  CHECK_FALSE(passes_along<E>(Mistake::no_barrier));
  CHECK_FALSE(passes_along<E>(Mistake::unwritten_read));
  CHECK_FAILS(rt::Error, "a barrier that the others never reach", passes_along<E>(Mistake::barrier_for_some));
}
#endif

TEST_CASE_TEMPLATE("reductions that are split among blocks are exact, and the same each time", E, TEST_ELEMENTS) {
  using Columns = rt::Twin<Any>;
  for (const auto& [lengths, width] : {std::pair{std::vector{70'001, 0, 3}, 1}, {{9'000, 17}, 5}, {{700}, 300}}) {
    const rt::Lengths<Time> frames{lengths};
    const Values values = integers(frames.total() * width);
    Values expected(lengths.size() * static_cast<std::size_t>(width));
    const double* next = values.data();
    for (std::size_t sequence = 0; sequence < lengths.size(); ++sequence) {
      for (int i = 0; i < lengths[sequence] * width; ++i)
        expected[sequence * static_cast<std::size_t>(width) + static_cast<std::size_t>(i % width)] += *next++;
    }
    const Tensor<E, Batch, Time, Columns> x{values, frames, rt::Size<Any>{width}};
    check_close(rt::sum<Time>(x), expected, 0);
    const auto thirds = x / 3;
    CHECK(values_of(rt::sum<Time>(thirds)) == values_of(rt::sum<Time>(thirds)));
  }
}

TEST_CASE_TEMPLATE("top-k on the device equals a stable sort, with ties, zeros of both signs and NaN", E,
                   TEST_ELEMENTS) {
  rt::Rng rng{seed};
  for (const bool has_ties : {false, true}) {
    Values values = integers(3000);
    for (double& value : values)
      value = has_ties ? (rng.below(2) == 0 ? value : -value) : static_cast<float>(rng.normal());
    values[77] = nan_value;
    values[2999] = inf;
    values[5] = -inf;
    const auto order =
        core::sorted_order(3000, [x = values.data()](Int a, Int b) { return std::isnan(x[a]) || x[a] > x[b]; });
    const Tensor<E, Any> x{values, rt::Size<Any>{3000}};
    struct Best : rt::Dim<> {};
    for (const int k : {1, 10, 1500, 3000})
      CHECK((values_of(rt::top_k<Best, Any>(x, k).indices) == Values(order.begin(), order.begin() + k)));
  }
}

TEST_CASE_TEMPLATE("searches that fetch only the best scores find what the CPU's do", E, TEST_ELEMENTS) {
  const auto search = []<class On>(On) {
    constexpr rt::Size<Any> classes{40};
    using Last = Tensor<rt::Index<Any>, Batch>;
    rt::Rng rng{seed};
    const auto table = rt::randn<On, Any, rt::Twin<Any>>(rng, classes);
    const auto step = [&](const Last& last, std::tuple<>&) {
      return rt::rename<rt::Twin<Any>, Any>(rt::gather(table, last));
    };
    const Last start{std::vector{3, 39}, rt::Size<Batch>{2}, classes};
    rt::TransducerSearch transducer(start, std::tuple{}, step, [](const auto& a, const auto& b) { return a + b; },
                                    {3, 3, 2, 7});
    transducer.advance(rt::randn<On, Batch, Time, Any>(rng, rt::Lengths<Time>{4, 2}, classes));
    return std::vector{
        rt::beam_search<Words>(start, std::tuple{}, step,
                               {.end = 0, .max_length = 5, .beam = 3, .n_best = 3, .suppress = {1, 2, 4, 5, 6, 8, 9}}),
        rt::sample<Words>(start, std::tuple{}, step, rng, {.max_length = 5, .samples = 2, .top_k = 4}),
        transducer.template best<Words>()};
  };
  const auto found = search(E{});
  const auto expected = search(core::Scalar<E>{});
  for (std::size_t i = 0; i < found.size(); ++i) {
    CHECK(lists_of(found[i].labels) == lists_of(expected[i].labels));
    check_close(found[i].scores, values_of(expected[i].scores), tolerance<E>);
  }
}

TEST_CASE_TEMPLATE("another thread uses the same device", E, TEST_ELEMENTS) {
  const auto x = rt::ones<E, Any>(rt::Size<Any>{20'000});
  double sum = 0;
  std::thread([&] { sum = rt::item(rt::dot<Any>(x, x) + rt::sum(x)); }).join();
  CHECK(sum == 40'000);
}
