// Single kernels: products, and a fused formula.
#include <numeric>

#include "workloads.hpp"

namespace ours {
namespace {

using Square = rt::Linear<In, In>;

/// The layer's result from a plain loop, in double.
std::vector<double> multiply(const Square& layer, const std::vector<double>& x) {
  std::vector<double> y(x.size());
  const float* const weights = layer.weight.values().data();
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = std::inner_product(x.begin(), x.end(), weights + i * x.size(), 0.0);
  return y;
}

}  // namespace

void gemm(const Job& job) {
  const auto inputs = size_of<In>(job, "inputs");
  const auto layer = rt::make(rt::Linear<In, Out>{{.bias = false}}, rt::Seed{1}, inputs, size_of<Out>(job, "outputs"));
  if (writes_inputs(job)) job.write("weights", {layer.weight.values()});
  const auto x = input<Batch, In>(job, "x", size_of<Batch>(job, "rows"), inputs);
  compete(job, [&] { return layer(x); });
}

/// Its peer only reads, so the result to agree with is computed here, before the weights change their form.
void decode(const Job& job) {
  const std::string precision = job.settings.at("precision");
  const auto width = size_of<In>(job, "width");
  const auto x = input<In>(job, "x", width);
  std::vector<double> expected(x.values().begin(), x.values().end());
  std::vector<Square> layers;
  for (int i = 0; i < job.number("layers"); ++i) {
    Square layer = rt::make(Square{{.bias = false}}, rt::Seed(i), width);
    if (precision == "float16") {
      for (float& weight : layer.weight.edit()) weight = std::round(weight * 0x1p14F) / 0x1p14F;  // 11 bits at most
    }
    expected = multiply(layer, expected);
    if (precision == "float16") rt::compact(layer);
    if (precision == "int8") rt::quantize(layer);
    layers.push_back(std::move(layer));
  }
  if (writes_inputs(job)) job.write("reading.output", {std::vector<float>(expected.begin(), expected.end())});
  compete(job, [&] {
    auto y = x;
    for (const Square& layer : layers) y = layer(y);
    return y;
  });
}

void fuse(const Job& job) {
  const auto count = size_of<In>(job, "count");
  const auto as = input<In>(job, "a", count);
  const auto bs = input<In>(job, "b", count);
  const auto cs = input<In>(job, "c", count);
  compete(job, [&] { return rt::fuse([](auto a, auto b, auto c) { return a * rt::sigmoid(b) + c; }, as, bs, cs); });
}

}  // namespace ours
