// One 3 by 3 convolution with a ReLU, and a ResNet-18.
#include "workloads.hpp"

namespace ours {
namespace {

struct Height : rt::Dim<> {};
struct Width : rt::Dim<> {};

using Images = rt::Tensor<float, Batch, Height, Width, In>;
constexpr rt::Over<Height, Width> over_pixels;

struct Classifier {
  rt::ResNet<In, Hidden> body;
  rt::Linear<Hidden, Out> output;
  RAGTAG_MODULE(body, output);

  auto operator()(const Images& x) const { return output(rt::mean<Height, Width>(body(x, over_pixels))); }
};

Images images_of(const Job& job) {
  return input<Batch, Height, Width, In>(job, "x", size_of<Batch>(job, "images"), size_of<Height>(job, "height"),
                                         size_of<Width>(job, "width"), size_of<In>(job, "inputs"));
}

}  // namespace

void conv(const Job& job) {
  const rt::ConvOptions options{.kernel = 3, .stride = job.number("stride"), .padding = rt::same};
  auto layer = saved(job, rt::Conv2d<In, Out>{options}, size_of<In>(job, "inputs"), size_of<Out>(job, "outputs"));
  const Images x = images_of(job);
  const auto activated = [&](const Images& images) { return rt::apply(images, over_pixels, layer, rt::relu); };
  if (!trains(job)) return compete(job, [&] { return activated(x); });
  const bool is_first_layer = job.number("input_gradient") == 0;
  const auto forward = [&](rt::Tape& tape) { return activated(is_first_layer ? x : tape.watch(x)); };
  compete_in_training(job, layer, layer.weight, forward, [](const auto& y) { return rt::sum(y); });
}

void resnet(const Job& job) {
  const auto classes = size_of<Out>(job, "classes");
  auto model = saved(job, Classifier{}, size_of<In>(job, "inputs"), size_of<Hidden>(job, "outputs"), classes);
  const Images x = images_of(job);
  if (!trains(job)) return compete(job, [&] { return model(x); });
  const auto probe = input<Batch, Out>(job, "probe", size_of<Batch>(job, "images"), classes);
  compete_with_probe(job, model, model.body.first.conv.weight, x, probe);
}

}  // namespace ours
