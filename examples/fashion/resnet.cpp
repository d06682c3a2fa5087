// A small ResNet learns to tell ten kinds of clothes apart. usage: resnet [FOLDER]
#include "pictures.hpp"

namespace {

using namespace fashion;

struct Height : rt::Dim<> {};
struct Width : rt::Dim<> {};
struct Gray : rt::Dim<1> {};
struct Features : rt::Dim<64> {};

struct Classifier {
  rt::ResNet<Gray, Features> body{{.blocks = {1, 1}, .strides = {1, 2}, .first_kernel = 3, .first_stride = 1}};
  rt::Linear<Features, Kinds> output;
  RAGTAG_MODULE(body, output);

  auto operator()(const rt::Tensor<float, Batch, Pixels>& pixels) const {
    const auto image = rt::split<Pixels, Height, Width, Gray>(pixels, rt::Size<Height>{28});
    return output(rt::mean<Height, Width>(body(image, rt::over<Height, Width>)));
  }
};

}  // namespace

int main(int argc, char** argv) try {
  const Pictures train = read_pictures(argc, argv, "train"), test = read_pictures(argc, argv, "t10k");
  constexpr std::int64_t epochs = 3, batch_size = 64;
  auto model = rt::make(Classifier{}, rt::Seed{1});
  const std::int64_t steps = epochs * (rt::size<Batch>(train.kinds) / batch_size + 1);
  rt::AdamW optimizer{{.learning_rate = rt::one_cycle(5e-3, steps), .weight_decay = 0.05}};
  rt::Rng rng{rt::Seed{1}};

  for (int epoch = 1; epoch <= epochs; ++epoch) {
    for (const auto& rows : shuffled_batches(train, batch_size, rng)) {
      const Pictures batch = rt::take(train, rows);
      rt::TrainStep step{rng};
      optimizer.update(model, step.gradients(rt::mean(rt::cross_entropy(model(batch.pixels), batch.kinds))));
    }
    double correct = 0;
    for (const auto& rows : shuffled_batches(test, batch_size, rng)) {
      const Pictures batch = rt::take(test, rows);
      correct += rt::item(
          rt::sum(rt::to<float>(rt::to<float>(rt::argmax<Kinds>(model(batch.pixels))) == rt::to<float>(batch.kinds))));
    }
    std::printf("epoch %d test accuracy %.2f%%\n", epoch,
                100 * correct / static_cast<double>(rt::size<Batch>(test.kinds)));
    std::fflush(stdout);
  }
} catch (const rt::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
