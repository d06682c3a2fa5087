// Packed and 8-bit weights.
#include "support.hpp"

namespace {

struct Inputs : rt::Dim<> {};
struct Outputs : rt::Dim<> {};

auto linear_of(std::int64_t inputs, std::int64_t outputs) {
  return rt::make(rt::Linear<Inputs, Outputs>{} | rt::relu, seed, rt::Size<Inputs>{inputs}, rt::Size<Outputs>{outputs});
}

Tensor<float, Batch, Inputs> random_rows(std::int64_t rows, std::int64_t inputs) {
  rt::Rng rng{seed};
  Values values(static_cast<std::size_t>(rows * inputs));
  for (double& value : values) value = rng.normal();
  return Tensor<float, Batch, Inputs>{values, rt::Size<Batch>{rows}, rt::Size<Inputs>{inputs}};
}

/// The nearest multiples of a 127th of each row's largest magnitude.
template <class Rows>
auto rounded(const Tensor<float, Rows, Inputs>& x) {
  const auto largest = rt::max<Inputs>(rt::abs(x));
  return rt::floor(x * (127 / largest) + 128.5) * (largest / 127) - 128 * (largest / 127);
}

}  // namespace

TEST_CASE("compact changes no result, and quantize gives the product of the rounded factors") {
  for (const auto& [rows, inputs, outputs] : std::vector<std::array<std::int64_t, 3>>{
           {1, 1, 1}, {7, 67, 5}, {13, 130, 129}, {200, 259, 70}, {1, 67, 600}, {0, 3, 2}}) {
    const auto x = random_rows(rows, inputs);
    auto model = linear_of(inputs, outputs);
    const Values plain = values_of(model(x));
    rt::compact(model);
    CHECK(values_of(model(x)) == plain);

    auto layer = rt::make(rt::Linear<Inputs, Outputs>{}, seed, rt::Size<Inputs>{inputs}, rt::Size<Outputs>{outputs});
    const auto weight = rounded<Outputs>(layer.weight);
    rt::quantize(layer);
    check_close(layer(x), values_of(rt::dot<Inputs>(rounded(x), weight) + layer.bias.value()));
    check_close(layer.weight, values_of(weight));
  }
}

TEST_CASE("weights that half precision holds exactly are kept so, with the same results") {
  for (const std::int64_t rows : {1, 11, 1100}) {
    const auto x = random_rows(rows, 1100);
    auto layer = rt::make(rt::Linear<Inputs, Outputs>{}, seed, rt::Size<Inputs>{1100}, rt::Size<Outputs>{70});
    auto inexact = rt::clone(layer);
    layer.weight = rt::floor(layer.weight * 0x1p15) * 0x1p-24;  // subnormal as halves
    const Values weights = values_of(layer.weight), plain = values_of(layer(x));
    rt::compact(inexact);
    rt::compact(layer);
    CHECK(values_of(layer(x)) == plain);
    CHECK(values_of(layer.weight) == weights);
    const auto bits_of = [](const auto& weight) { return rt::detail::array_of(weight).storage.compact_form()->bits(); };
    const bool has_halves = rt::instruction_set().starts_with("avx") || rt::instruction_set() == "neon";
    CHECK(bits_of(layer.weight) == (has_halves ? 16 : 32));
    CHECK(bits_of(inexact.weight) == 32);
  }
}

TEST_CASE("a quantized layer has a quarter of the memory, passes NaN on, and can be trained again") {
  auto& pool = rt::detail::HostMemory::pool();
  const std::size_t before = pool.lent_bytes();
  auto layer =
      rt::make(rt::Linear<Inputs, Outputs>{{.bias = false}}, seed, rt::Size<Inputs>{256}, rt::Size<Outputs>{256});
  rt::quantize(layer);
  const auto x = random_rows(2, 256);
  CHECK(std::isnan(rt::item(rt::sum(layer(x / 0.0 * 0)))));
  CHECK(rt::item(rt::sum(rt::abs(layer(x * 0)))) == 0);
  CHECK(pool.lent_bytes() - before == (256 + 2 * 4) * 256);

  rt::Rng rng{seed};
  rt::TrainStep step{rng};
  rt::Sgd{{.learning_rate = 0.01}}.update(layer, step.gradients(rt::sum(layer(x))));
  check_close(layer(x), values_of(rt::dot<Inputs>(x, layer.weight)));
}

TEST_CASE("a compact embedding still looks up, and serves as a tied output") {
  auto table = rt::make(rt::Embedding<Outputs, Inputs>{}, seed, rt::Size<Inputs>{9}, rt::Size<Outputs>{70});
  const Tensor<rt::Index<Outputs>, Batch> labels{{69, 0, 64}, rt::Size<Batch>{3}, rt::Size<Outputs>{70}};
  const auto x = table(labels);
  const Values logits = values_of(rt::dot<Inputs>(x, table.weight));
  rt::compact(table);
  CHECK(values_of(table(labels)) == values_of(x));
  check_close(table.logits(x), logits);
}

TEST_CASE("weights that a layer only computes others from are not rounded") {
  auto layer = rt::make(rt::WeightNorm{rt::Linear<A, B>{}}, seed);
  const Values before = values_of(layer.layer.weight);
  rt::quantize(layer);
  CHECK(values_of(layer.layer.weight) == before);
}

TEST_CASE("a quantized convolution is a quantized linear layer on its patches") {
  rt::Rng rng{seed};
  const rt::Size<Inputs> inputs{130};
  const auto x = rt::randn<float, Batch, Time, Inputs>(rng, rt::Lengths<Time>{60, 0, 1, 7}, inputs);
  auto conv = rt::make(rt::Conv1d<Inputs, Wide>{{.kernel = 2, .padding = rt::causal}}, seed, inputs);
  auto linear = rt::make(rt::Linear<Any, Wide>{}, seed, rt::Size<Any>{260});
  const Values weights = values_of(conv.weight);
  const auto by_tap = [](const Values& by_input) {
    Values reordered(by_input.size());
    for (std::size_t i = 0; i < by_input.size(); ++i)
      reordered[i / 260 * 260 + i % 2 * 130 + i % 260 / 2] = by_input[i];
    return reordered;
  };
  linear.weight = Tensor<float, Wide, Any>{by_tap(weights), rt::Size<Any>{260}};
  *linear.bias = Tensor<float, Wide>(*conv.bias);
  rt::quantize(conv);
  rt::quantize(linear);
  const auto patches = rt::concat<Any, Inputs, Inputs>(rt::shift<Time>(x, 1), x);
  CHECK(values_of(rt::apply(x, rt::over<Time>, conv, rt::relu)) == values_of(rt::relu(linear(patches))));
  CHECK(rt::is_quantized(conv.weight));
  CHECK(by_tap(values_of(conv.weight)) == values_of(linear.weight));

  auto small = rt::make(rt::Conv1d<A, Wide>{{.kernel = 3}}, seed);
  rt::quantize(small);
  CHECK(!rt::is_quantized(small.weight));
}

TEST_CASE("attention in 8 bits is that of the rounded queries and keys") {
  const auto as_frames = [](const Tensor<float, Batch, Inputs>& rows) {
    return Tensor<float, Batch, Time, Inputs>{rows.values(), rt::Lengths<Time>{110, 0, 3}, rt::Size<Inputs>{22}};
  };
  const auto queries = random_rows(113, 22);
  const auto keys = rt::flip<Inputs>(queries);
  const auto attended = [&](const auto& q, const auto& k, bool int8) {
    return rt::attend<Inputs>(as_frames(q), as_frames(k), as_frames(queries), rt::over<Time>,
                              {.causal = true, .int8 = int8});
  };
  check_close(attended(queries, keys, true), values_of(attended(rounded(queries), rounded(keys), false)));
}

TEST_CASE("attention to another sequence takes its projections from compact and quantized weights") {
  rt::Rng rng{seed};
  const auto x = rt::randn<float, Batch, Time, Eight>(rng, times());
  const auto memory = rt::randn<float, Batch, Keys, Eight>(rng, keys());
  auto layer = rt::make(rt::CrossAttention<Eight, C>{}, seed);
  const Values plain = values_of(layer(x, memory, rt::over<Time, Keys>));
  rt::compact(layer);
  CHECK(values_of(layer(x, memory, rt::over<Time, Keys>)) == plain);
  rt::quantize(layer);
  CHECK(rt::is_quantized(layer.in_proj_weight));
  check_close(layer(x, memory, rt::over<Time, Keys>), plain, 4.0 / 127);
}

TEST_CASE("weights that bfloat16 holds exactly are kept so, with the same results") {
  for (const auto& [rows, outputs] : {std::pair{1, 300}, {5, 9}, {13, 70}}) {
    const auto x = random_rows(rows, 67);
    auto layer = rt::make(rt::Linear<Inputs, Outputs>{}, seed, rt::Size<Inputs>{67}, rt::Size<Outputs>{outputs});
    layer.weight = rt::floor(layer.weight * 1024) * 0x1p-40;  // too small for halves
    const Values weights = values_of(layer.weight), plain = values_of(layer(x * 0x1p30));
    rt::compact(layer);
    CHECK(rt::detail::array_of(layer.weight).storage.compact_form()->bits() == 16);
    CHECK(values_of(layer(x * 0x1p30)) == plain);
    CHECK(values_of(layer.weight) == weights);
  }
}

TEST_CASE("blocks give the product of the rounded factors") {
  for (const auto& [rows, inputs, outputs] :
       std::vector<std::array<std::int64_t, 3>>{{1, 1, 1}, {7, 67, 5}, {10, 128, 129}, {1, 67, 600}, {0, 3, 2}}) {
    const auto x = random_rows(rows, inputs);
    Values in_blocks = values_of(x);
    for (auto first = in_blocks.begin(); first != in_blocks.end();) {
      const auto end = first + std::min<std::int64_t>(32, inputs - (first - in_blocks.begin()) % inputs);
      const double step =
          std::abs(*std::max_element(first, end, [](double a, double b) { return a * a < b * b; })) / 127;
      for (; first != end; ++first) *first = std::round(*first / step) * step;
    }
    const Tensor<float, Batch, Inputs> rounded_x{in_blocks, rt::Size<Batch>{rows}, rt::Size<Inputs>{inputs}};
    // Uniform weights err by half a step's share of their limit, and in four bits by a little more at the top.
    for (const auto& [form, error] : {std::pair{rt::Weights::int4, 0.07}, {rt::Weights::int8_blocks, 0.5 / 127}}) {
      auto layer = rt::make(rt::Linear<Inputs, Outputs>{}, seed, rt::Size<Inputs>{inputs}, rt::Size<Outputs>{outputs});
      const Tensor<float, Outputs, Inputs> exact = layer.weight + 0;
      rt::quantize(layer, form);
      CHECK(std::isnan(rt::item(rt::sum(layer(x / 0.0 * 0)))) == (rows > 0));
      const auto y = layer(x);
      check_close(y, values_of(rt::dot<Inputs>(rounded_x, layer.weight) + layer.bias.value()));
      CHECK(rt::item(rt::sum(rt::square(layer.weight - exact))) < error * error * rt::item(rt::sum(rt::square(exact))));
    }
  }
}

TEST_CASE("a gradient passes frozen weights of any form, and leaves them as small as they were") {
  auto& pool = rt::detail::HostMemory::pool();
  const auto x = random_rows(3, 2100);
  for (const rt::Weights form : {rt::Weights::compact, rt::Weights::int8, rt::Weights::int4}) {
    auto layer = rt::make(rt::Linear<Inputs, Outputs>{}, seed, rt::Size<Inputs>{2100}, rt::Size<Outputs>{300});
    rt::set_trainable(layer, false);
    if (form == rt::Weights::compact) rt::compact(layer);
    else rt::quantize(layer, form);
    const std::size_t before = pool.lent_bytes();
    const Values gradient = [&] {
      const rt::MixedPrecision mixed{form == rt::Weights::int4};
      rt::Tape tape;
      const auto watched = tape.watch(x);
      return values_of(tape.gradients(rt::sum(layer(watched)))[watched]);
    }();
    CHECK(pool.lent_bytes() == before);
    check_close(x * 0 + rt::sum<Outputs>(layer.weight), gradient);
  }
}

TEST_CASE("weights in bfloat16 pass on the gradient that plain ones do") {
  for (const int inputs : {48, 50, 4096}) {
    auto layer = rt::make(rt::Linear<Inputs, Outputs>{}, seed, rt::Size<Inputs>{inputs}, rt::Size<Outputs>{300});
    for (float& weight : layer.weight.edit()) weight = rt::detail::widened(rt::detail::cut_to_bfloat(weight));
    rt::set_trainable(layer, false);
    const auto x = random_rows(3, inputs);
    const auto gradient = [&] {
      rt::Tape tape;
      const auto watched = tape.watch(x);
      return tape.gradients(rt::sum(rt::square(layer(watched))))[watched];
    };
    const Values plain = values_of(gradient());
    rt::compact(layer);
    REQUIRE(dynamic_cast<const rt::detail::BfloatWeights<float>*>(
        rt::detail::array_of(layer.weight).storage.compact_form()));
    check_close(gradient(), plain);
  }
}
