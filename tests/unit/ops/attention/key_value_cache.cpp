#include "support.hpp"

TEST_CASE("a cache is a value, and is reordered by rows") {
  const auto attention = rt::make(rt::SelfAttention<C, One, double>{{.causal = true}}, seed);
  rt::Rng rng{seed};
  const auto frame = [&] { return rt::randn<double, Batch, C>(rng, rt::Size<Batch>{2}); };
  auto cache = attention.initial_state();
  for (int i = 0; i < 5; ++i) attention.step(frame(), cache);
  auto copy = cache, other = cache;
  const auto next = frame(), last = frame();
  attention.step(next, cache);
  attention.step(frame(), other);
  attention.step(next, copy);
  CHECK(values_of(attention.step(last, cache)) == values_of(attention.step(last, copy)));
  CHECK(rt::take(cache, std::array{1, 1, 0}).lengths() == std::vector<std::int64_t>{7, 7, 7});

  const Tensor<double, Batch, Keys, One> values{{1, 2, 3, 5}, rt::Lengths<Keys>{3, 1}};
  const auto memory = rt::take(rt::KeyValueCache<double>(0 * values, values), std::array{1, 0, 0});
  check_close(rt::attend(rt::ones<double, Batch, One>(rt::Size<Batch>{3}), memory), {5, 2, 2});
}

TEST_CASE("a cache of the wrong size is reported with the true sizes") {
  const auto keys = rt::ones<double, Batch, Time, B>(times());
  const auto wider = rt::ones<double, Batch, Time, Six>(times());
  rt::KeyValueCache<double> cache(keys, keys);
  CHECK_FAILS(rt::ShapeError, "a key in the cache has size 4, but queries with Six of size 6",
              rt::attend<Six>(wider, cache, rt::over<Time>));
  CHECK_FAILS(rt::ShapeError, "the cache has keys of size 4, but the new ones have size 6", cache.append(wider, wider));
}

TEST_CASE("a decoder with rotary positions, grouped heads and a window gives the whole result, in constant memory") {
  constexpr int length = 400;
  const rt::AttendOptions options{.heads = 4, .causal = true, .key_heads = 2, .window = 3};
  const auto rotated = []<class D>(const Tensor<double, Batch, Time, D>& x, const rt::FirstPositions& offset) {
    return rt::rotate_by_position<D>(x, rt::over<Time>, D::extent / 2, 100, offset);
  };
  rt::Rng rng{seed};
  const auto q = rt::randn<double, Batch, Time, Eight>(rng, rt::Lengths<Time>{length, 7});
  const auto k = rt::randn<double, Batch, Time, B>(rng, rt::Lengths<Time>{length, 7});
  const auto whole = rt::attend<Eight, B>(rotated(q, 0), rotated(k, 0), k, rt::over<Time>, options);

  rt::KeyValueCache<double> cache;
  auto& pool = rt::detail::HostMemory::pool();
  const std::size_t before = pool.lent_bytes();
  for (int first = 0, size = 1; first < length; first += size, size = 1 + first % 3) {
    const auto chunk = [&](const auto& x) { return rt::slice<Time>(x, {.start = first, .end = first + size}); };
    const std::vector<std::int64_t> offsets = cache.lengths();
    cache.append(rotated(chunk(k), offsets), chunk(k));
    check_close(rt::attend<Eight>(rotated(chunk(q), offsets), cache, rt::over<Time>, options), values_of(chunk(whole)));
    cache.keep_last(2);
    cache = rt::take(rt::take(std::move(cache), std::array{1, 0}), std::array{1, 0});
  }
  CHECK(cache.lengths() == std::vector<std::int64_t>{length, 7});
  CHECK(pool.lent_bytes() - before < length * B::extent * sizeof(double) / 4);
  CHECK_FAILS(rt::ShapeError, "3 offsets for 2 sequences", rotated(k, std::vector<std::int64_t>{1, 2, 3}));
}
