// A search on a device finds what it does on the CPU, and copies only the scores that it may choose.
#ifndef TEST_ELEMENTS
#define TEST_ELEMENTS rt::Omp<float>
#endif
#include <ragtag/generate.hpp>

#include "support.hpp"

namespace {

struct Tokens : rt::Dim<1000> {};

using NoState = std::tuple<>;

/// A whole search must copy less than one row of scores.
template <class E>
constexpr std::int64_t row_bytes = Tokens::extent * std::int64_t{sizeof(rt::detail::Scalar<E>)};

template <class E>
std::int64_t downloaded_bytes() {
  return rt::detail::Space<E>::counters().downloaded_bytes;
}

/// The model knows only the last token.
template <class E>
auto generate(const Tensor<float, Tokens, Wide>& table, const rt::GenerateOptions& options) {
  const auto embedding = rt::to<E>(table);
  const auto step = [&](const Tensor<rt::Index<Tokens>, Batch, Words>& tokens, NoState&) {
    return rt::dot<Wide>(rt::sum<Words>(rt::gather(embedding, tokens)), embedding);
  };
  return rt::generate(transcripts<Tokens>({{7}, {3, 999, 3}}), NoState{}, step, options);
}

void check_same_findings(const auto& found, const auto& expected) {
  CHECK(values_of(found.labels) == values_of(expected.labels));
  check_close(found.scores, values_of(expected.scores), 1e-3);
}

}  // namespace

TEST_CASE_TEMPLATE("generation applies its penalties on the device", E, TEST_ELEMENTS) {
  rt::Rng rng{seed};
  const auto table = rt::randn<float, Tokens, Wide>(rng);
  rt::GenerateOptions options{.stop = {5},
                              .max_tokens = 4,
                              .biases = {{{7, 20}, 9.0}, {{21}, 2.0}},
                              .repetition_penalty = 3,
                              .no_repeat_ngram = 2,
                              .forced_last = {11},
                              .stop_boost = rt::StopBoost{1, 1.5},
                              .suppress = {999}};
  for (const auto& [beam, top_k] : {std::pair{1, 0}, {3, 0}, {1, 6}}) {
    options.beam = beam;
    options.top_k = top_k;
    options.sample = top_k > 0;
    const std::int64_t before = downloaded_bytes<E>();
    check_same_findings(generate<E>(table, options), generate<float>(table, options));
    CHECK(downloaded_bytes<E>() - before < row_bytes<E>);
  }

  // All tokens tie, so top-k keeps them all.
  const rt::GenerateOptions drawn{.max_tokens = 3, .sample = true, .top_k = 2};
  check_same_findings(generate<E>(table * 0, drawn), generate<float>(table * 0, drawn));
}

TEST_CASE_TEMPLATE("CTC's beam search copies only the labels that are among some frame's best", E, TEST_ELEMENTS) {
  rt::Rng rng{seed};
  const auto logits = 4 * rt::randn<float, Batch, Time, Tokens>(rng, rt::Lengths<Time>{9, 0, 4});
  const auto on_device = rt::to<E>(logits);
  const rt::CtcBeamOptions options{.beam = 3, .n_best = 3, .blank = 2};
  const std::int64_t before = downloaded_bytes<E>();
  check_same_findings(rt::ctc_beam_search<Words>(on_device, options), rt::ctc_beam_search<Words>(logits, options));
  CHECK(downloaded_bytes<E>() - before < row_bytes<E>);
}
