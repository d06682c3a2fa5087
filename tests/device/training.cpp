// A whole training step on a device, against the CPU.
#ifndef TEST_ELEMENTS
#define TEST_ELEMENTS rt::Omp<float>
#endif
#include <ragtag/lora.hpp>
#include <ragtag/speech.hpp>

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

/// The loss and its gradients for the parameters.
template <class Model, class F>
Values loss_and_gradients(const Model& model, const F& loss_of) {
  rt::Rng rng{seed};
  rt::TrainStep step{rng};
  const auto loss = loss_of(model);
  const auto gradients = step.gradients(loss);
  Values all = values_of(loss);
  rt::for_each_parameter(model, [&](const std::string&, const auto& parameter) {
    std::ranges::copy(values_of(gradients[parameter]), std::back_inserter(all));
  });
  return all;
}

/// Those whose own tests are for the CPU alone.
template <class E>
std::vector<Values> other_layers_and_losses() {
  rt::Rng rng{seed};
  const auto x = rt::randn<E, Batch, Time, B>(rng, rt::Lengths<Time>{4, 2});
  const auto labels = transcripts<A>({{2, 0, 0}, {}});
  std::vector<Values> results;
  results.push_back(loss_and_gradients(
      rt::make(rt::AttentionDecoder<A, B, C, A, E>{1}, seed),
      [&](const auto& decoder) { return rt::sum(rt::cross_entropy(decoder(x, labels), decoder.targets(labels))); }));

  auto block = rt::make(rt::LoraLinear<B, Any, E>{} | rt::DropoutOver<Any>{}, seed, rt::Size<Any>{12});
  rt::add_lora(block, {.rank = 2}, seed);
  results.push_back(loss_and_gradients(block, [&](const auto& layers) {
    const auto y = rt::fill_missing(rt::checkpoint(layers, x), 0).values;
    return rt::l2_penalty<E>(layers) + rt::darc1_penalty<Any>(y) + rt::sum(rt::spatial_smoothing_penalty<Any>(y));
  }));

  const std::vector<rt::ModalityGroup<E, Any>> groups{
      {1, rt::ModalityRole::encoded, rt::randn<E, Batch, Any>(rng, batch, rt::Size<Any>{2})},
      {0, rt::ModalityRole::reconstructed, rt::randn<E, Batch, Any>(rng, batch, rt::Size<Any>{1})}};
  results.push_back(
      loss_and_gradients(rt::make(rt::MultimodalAutoencoder<Any, C, E>{{1, 2}}, seed), [&](const auto& model) {
        return rt::sum(model.decode(model.encode(model.corrupted(groups, {.value_rate = 0.3})), groups) *
                       model.targets(groups));
      }));
  return results;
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

TEST_CASE_TEMPLATE("decoders, adapters, checkpointing, penalties and autoencoders agree with the CPU's", E,
                   TEST_ELEMENTS) {
  const std::vector<Values> results = other_layers_and_losses<E>();
  const std::vector<Values> expected = other_layers_and_losses<rt::detail::Scalar<E>>();
  for (std::size_t i = 0; i < expected.size(); ++i) check_close(results[i], expected[i], tolerance<E>);
}

TEST_CASE_TEMPLATE("running out of device memory is an error, and no harm", E, TEST_ELEMENTS) {
  CHECK_FAILS(rt::Error, "out of memory on the", rt::zeros<E, Any>(rt::Size<Any>{1LL << 46}));
  check_close(rt::ones<E, A>() * 2, {2, 2, 2});
}
