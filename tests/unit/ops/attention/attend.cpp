#include "properties.hpp"
#include "pytorch.hpp"

namespace {

/// What is added to the score of a sequence, head, query and key. Minus infinity hides the key.
using ScoreTerm = std::function<double(std::size_t, std::size_t, std::size_t, std::size_t)>;

/// The definition, in plain loops: four heads of two features, which share two heads of keys and values.
Values by_definition(const Tensor<double, Batch, Time, Eight>& q, const Tensor<double, Batch, Keys, B>& k,
                     const Tensor<double, Batch, Keys, B>& v, double scale, const ScoreTerm& term) {
  Values y;
  for (std::size_t sequence = 0; std::cmp_less(sequence, rt::size<Batch>(q)); ++sequence) {
    const auto queries = q.values(sequence);
    const auto keys = k.values(sequence);
    const auto values = v.values(sequence);
    for (std::size_t i = 0; i < queries.size(); ++i) {
      const std::size_t head = i / 2 % 4;
      double total = 0;
      double weighted = 0;
      for (std::size_t key = 0; key < keys.size() / 4; ++key) {
        const std::size_t first = 4 * key + head / 2 * 2;
        const double product = queries[i / 2 * 2] * keys[first] + queries[i / 2 * 2 + 1] * keys[first + 1];
        const double weight = std::exp(scale * product + term(sequence, head, i / 8, key));
        total += weight;
        weighted += weight * values[first + i % 2];
      }
      y.push_back(total > 0 ? weighted / total : 0);
    }
  }
  return y;
}

}  // namespace

TEST_CASE_TEMPLATE("grouped heads, a scale, a window, a mask and a bias follow the definition", E, TEST_BACKENDS) {
  struct Heads : rt::Dim<4> {};
  rt::Rng rng{seed};
  const rt::Lengths<Time> queries{5, 1, 0, 3};
  const rt::Lengths<Keys> keys{7, 4, 2, 3};
  const auto q = rt::randn<E, Batch, Time, Eight>(rng, queries);
  const auto k = rt::randn<E, Batch, Keys, B>(rng, keys);
  const auto v = rt::randn<E, Batch, Keys, B>(rng, keys);
  const auto mask = rt::rand<E, Batch, Keys, Time>(rng, queries, keys) > 0.4;
  const auto bias = rt::randn<E, Batch, Heads, Keys>(rng, keys);
  const auto attend = [](const auto& query, const auto& key, const auto& value, rt::AttendOptions options,
                         const auto&... terms) {
    options.heads = 4;
    options.key_heads = 2;
    return rt::attend<Eight, B>(query, key, value, rt::over<Time, Keys>, options, terms...);
  };
  const auto expected = [&](double scale, const ScoreTerm& term) {
    return by_definition(rt::to<double>(q), rt::to<double>(k), rt::to<double>(v), scale, term);
  };
  const auto within = [&](int before, int after) -> ScoreTerm {
    return [=](std::size_t sequence, std::size_t, std::size_t query, std::size_t key) {
      const auto distance = static_cast<int>(key) - (static_cast<int>(query) + keys[sequence] - queries[sequence]);
      return distance >= -before && distance <= after ? 0 : -inf;
    };
  };
  check_close(attend(q, k, v, {.window = 2}), expected(std::sqrt(0.5), within(1, 1)));
  check_close(attend(q, k, v, {.causal = true, .window = 3, .scale = 0.3}), expected(0.3, within(2, 0)));

  const auto seen = rt::to<double>(mask);
  const auto added = rt::to<double>(bias);
  const Values with_terms =
      expected(2, [&](std::size_t sequence, std::size_t head, std::size_t query, std::size_t key) {
        if (seen.values(sequence)[key * static_cast<std::size_t>(queries[sequence]) + query] == 0) return -inf;
        return added.values(sequence)[head * static_cast<std::size_t>(keys[sequence]) + key];
      });
  check_close(attend(q, k, v, {.scale = 2}, mask, bias), with_terms);
  const rt::KeyValueCache<E> cache(k, v);
  check_close(rt::attend<Eight>(q, cache, rt::over<Time, Keys>, {.heads = 4, .key_heads = 2, .scale = 2}, bias, mask),
              with_terms);
  CHECK(rt::check_gradient(
      [&](const auto& query, const auto& key, const auto& value, const auto& term) {
        return attend(query, key, value, {.window = 3, .scale = 0.7}, term, mask);
      },
      q, k, v, bias));
}

TEST_CASE_TEMPLATE("rotary positions in the kernel equal rotating first", E, TEST_BACKENDS) {
  struct Queries : rt::Dim<24> {};
  struct Memory : rt::Dim<12> {};
  rt::Rng rng{seed};
  const auto k = rt::randn<E, Batch, Keys, Memory>(rng, rt::Lengths<Keys>{7, 4, 2, 3});
  const auto v = rt::randn<E, Batch, Keys, Memory>(rng, rt::Lengths<Keys>{7, 4, 2, 3});
  const auto q = rt::randn<E, Batch, Time, Queries>(rng, rt::Lengths<Time>{5, 1, 0, 4});
  const rt::Frequencies frequencies(std::vector{1.0, 0.3, 0.02});
  const auto attend = [](const auto& query, const auto& key, const auto& value, std::optional<rt::Rotary> rotary) {
    return rt::attend<Queries, Memory>(query, key, value, rt::over<Time, Keys>,
                                       {.heads = 4, .key_heads = 2, .window = 4, .rotary = std::move(rotary)});
  };
  const auto rotating_first = [&](const rt::FirstPositions& offset) {
    return values_of(attend(rt::rotate_by_position<Queries>(q, rt::over<Time>, 4, frequencies, offset),
                            rt::rotate_by_position<Memory>(k, rt::over<Keys>, 2, frequencies), v, {}));
  };
  const Values at_the_end = rotating_first(std::vector<std::int64_t>{2, 3, 2, -1});
  check_close(attend(q, k, v, rt::Rotary{frequencies}), at_the_end);
  check_close(attend(q, k, v, rt::Rotary{frequencies, 100}), rotating_first(100));
  CHECK(rt::check_gradient([&](const auto&... all) { return attend(all..., rt::Rotary{frequencies, 3}); }, q, k, v));

  rt::KeyValueCache<E> cache;
  cache.append(k, v);
  const auto from_cache = [&](const rt::Rotary& rotary) {
    return rt::attend<Queries>(q, cache, rt::over<Time>, {.heads = 4, .key_heads = 2, .window = 4, .rotary = rotary});
  };
  check_close(from_cache({frequencies}), at_the_end);
  CHECK_FAILS(rt::ShapeError, "there are 1 frequencies for 3 pairs", from_cache({std::vector{1.0}}));
  cache.keep_last(3);
  check_close(from_cache({frequencies, std::vector<std::int64_t>{2, 3, 2, -1}}), values_of(from_cache({frequencies})));
}

TEST_CASE_TEMPLATE("attention agrees with PyTorch", E, TEST_ELEMENTS) {
  const auto queries = input<E, Batch, Time, B>(times());
  const auto memory = input<E, Batch, Keys, B>(keys());
  const auto attending = [](bool is_causal) {
    return [=](const auto& q, const auto& k, const auto& v) {
      return rt::attend<B>(q, k, v, rt::over<Time, Keys>, {.heads = 2, .causal = is_causal});
    };
  };
  agrees("attend", attending(false), queries, memory, memory);
  agrees("attend_causal", attending(true), queries, memory, memory);
}

TEST_CASE_TEMPLATE("a causal query sees all cached keys, and one with none gives zeros", E, TEST_ELEMENTS) {
  const auto mean_of = [](const auto& q, const auto& v) {
    return rt::attend<One>(q, rt::full_like(v, 0), v, rt::over<Time, Keys>, {.causal = true});
  };
  const Tensor<E, Batch, Keys, One> values{{1, 2, 3, 5}, rt::Lengths<Keys>{3, 1}};
  check_close(mean_of(rt::ones<E, Batch, Time, One>(rt::Lengths<Time>{1, 2}), values), {2, 0, 5});

  const auto steps = rt::expand<One>(rt::arange<E, Keys>(rt::Lengths<Keys>{300}));
  check_close(mean_of(rt::ones<E, Batch, Time, One>(rt::Lengths<Time>{300}), steps), values_of(steps / 2));
}

TEST_CASE_TEMPLATE("attention keeps sequences apart, in any order of dims", E, TEST_BACKENDS) {
  HOLDS(for_sequences, rt::attend<B>(x, x, x, rt::over<Time>, {.heads = 2, .causal = true}));
}

#ifndef TEST_ON_DEVICE

TEST_CASE("a bias repeats along the dims that it lacks, and along further dims in front") {
  struct Place : rt::Dim<3> {};
  rt::Rng rng{seed};
  const auto q = rt::randn<double, C, Batch, A, B>(rng, batch);
  const auto k = rt::randn<double, Batch, C, Place, B>(rng, batch);
  const auto attend = [&](const auto& bias) { return rt::attend<B>(q, k, k, rt::over<A, Place>, {}, bias); };
  const auto check_repeats = [&](const auto& bias) {
    check_close(attend(bias), values_of(attend(rt::zeros<double, C, Batch, A, Place>(batch) + bias)));
  };
  check_repeats(rt::randn<double, Place, A>(rng));
  check_repeats(rt::randn<double, Batch, Place>(rng, batch));
  check_repeats(rt::randn<double, Place, Batch, C>(rng, batch));
  const auto bias = rt::randn<double, C, Batch, A, Place>(rng, batch);
  check_close(
      attend(bias),
      values_of(rt::permute<C, Batch, A, B>(rt::dot<Place>(rt::softmax<Place>(rt::dot<B>(q, k) / 2 + bias), k))));
}

TEST_CASE("attention refuses options and terms that do not fit") {
  const auto x = rt::ones<double, Batch, Time, Eight>(times());
  const auto attend = [&](const rt::AttendOptions& options, const auto&... terms) {
    return rt::attend<Eight>(x, x, x, rt::over<Time>, options, terms...);
  };
  CHECK_FAILS(rt::ShapeError, "key_heads (3) must divide heads (4)", attend({.heads = 4, .key_heads = 3}));
  CHECK_FAILS(rt::ShapeError, "Eight has size 8, but queries with Eight of size 8 in 4 heads, and 2 key_heads, need 4",
              attend({.heads = 4, .key_heads = 2}));
  CHECK_FAILS(rt::Error, "the window must be positive", attend({.window = 0}));
  CHECK_FAILS(rt::Error, "the scale must be from", attend({.scale = 0}));
  CHECK_FAILS(rt::ShapeError, "A has size 3 on one side and 2", attend({.heads = 2}, rt::ones<double, A>()));
  CHECK_FAILS(rt::ShapeError, "Time of sequence 3 has length 4",
              attend({}, rt::ones<double, Batch, Time>(rt::Lengths<Time>{3, 0, 1, 4})));
}

TEST_CASE("without a tape, attention's memory grows in step with the length") {
  const WithThreads with(1);  // each thread has its own copy of the values, and they may or may not overlap in time
  const auto peak_for = [](int length) {
    auto& pool = rt::detail::HostMemory::pool();
    const auto x = rt::ones<float, Batch, Time, C>(rt::Lengths<Time>{length});
    pool.release_idle();
    rt::attend<C>(x, x, x, rt::over<Time, Time>);
    return pool.peak_bytes();
  };
  CHECK(peak_for(4096) < 5 * peak_for(1024));
}

#endif
