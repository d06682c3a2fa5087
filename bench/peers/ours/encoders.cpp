// The Transformer and the Conformer, without dropout.
#include "workloads.hpp"

namespace ours {
namespace {

struct Heads : rt::Dim<> {};
struct Inner : rt::Dim<> {};

struct Transformer {
  using Layer = rt::TransformerEncoderLayer<Hidden, Heads, Inner>;

  std::vector<Layer> layers;
  RAGTAG_MODULE(layers);

  auto operator()(rt::Tensor<float, Batch, Time, Hidden> x) const {
    for (const auto& layer : layers) x = layer(x, over_time);
    return x;
  }
};

struct Conformer {
  using Layer = rt::ConformerLayer<Hidden, Heads, Inner>;

  rt::ConvSubsampling<In, Hidden> front;
  std::vector<Layer> layers;
  RAGTAG_MODULE(front, layers);

  auto operator()(const rt::Tensor<float, Batch, Time, In>& features) const {
    auto x = front(features, over_time);
    for (const auto& layer : layers) x = layer(x, over_time);
    return x;
  }
};

}  // namespace

void transformer(const Job& job) {
  Transformer plan;
  for (int i = 0; i < job.number("layers"); ++i) plan.layers.emplace_back(rt::TransformerOptions{.dropout = 0});
  const auto width = size_of<Hidden>(job, "width");
  auto model = saved(job, std::move(plan), width, size_of<Heads>(job, "heads"), size_of<Inner>(job, "inner"));
  const auto x = input<Batch, Time, Hidden>(job, "x", lengths_of(job), width);
  if (!trains(job)) return compete(job, [&] { return model(x); });
  const auto probe = input<Batch, Time, Hidden>(job, "probe", lengths_of(job), width);
  compete_with_probe(job, model, model.layers[0].self_attn.in_proj_weight, x, probe);
}

void conformer(const Job& job) {
  Conformer plan{.front{{.channels = job.number("width")}}, .layers{}};
  const rt::ConformerOptions options{.kernel = job.number("kernel"), .dropout = 0, .positions = rt::Positions::none};
  for (int i = 0; i < job.number("layers"); ++i) plan.layers.emplace_back(options);
  const auto bands = size_of<In>(job, "bands");
  const auto width = size_of<Hidden>(job, "width");
  auto model = saved(job, std::move(plan), bands, width, size_of<Heads>(job, "heads"), size_of<Inner>(job, "inner"));
  const auto x = input<Batch, Time, In>(job, "x", lengths_of(job), bands);
  if (!trains(job)) return compete(job, [&] { return model(x); });
  const auto probe = input<Batch, Time, Hidden>(job, "probe", rt::Lengths<Time>{job.numbers("steps")}, width);
  compete_with_probe(job, model, model.front.conv2_weight, x, probe);
}

}  // namespace ours
