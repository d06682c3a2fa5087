// What ops and training steps ask of a device: how many launches, waits and bytes.
#ifndef TEST_ELEMENTS
#define TEST_ELEMENTS rt::Omp<float>
#endif
#include <ragtag/generate.hpp>
#include <ragtag/profile.hpp>
#include <ragtag/speech.hpp>

#include "support.hpp"

namespace {

/// Of the second call, since the first may set things up.
template <class E, class F>
rt::DeviceCounts counts_of(const F& action) {
  action();
  const rt::DeviceCounts before = rt::device_counts<E>();
  action();
  const rt::DeviceCounts after = rt::device_counts<E>();
  return {after.launches - before.launches, after.uploads - before.uploads, after.waits - before.waits};
}

struct Launches {
  std::int64_t forward, backward;
};

/// Those of `f` alone, without the sum that makes its result a loss.
template <class F, class X>
Launches launches_of(const F& f, const X& x) {
  using E = rt::ElementOf<X>;
  const auto both_passes = [](const auto& op, const auto& input) {
    const auto launches = [] { return rt::device_counts<E>().launches; };
    rt::Rng rng{seed};
    rt::TrainStep step{rng};
    const std::int64_t start = launches();
    const auto y = op(step.watch(input));
    const std::int64_t forward = launches() - start;
    step.gradients(rt::sum(y));
    return std::pair{y, Launches{forward, launches() - start - forward}};
  };
  const auto [y, with_sum] = both_passes(f, x);
  return {with_sum.forward, with_sum.backward - both_passes(std::identity{}, y).second.backward};
}

template <class E>
auto frames(const std::vector<int>& lengths) {
  return rt::ones<E, Batch, Time, Eight>(rt::Lengths<Time>{lengths});
}

}  // namespace

TEST_CASE_TEMPLATE("fused work is one launch", E, TEST_ELEMENTS) {
  const auto x = rt::ones<E, Batch, Time, A>(times());
  CHECK(counts_of<E>([&] { rt::fuse([](auto a, auto b) { return a * rt::sigmoid(b) + 1; }, x, x); }).launches == 1);
  const auto network = rt::make(rt::Linear<A, B, E>{} | rt::relu | rt::tanh, seed);
  CHECK(counts_of<E>([&] { network(x); }).launches == 2);  // the product, then bias and activations
  const auto queries = rt::ones<E, Batch, C, Time, A>(rt::Lengths<Time>{3, 1, 2, 5});
  const auto memory = rt::ones<E, Batch, C, Keys, A>(keys());
  CHECK(counts_of<E>([&] { rt::dot<A>(queries, memory); }).launches == 1);
}

TEST_CASE_TEMPLATE("norms, softmax, cross-entropy and sums take one launch forward and at most two backward", E,
                   TEST_ELEMENTS) {
  const auto x = frames<E>({3000, 2});
  const auto check = [&](const std::string& op, const auto& f) {
    CAPTURE(op);
    const Launches launches = launches_of(f, x);
    CHECK(launches.forward == 1);
    CHECK(launches.backward <= 2);
  };
  const Tensor<rt::Index<Eight>, Batch, Time> labels{std::vector<int>(3002, 1), rt::lengths<Time>(x)};
  check("layer norm", rt::make(rt::LayerNorm<Eight, E>{}, seed));
  check("RMS norm", rt::make(rt::RmsNorm<Eight, E>{}, seed));
  check("softmax", [](const auto& in) { return rt::softmax<Eight>(in); });
  check("log_softmax", [](const auto& in) { return rt::log_softmax<Eight>(in); });
  check("cross_entropy", [&](const auto& in) { return rt::cross_entropy(in, labels); });
  check("sum over time", [](const auto& in) { return rt::sum<Time>(in); });
  check("sum", [](const auto& in) { return rt::sum(in); });
}

TEST_CASE_TEMPLATE("a Transformer layer takes at most 40 launches", E, TEST_ELEMENTS) {
  for (const bool is_pre_norm_with_gelu : {false, true}) {
    const auto layer = rt::make(
        rt::TransformerEncoderLayer<Eight, C, Wide, E>{
            {.norm_first = is_pre_norm_with_gelu,
             .activation = is_pre_norm_with_gelu ? rt::Activation::gelu : rt::Activation::relu}},
        seed);
    const Launches launches = launches_of([&](const auto& x) { return layer(x, rt::over<Time>); }, frames<E>({150, 7}));
    CHECK(launches.forward + launches.backward <= 40);
  }
}

TEST_CASE_TEMPLATE("attention keeps memory in step with the length", E, TEST_ELEMENTS) {
  const auto peak = [](int length) {
    const auto x = frames<E>({length});
    const auto attend = [](const auto& in) { return rt::attend<Eight>(in, in, in, rt::over<Time>); };
    return rt::measure_memory([&] { gradient_of(attend, x); }).peak_bytes;
  };
  CHECK(peak(512) <= 5 * peak(128));
}

TEST_CASE_TEMPLATE("the losses over lattices loop over their frames inside a kernel", E, TEST_ELEMENTS) {
  const auto labels = transcripts<Eight>({{1, 2, 1}, {3}});
  for (const int length : {5, 300}) {
    const Launches ctc =
        launches_of([&](const auto& x) { return rt::ctc_loss(x, labels, {.blank = 0}); }, frames<E>({length, 4}));
    CHECK(ctc.forward + ctc.backward <= 6);
    const auto nodes = rt::ones<E, Batch, Time, Words, Eight>(rt::Lengths<Time>{length, 4}, rt::Lengths<Words>{4, 2});
    const Launches transducer =
        launches_of([&](const auto& x) { return rt::transducer_loss(x, labels, {.blank = 0}); }, nodes);
    CHECK(transducer.forward + transducer.backward <= 8);
    const auto words = transcripts<A>({{1, 2, 1}, {0}});
    const auto label_logits = rt::ones<E, Batch, Words, rt::WithBlank<A>>(rt::Lengths<Words>{4, 2});
    const auto pruned_loss = [&](const auto& x) {
      const auto [loss, band] = rt::prune_transducer<Keys>(x, label_logits, words, 2);
      return loss + rt::pruned_transducer_loss(rt::gather(label_logits, band) + x, words, band);
    };
    const auto frame_logits = rt::ones<E, Batch, Time, rt::WithBlank<A>>(rt::Lengths<Time>{length, 4});
    const rt::DeviceCounts pruned = counts_of<E>([&] { gradient_of(pruned_loss, frame_logits); });
    CHECK(pruned.launches < 60);
    CHECK(pruned.waits == 1);  // for the bands, which are labels
    const std::vector automata(2, rt::ctc_automaton(std::vector{1, 2}, 0));
    const Launches baum_welch = launches_of(
        [&](const auto& x) { return rt::forward_backward<Eight>(x, automata).loss; }, frames<E>({length, 4}));
    CHECK(baum_welch.forward + baum_welch.backward <= 6);
  }
}

TEST_CASE_TEMPLATE("an update and a clip take a few launches for all parameters together", E, TEST_ELEMENTS) {
  auto model = rt::make(
      rt::Embedding<A, Eight, E>{} | rt::repeat(5, rt::Linear<Eight, Eight, E>{} | rt::BatchNorm<Eight, E>{}), seed);
  rt::Rng rng{seed};
  rt::TrainStep step{rng};
  auto gradients = step.gradients(rt::sum(model(transcripts<A>({{0, 2, 0}}))));
  CHECK(counts_of<E>([&] { rt::Adam{}.update(model, gradients); }).launches <=
        4);  // a first update, which takes the most
  CHECK(counts_of<E>([&] { rt::norm(gradients); }).launches == 2);
  CHECK(counts_of<E>([&] { rt::clip_norm(gradients, 1); }).launches == 3);
}

TEST_CASE_TEMPLATE("a training step never waits, and its launches grow with frames but not with sequences", E,
                   TEST_ELEMENTS) {
  auto model = rt::make(rt::SpecAugment<Eight>{} | rt::BiLstm<Eight, Eight, E>{} |
                            rt::TransformerEncoderLayer<Eight, C, Wide, E>{} | rt::Gru<Eight, Eight, E>{},
                        seed);
  rt::Adam optimizer;
  rt::Rng rng{seed};
  const auto counts = [&](const std::vector<int>& lengths) {
    const auto labels = transcripts<Eight>(Transcripts(lengths.size(), {1, 1}));
    return counts_of<E>([&] {
      rt::TrainStep step{rng};
      const auto loss = rt::mean(rt::ctc_loss(model(frames<E>(lengths), rt::over<Time>), labels, {.blank = 0}));
      optimizer.update(model, rt::clip_norm(step.gradients(loss), 1));
    });
  };
  const rt::DeviceCounts base = counts({50, 10}), longer = counts({60, 10}),
                         wider = counts({50, 50, 40, 30, 20, 10, 10, 5});
  CHECK(base.waits == 0);
  constexpr int per_frame = 2 * 2 * 2;  // a product and a kernel, forward and backward, in each recurrent layer
  CHECK(longer.launches - base.launches == 10 * per_frame);
  CHECK(base.launches - 50 * per_frame < 100);
  CHECK(wider.launches == base.launches);
  CHECK(wider.uploads == base.uploads);
  CHECK(counts_of<E>([] { rt::item(rt::zeros<E>()); }).waits == 1);
}
