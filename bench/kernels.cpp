// A benchmark or more for each family of kernels.
#include <ragtag/benchmark.hpp>

#include "common.hpp"

namespace {

struct In : rt::Dim<> {};
struct Out : rt::Dim<> {};
struct Mel : rt::Dim<80> {};
struct Both : rt::Dim<512> {};

void add_products() {
  rt::Rng rng{rt::Seed{1}};
  using Sizes = std::array<int, 3>;
  for (const auto& [rows, outputs, inputs] :
       {Sizes{1024, 1024, 1024}, {1760, 1024, 256}, {333, 77, 1001}, {16, 1024, 256}, {1, 1024, 256}}) {
    rt::add_benchmarks("Linear/" + std::to_string(rows) + "x" + std::to_string(outputs) + "x" + std::to_string(inputs),
                       rt::make(rt::Linear<In, Out>{}, rt::Seed{1}, rt::Size<In>{inputs}, rt::Size<Out>{outputs}),
                       rt::randn<float, Batch, In>(rng, rt::Size<Batch>{rows}, rt::Size<In>{inputs}));
  }
  auto rounded = rt::make(rt::Linear<Hidden, Wide>{}, rt::Seed{1});
  rt::quantize(rounded);
  rt::add_forward_benchmark("Linear/int8", std::move(rounded), frames_of<Hidden>());
  rt::add_benchmarks(
      "dot", [](const auto& x) { return rt::dot<Hidden>(x, rt::rename<Time, Words>(x)); }, frames_of<Hidden>());
  rt::add_forward_benchmark(
      "log_mel", [](const auto& x) { return rt::log_mel<Mel>(x, over_time); },
      rt::randn<float, Batch, Time>(rng, batch_lengths(1, 160)));
}

void add_passes_over_memory() {
  const auto x = frames_of<Hidden>();
  const auto formula = [](auto a, auto b, auto c) { return a * rt::sigmoid(b) + c; };
  const auto b = x + 1, c = x + 2;
  rt::add_benchmarks("fuse", [=](const auto&... xs) { return rt::fuse(formula, xs...); }, x, b, c);
  rt::add_benchmarks("operators", formula, x, b, c);
  rt::add_benchmarks("gelu", rt::gelu, x);
  rt::add_benchmarks("tanh", rt::tanh, x);
  rt::add_benchmarks("softmax", [](const auto& y) { return rt::softmax<Hidden>(y); }, x);
  rt::add_benchmarks("sum/rows", [](const auto& y) { return rt::sum<Hidden>(y); }, x);
  rt::add_benchmarks("sum/columns", [](const auto& y) { return rt::sum<Time>(y); }, x);
  rt::add_benchmarks("cumsum", [](const auto& y) { return rt::cumsum<Time>(y); }, x);
  rt::add_benchmarks("permute", [](const auto& y) { return rt::permute<Batch, Hidden, Time>(y); }, x);
  rt::add_benchmarks(
      "concat", [](const auto& y, const auto& z) { return rt::concat<Both, Hidden, Hidden>(y, z); }, x, b);
  rt::add_benchmarks("max_pool", [](const auto& y) { return rt::max_pool(y, over_time); }, x);
}

void add_losses() {
  using Classes = rt::WithBlank<Vocab>;
  const auto cross_entropy = [](const auto& x, const auto& labels) { return rt::cross_entropy(x, labels); };
  rt::add_benchmarks("cross_entropy", cross_entropy, frames_of<Vocab>(), rt::argmax<Vocab>(frames_of<Vocab>()));
  const auto ctc = [](const auto& x, const auto& labels) { return rt::ctc_loss(x, labels); };
  rt::add_benchmarks("ctc_loss", ctc, frames_of<Classes>(), labels_for(batch_lengths()));

  rt::Rng rng{rt::Seed{1}};
  const rt::Lengths<Time> frames{100, 60};
  rt::add_benchmarks(
      "transducer_loss", [](const auto& x, const auto& labels) { return rt::transducer_loss(x, labels); },
      rt::randn<float, Batch, Time, Words, Classes>(rng, frames, rt::Lengths<Words>{26, 16}), labels_for(frames));
}

}  // namespace

void add_kernels() {
  add_products();
  add_passes_over_memory();
  add_losses();
}
