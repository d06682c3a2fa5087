// A whole training step on a device: its results, and what it asks of the device.
#ifndef TEST_ELEMENTS
#define TEST_ELEMENTS rt::Omp<float>
#endif
#include "support.hpp"

namespace {

template <class E>
class Trainee {
 public:
  static auto make_model(rt::Seed from) {
    return rt::make(rt::SpecAugment<Wide>{} | rt::Linear<Wide, Any, E>{} | rt::gelu | rt::BiLstm<Any, Any, E>{} |
                        rt::Dropout{} | rt::residual(rt::LayerNorm<Any, E>{} | rt::Gru<Any, Any, E>{}) |
                        rt::Linear<Any, rt::WithBlank<B>, E>{},
                    from, rt::Size<Any>{40});
  }

  decltype(make_model(seed)) model = make_model(seed);

  /// Each sequence has two labels.
  template <class Optimizer>
  Tensor<E> step(Optimizer& optimizer, const std::vector<int>& lengths) {
    const auto audio = rt::randn<E, Batch, Time, Wide>(rng_, rt::Lengths<Time>{lengths});
    const Tensor<rt::Index<B>, Batch, C> labels{std::vector<int>(2 * lengths.size(), 1),
                                                rt::Size<Batch>{lengths.size()}};
    rt::TrainStep scope{rng_};
    const auto loss = rt::mean(rt::ctc_loss(model(audio, rt::over<Time>), labels));
    optimizer.update(model, rt::clip_norm(scope.gradients(loss), 1));
    return loss;
  }

  Values weights() const {
    Values all;
    rt::for_each_parameter(model, [&](const std::string&, const auto& parameter) {
      std::ranges::copy(values_of(parameter), std::back_inserter(all));
    });
    return all;
  }

 private:
  rt::Rng rng_{seed};
};

template <class E, class F>
rt::DeviceCounts counts_of(const F& action) {
  const rt::DeviceCounts before = rt::device_counts<E>();
  action();
  const rt::DeviceCounts after = rt::device_counts<E>();
  return {after.launches - before.launches, after.uploads - before.uploads, after.waits - before.waits};
}

}  // namespace

TEST_CASE_TEMPLATE("training steps agree with the CPU's, and checkpoints move both ways", E, TEST_ELEMENTS) {
  using Host = rt::detail::Scalar<E>;
  Trainee<Host> host;
  Trainee<E> device;
  rt::Sgd on_host{{.learning_rate = 0.5, .momentum = 0.9}}, on_device = on_host;
  for (int i = 0; i < 3; ++i)
    check_close(device.step(on_device, {45, 3, 20}), values_of(host.step(on_host, {45, 3, 20})));
  check_close(device.weights(), host.weights(), tolerance<E>);

  const ScratchFolder folder;
  rt::save(device.model, folder / "from_device");
  rt::save(Trainee<Host>::make_model(rt::Seed{2}), folder / "from_host");
  rt::load(host.model, folder / "from_device");
  CHECK((host.weights() == device.weights()));
  rt::load(host.model, folder / "from_host");
  CHECK((host.weights() != device.weights()));
  rt::load(device.model, folder / "from_host");
  CHECK((host.weights() == device.weights()));
}

TEST_CASE_TEMPLATE("a training step never waits, and its launches grow with frames but not with sequences", E,
                   TEST_ELEMENTS) {
  Trainee<E> trainee;
  rt::Adam optimizer;
  const auto counts = [&](const std::vector<int>& lengths) {
    return counts_of<E>([&] { trainee.step(optimizer, lengths); });
  };
  CHECK(counts({50, 10}).waits == 0);
  const rt::DeviceCounts base = counts({50, 10}), longer = counts({60, 10}),
                         wider = counts({50, 50, 40, 30, 20, 10, 10, 5});
  CHECK(base.waits == 0);
  // For each frame: a product and a kernel, forward and backward, in three directions; and one kernel of CTC.
  constexpr int per_frame = 2 * 2 * 3 + 1;
  CHECK(longer.launches - base.launches == 10 * per_frame);
  CHECK(base.launches - 50 * per_frame < 200);
  CHECK(wider.launches == base.launches);
  CHECK(wider.uploads == base.uploads);
  CHECK(counts_of<E>([] { rt::item(rt::zeros<E>()); }).waits == 1);
}

TEST_CASE_TEMPLATE("fused work is one launch", E, TEST_ELEMENTS) {
  const auto x = rt::ones<E, Batch, Time, A>(times());
  CHECK(counts_of<E>([&] { rt::fuse([](auto a, auto b) { return a * rt::sigmoid(b) + 1; }, x, x); }).launches == 1);
  const auto network = rt::make(rt::Linear<A, B, E>{} | rt::relu | rt::tanh, seed);
  CHECK(counts_of<E>([&] { network(x); }).launches == 2);  // the product, then bias and activations
  const auto queries = rt::ones<E, Batch, C, Time, A>(rt::Lengths<Time>{3, 1, 2, 5});
  const auto memory = rt::ones<E, Batch, C, Keys, A>(keys());
  CHECK(counts_of<E>([&] { rt::dot<A>(queries, memory); }).launches == 1);
}

TEST_CASE_TEMPLATE("running out of device memory is an error, and no harm", E, TEST_ELEMENTS) {
  CHECK_FAILS(rt::Error, "out of memory on the", rt::zeros<E, Any>(rt::Size<Any>{1LL << 46}));
  check_close(rt::ones<E, A>() * 2, {2, 2, 2});
}
