#include "pytorch.hpp"

namespace {

/// Calls `f(classes, score)` for each path of an automaton through [frames, 3] log scores.
template <class F>
void each_path(const rt::Automaton& automaton, const Values& scores, const F& f, std::int64_t state,
               std::vector<int> path = {}, double score = 0) {
  if (3 * path.size() == scores.size()) {
    for (const auto& end : automaton.finals) {
      if (end.state == state) f(path, score - end.cost);
    }
    return;
  }
  path.push_back(0);
  for (const auto& arc : automaton.arcs) {
    path.back() = static_cast<int>(arc.emission);
    if (arc.from == state)
      each_path(automaton, scores, f, arc.to, path,
                score - arc.cost + scores[3 * (path.size() - 1) + static_cast<std::size_t>(arc.emission)]);
  }
}

Transcripts paths_of(const rt::Automaton& automaton, std::size_t frames) {
  Transcripts paths;
  each_path(automaton, Values(3 * frames), [&](const auto& path, double) { paths.push_back(path); }, automaton.start);
  std::ranges::sort(paths);
  return paths;
}

/// Calls `f(frames, score)` for each path through [frames, labels + 1, 3] log probabilities, whose blank is 2.
template <class F>
void each_transducer_path(const Values& log_p, const std::vector<int>& labels, const F& f, std::size_t t = 0,
                          std::vector<int> frames = {}, double score = 0) {
  const std::size_t u = frames.size(), node = 3 * (t * (labels.size() + 1) + u);
  if (node >= log_p.size()) {
    if (u == labels.size()) f(frames, score);
    return;
  }
  each_transducer_path(log_p, labels, f, t + 1, frames, score + log_p[node + 2]);
  frames.push_back(static_cast<int>(t));
  if (u < labels.size())
    each_transducer_path(log_p, labels, f, t, frames, score + log_p[node + static_cast<std::size_t>(labels[u])]);
}

struct PathTotals {
  double sum = 0, best = -inf;
  std::vector<int> best_path;

  void add(const std::vector<int>& path, double score) {
    sum += std::exp(score);
    if (score > best) std::tie(best, best_path) = std::tie(score, path);
  }
};

template <class E>
using Joint = Tensor<E, Batch, Time, Words, rt::WithBlank<C>>;

}  // namespace

TEST_CASE_TEMPLATE("the transducer loss and forced alignment agree with torchaudio", E, TEST_ELEMENTS) {
  const auto labels = transcripts<B>({{1, 1}, {0}, {3, 2, 0}, {0, 1, 1, 2, 3, 3, 3, 0, 2, 1}});
  using Logits = Tensor<E, Batch, Time, Words, rt::WithBlank<B>>;
  const auto logits = filled_from("transducer.x0", input<E, Batch, Time, Words, rt::WithBlank<B>>(
                                                       rt::Lengths<Time>{4, 2, 1, 7}, rt::Lengths<Words>{3, 2, 4, 11}));
  const auto weights = filled_from("transducer.dy", input<E, Batch>(batch));
  const auto loss = [&](const Logits& x) { return rt::transducer_loss(x, labels); };
  const auto transposed = [&](const Logits& x) {
    return weights * rt::transducer_loss(rt::permute<Batch, Words, Time, rt::WithBlank<B>>(x), labels);
  };
  check_close(loss(logits), pytorch_values("transducer.y"), tolerance<float>);
  check_close(gradient_of(transposed, logits), pytorch_values("transducer.dx0"), tolerance<float>);
  if constexpr (std::is_same_v<E, double>) CHECK(rt::check_gradient(loss, logits));

  const auto frames = filled_from("ctc_align.x", input<E, Batch, Time, rt::WithBlank<B>>(rt::Lengths<Time>{25}));
  CHECK(values_of(rt::ctc_align(frames, rt::take(labels, std::array{3})).labels) == pytorch_values("ctc_align.y"));
  const auto one_frame = rt::slice<Time>(frames, {.end = 1});
  CHECK(values_of(rt::ctc_align(one_frame, transcripts<B>({{0, 1}}), {.zero_infinity = true}).loss) == Values{0});
}

TEST_CASE_TEMPLATE("the transducer equals the sum over all paths, and its alignment the best", E, TEST_ELEMENTS) {
  rt::Rng rng{seed};
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<int> labels(static_cast<std::size_t>(rng.below(11)));
    for (int& label : labels) label = static_cast<int>(rng.below(2));
    const auto logits = rt::randn<double, Batch, Time, Words, rt::WithBlank<C>>(rng, rt::Lengths<Time>{rng.below(5)},
                                                                                rt::Lengths<Words>{labels.size() + 1});
    PathTotals paths;
    each_transducer_path(values_of(rt::log_softmax<rt::WithBlank<C>>(logits)), labels,
                         [&](const auto& path, double score) { paths.add(path, score); });
    check_close(rt::transducer_loss(rt::to<E>(logits), transcripts<C>({labels})), {-std::log(paths.sum)});
    const auto [frames, loss] = rt::transducer_align(rt::to<E>(logits), transcripts<C>({labels}));
    check_close(loss, {-paths.best});
    if (paths.sum > 0) CHECK(lists_of(frames)[0] == paths.best_path);
  }
}

TEST_CASE_TEMPLATE("the transducer stays exact for thousands of frames and for infinite logits", E, TEST_ELEMENTS) {
  const auto one = [](const Joint<E>& x) { return rt::transducer_loss(x, transcripts<C>({{1}})); };
  const double frames = 4000;
  check_close(one(rt::zeros<E, Batch, Time, Words, rt::WithBlank<C>>(rt::Lengths<Time>{4000}, rt::Lengths<Words>{2})),
              {(frames + 1) * std::log(3) - std::log(frames)},
              tolerance<E> + frames * std::numeric_limits<double>::epsilon());
  const Joint<E> certain{{0, inf, 0, -inf, -inf, 0}, rt::Lengths<Time>{1}, rt::Lengths<Words>{2}};
  check_close(one(certain), {0});
  check_close(gradient_of(one, certain), Values(6, 0));
  check_close(one(-certain), {inf});
  check_close(gradient_of(one, -certain), Values(6, 0));
  CHECK_FAILS(rt::ShapeError, "sequence 0 has 2 labels, so the logits need one more along Words, but have 2",
              rt::transducer_loss(certain, transcripts<C>({{1, 1}})));
}

TEST_CASE_TEMPLATE("Baum-Welch equals the sum over all paths of any automaton, and Viterbi the best", E,
                   TEST_ELEMENTS) {
  rt::Rng rng{seed};
  for (int trial = 0; trial < 50; ++trial) {
    const auto state = [&, count = 1 + rng.below(11)] { return 1000 * rng.below(count); };
    rt::Automaton automaton{state(), {}, {{0, rng.normal()}, {2000, rng.normal()}}};
    for (auto arcs = rng.below(25); arcs > 0 && automaton.arcs.size() < 6U + static_cast<std::size_t>(state() / 300);
         --arcs)
      automaton.arcs.push_back({state(), state(), rng.below(3), rng.normal()});
    const auto scores = rt::randn<double, Batch, Time, A>(rng, rt::Lengths<Time>{rng.below(5)});
    PathTotals paths;
    Values shares(scores.values().size());
    const auto add = [&](const std::vector<int>& path, double score) {
      paths.add(path, score);
      for (std::size_t t = 0; t < path.size(); ++t)
        shares[3 * t + static_cast<std::size_t>(path[t])] += std::exp(score);
    };
    each_path(automaton, values_of(scores), add, automaton.start);
    for (double& share : shares) share /= paths.sum > 0 ? paths.sum : 1;

    const std::vector automata{automaton};
    const auto soft = rt::forward_backward<A>(rt::to<E>(scores), automata);
    check_close(soft.loss, {-std::log(paths.sum)});
    check_close(soft.alignment, shares);
    const auto best = rt::viterbi<A>(rt::to<E>(scores), automata);
    check_close(best.loss, {-paths.best});
    if (paths.sum > 0) CHECK(lists_of(best.labels)[0] == paths.best_path);
  }
}

TEST_CASE_TEMPLATE("Baum-Welch on CTC's automata is CTC, for thousands of frames and infinite logits too", E,
                   TEST_ELEMENTS) {
  const Transcripts labels{{1, 1, 2}, {}, {2, 2}, {1}};
  std::vector<rt::Automaton> automata;
  for (const auto& own : labels) automata.push_back(rt::ctc_automaton(own, 0));
  const auto by_automata = [&](const auto& x) { return rt::forward_backward<A>(rt::log_softmax<A>(x), automata).loss; };
  const auto by_ctc = [&](const auto& x) { return rt::ctc_loss(x, transcripts<A>(labels), {.blank = 0}); };
  rt::Rng rng{seed};
  auto drawn = rt::randn<double, Batch, Time, A>(rng, rt::Lengths<Time>{9, 0, 2, 2000});
  drawn.edit()[1] = inf;
  drawn.edit()[6] = -inf;
  const auto logits = rt::to<E>(drawn);
  // A share is the difference of sums of up to 3,000, each of which rounds in 2,000 steps.
  const double rounding = tolerance<E> + 3000 * std::sqrt(2000) * std::numeric_limits<double>::epsilon();
  check_close(by_automata(logits), values_of(by_ctc(logits)), rounding);
  check_close(gradient_of(by_automata, logits), values_of(gradient_of(by_ctc, logits)), rounding);
}

TEST_CASE_TEMPLATE("alignment scales and floors its scores", E, TEST_BACKENDS) {
  const std::vector automata{rt::hmm_automaton(std::array{0}, {.loop = 3})};
  const Tensor<E, Batch, Time, One> p{{0.5, 0}, rt::Lengths<Time>{2}};
  const auto loss = [&](const auto& x) {
    return rt::forward_backward<One>(
               x, automata,
               {.probabilities = true, .emission_scale = 2, .transition_scale = 0.5, .min_probability = 0.1})
        .loss;
  };
  check_close(loss(p), {1.5 - 2 * std::log(0.05)});
  check_close(gradient_of(loss, p), {-4, 0});
  CHECK_FAILS(rt::ShapeError, "sequence 0 emits 1, but One has 1 classes",
              rt::viterbi<One>(p, std::vector{rt::staircase_automaton(2)}));
}

TEST_CASE("the builders' automata have each of their paths once") {
  CHECK(paths_of(rt::ctc_automaton(std::array{1, 1}, 0), 4) ==
        Transcripts{{0, 1, 0, 1}, {1, 0, 0, 1}, {1, 0, 1, 0}, {1, 0, 1, 1}, {1, 1, 0, 1}});
  CHECK(paths_of(rt::hmm_automaton(std::array{2, 1}), 3) == Transcripts{{2, 1, 1}, {2, 2, 1}});
  CHECK(paths_of(rt::hmm_automaton(std::array{0, 1, 2}, {.skip = 1}), 2) == Transcripts{{0, 2}});
  CHECK(paths_of(rt::staircase_automaton(3), 2) == Transcripts{{0, 1}, {0, 2}, {1, 2}});
  CHECK(paths_of(rt::staircase_automaton(3, {.max_skip = 1}), 1) == Transcripts{{1}});
  CHECK(paths_of(rt::staircase_automaton(2, {.max_skip = 0, .loop = true}), 3) == Transcripts{{0, 0, 1}, {0, 1, 1}});
}

TEST_CASE("a lattice's offsets go beyond 32 bits") {
  const rt::detail::Extents sizes(rt::Lengths<Time>{std::vector(33, 256)}, rt::Lengths<Words>{std::vector(33, 64)},
                                  rt::Size<Any>{4096});
  CHECK(sizes.shape<Batch, Time, Words, Any>().start(33) == 2'214'592'512);
}
