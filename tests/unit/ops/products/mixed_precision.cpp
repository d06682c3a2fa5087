#include "bfloat16.hpp"

using namespace cpu_kernels;

namespace {

struct Inputs : rt::Dim<36> {};
struct Outputs : rt::Dim<70> {};
using Frames = Tensor<float, Batch, Time, Inputs>;

template <class D>
Tensor<float, Batch, Time, D> frames() {
  rt::Rng rng{seed};
  return rt::randn<float, Batch, Time, D>(rng, rt::Lengths<Time>{131, 0, 1, 22});
}

template <class... Ds>
Tensor<float, Ds...> rounded_values(Tensor<float, Ds...> x) {
  for (float& value : x.edit()) value = rounded(value);
  return x;
}

/// The result, the input's gradient and each parameter's. The backward pass runs after the scope has ended.
template <class Layer>
std::vector<Values> both_passes(const Layer& layer, core::Rounding<float> rounding, int threads) {
  const WithThreads count(threads);
  rt::Tape tape;
  const Frames x = tape.watch(frames<Inputs>());
  const auto y = [&] {
    const core::PrecisionScope scope{rounding};
    return rt::call_stage(layer, x, rt::over<Time>);
  }();
  rt::Rng rng{seed};
  const auto gradients =
      tape.gradients(rt::sum(y * rt::randn<float, Batch, Time, rt::OutputOf<Layer>>(rng, rt::lengths<Time>(y))));
  std::vector<Values> all{values_of(y), values_of(gradients[x])};
  rt::for_each_parameter(
      layer, [&](const std::string&, const auto& parameter) { all.push_back(values_of(gradients[parameter])); });
  return all;
}

/// A bfloat16 is off by up to 2^-8 of its value, and these layers have a few products in a row.
template <class Layer>
void check_like_float(Layer unmade) {
  const Layer layer = rt::make(std::move(unmade), seed);
  const std::vector<Values> exact = both_passes(layer, nullptr, 1);
  for (const core::Rounding<float> rounding : roundings()) {
    const std::vector<Values> mixed = both_passes(layer, rounding, 1);
    for (std::size_t i = 0; i < exact.size(); ++i) check_near(mixed[i], exact[i], 4 * 0x1p-8);
    for (std::size_t i = 0; i < 3; ++i) CHECK((mixed[i] != exact[i]));
    CHECK((both_passes(layer, rounding, 3) == mixed));
  }
}

}  // namespace

TEST_CASE("a linear layer rounds the operands of all three products, and nothing else") {
  const auto layer = rt::make(rt::Linear<Inputs, Outputs>{}, seed);
  const auto x = rounded_values(frames<Inputs>());
  const auto dy = rounded_values(frames<Outputs>());
  const auto weight = rounded_values(Tensor<float, Outputs, Inputs>(layer.weight));
  for (const core::Rounding<float> rounding : roundings()) {
    const std::vector<Values> mixed = both_passes(layer, rounding, 2);
    check_near(mixed[0], values_of(rt::dot<Inputs>(x, weight) + *layer.bias), tolerance<float>);
    check_near(mixed[1], values_of(rt::dot<Outputs>(dy, weight)), tolerance<float>);
    check_near(mixed[2], values_of(rt::dot<Batch, Time>(dy, x)), tolerance<float>);
    check_near(mixed[3], values_of(rt::sum<Batch, Time>(frames<Outputs>())), tolerance<float>);
  }
}

TEST_CASE("layers in mixed precision stay near float, on any number of threads") {
  check_like_float(rt::Linear<Inputs, Outputs>{} | rt::gelu | rt::Linear<Outputs, Inputs>{} | rt::tanh);
  check_like_float(rt::BiLstm<Inputs, Outputs>{});
  check_like_float(rt::Gru<Inputs, Wide>{});
  check_like_float(rt::Conv1d<Inputs, Outputs>{{.kernel = 3, .stride = 2, .padding = rt::same}});
  check_like_float(rt::SelfAttention<Inputs, C>{});
  check_like_float(rt::SelfAttention<Inputs, C>{{.causal = true, .positions = rt::Positions::relative, .window = 20}});
  check_like_float(rt::SelfAttention<Inputs, C>{{.positions = rt::Positions::rotary}});
  check_like_float(rt::SelfAttention<Inputs, B>{});  // heads of an odd size
}

TEST_CASE("the tape keeps a product's input in half the memory") {
  const auto layer = rt::make(rt::Linear<Inputs, One>{}, seed);
  const auto bytes_kept = [&](core::Rounding<float> rounding) {
    const core::PrecisionScope scope{rounding};
    layer(frames<Inputs>());  // packs the weights
    const std::size_t before = core::HostMemory::pool().lent_bytes();
    const rt::Tape tape;
    layer(frames<Inputs>());
    return static_cast<double>(core::HostMemory::pool().lent_bytes() - before);
  };
  const double in_float = bytes_kept(nullptr);
  core::HostMemory::pool().release_idle();  // or the rounded copy could get a larger buffer than it needs
  CHECK(bytes_kept(roundings().front()) < 0.6 * in_float);
}

TEST_CASE("signal features stay in float, and scopes nest") {
  const auto samples = rt::sum<Inputs>(frames<Inputs>());
  const auto features = [&](Int size) {
    return values_of(rt::log_mel<A>(samples, rt::over<Time>, {.window = 17, .hop = 8, .fft_size = size}));
  };
  const std::array exact{features(32), features(17)};
  const core::PrecisionScope scope{roundings().front()};
  CHECK((std::array{features(32), features(17)} == exact));
  CHECK(rt::MixedPrecision::active());
  const rt::MixedPrecision off{false};
  CHECK(!rt::MixedPrecision::active());
  const rt::MixedPrecision on;
  CHECK(rt::MixedPrecision::active() == rt::MixedPrecision::available());
}

TEST_CASE("compact weights give the same results in mixed precision") {
  auto layer = rt::make(rt::Linear<Inputs, Outputs>{}, seed);
  const core::PrecisionScope scope{roundings().back()};
  const Values plain = values_of(layer(frames<Inputs>()));
  rt::compact(layer);
  CHECK(values_of(layer(frames<Inputs>())) == plain);
}
