#include <ragtag/speech.hpp>

#include "support.hpp"

namespace {

using Classes = rt::WithBlank<A>;
using Positions = Tensor<rt::Index<Words>, Batch, Time, Keys>;

/// The joiner that only adds, at some positions.
template <class E>
Tensor<E, Batch, Time, Keys, Classes> added_at(const Tensor<E, Batch, Time, Classes>& f,
                                               const Tensor<E, Batch, Words, Classes>& g, const Positions& positions) {
  return rt::gather(g, positions) + f;
}

}  // namespace

TEST_CASE_TEMPLATE("with a band as wide as the lattice, both pruned losses are the transducer's", E, TEST_BACKENDS) {
  rt::Rng rng{seed};
  const auto labels = transcripts<A>({{0, 2, 2, 1}, {}, {1, 0, 1}, {}});
  const auto f = rt::randn<E, Batch, Time, Classes>(rng, rt::Lengths<Time>{6, 2, 1, 0});
  const auto g = rt::randn<E, Batch, Words, Classes>(rng, rt::Lengths<Words>{5, 1, 4, 1});
  const Tensor<E, Batch> weights{{1, -2, 3, 4}, batch};
  const auto whole = [&](const auto& x, const auto& y) {
    return weights * rt::transducer_loss(rt::expand<Words>(x, rt::lengths<Words>(y)) + y, labels);
  };
  const auto simple = [&](const auto& x, const auto& y) {
    return weights * rt::prune_transducer<Keys>(x, y, labels, 2).loss;
  };
  const Positions all = rt::prune_transducer<Keys>(f, g, labels, 9).positions;
  const auto pruned = [&](const auto& x, const auto& y) {
    return weights * rt::pruned_transducer_loss(added_at(x, y, all), labels, all);
  };
  const auto check_against_whole = [&](const auto& loss) {
    check_close(loss(f, g), values_of(whole(f, g)));
    check_close(gradient_of([&](const auto& x) { return loss(x, g); }, f),
                values_of(gradient_of([&](const auto& x) { return whole(x, g); }, f)));
    check_close(gradient_of([&](const auto& y) { return loss(f, y); }, g),
                values_of(gradient_of([&](const auto& y) { return whole(f, y); }, g)));
  };
  check_against_whole(simple);
  check_against_whole(pruned);
}

#ifndef TEST_ON_DEVICE
TEST_CASE("a narrow band sums just the paths within it, and follows the likely ones") {
  rt::Rng rng{seed};
  const std::vector<int> said{0, 2, 1, 1};
  const auto labels = transcripts<A>({said});
  const auto g = rt::randn<double, Batch, Words, Classes>(rng, rt::Lengths<Words>{5});
  const auto f = rt::randn<double, Batch, Time, Classes>(rng, rt::Lengths<Time>{6});
  const Positions band = rt::prune_transducer<Keys>(f, g, labels, 2).positions;
  REQUIRE(band.values().size() == 12);
  const auto log_p = rt::log_softmax<Classes>(added_at(f, g, band));
  const auto paths_from = [&](const auto& self, int t, int u) -> double {
    if (t == 6) return u == 4 ? 1 : 0;
    const int place = u - band.values().data()[2 * t];
    if (place < 0 || place > 1) return 0;
    const double* node = log_p.values().data() + 4 * (2 * t + place);
    return std::exp(node[3]) * self(self, t + 1, u) +
           (u < 4 ? std::exp(node[said.data()[u]]) * self(self, t, u + 1) : 0);
  };
  REQUIRE(paths_from(paths_from, 0, 0) > 0);
  check_close(rt::pruned_transducer_loss(log_p, labels, band), {-std::log(paths_from(paths_from, 0, 0))});

  // Frames 1 and 2 allow one label each, frame 4 the last two, and the others only the blank.
  const Tensor<double, Batch, Time, Classes> sure{
      {0, 0, 0, 30, 30, 0, 0, 30, 0, 0, 30, 30, 0, 0, 0, 30, 0, 30, 0, 30, 0, 0, 0, 30}, rt::Lengths<Time>{6}};
  const auto [loss, followed] = rt::prune_transducer<Keys>(sure, g, labels, 3);
  check_close(rt::pruned_transducer_loss(added_at(sure, g, followed), labels, followed), values_of(loss), 1e-9);

  const auto crowded = rt::prune_transducer<Keys>(rt::slice<Time>(f, {.end = 2}), g, labels, 2).positions;
  CHECK(values_of(crowded) == Values{0, 1, 2, 2, 3, 4});
  CHECK_FAILS(rt::ShapeError, "need one more along",
              rt::prune_transducer<Keys>(f, rt::slice<Words>(g, {.end = 4}), labels));
  CHECK_FAILS(rt::ShapeError, "must follow each other",
              rt::pruned_transducer_loss(log_p, labels, rt::flip<Keys>(band)));
}
#endif
