#include <ragtag/ragtag.hpp>
#include <vector>
namespace rt = ragtag;
using rt::Batch;

struct Time : rt::Ragged {};  // one length per sequence
struct Words : rt::Ragged {};
struct Mel : rt::Dim<40> {};  // size fixed at compile time
struct Hidden : rt::Dim<256> {};
struct Vocab : rt::Dim<> {};  // size known at run time

template <class E = float>  // float, double, rt::Cuda<float>, rt::Omp<float>
struct Recognizer {
  rt::BiLstm<Mel, Hidden, E> encoder;  // Hidden is both directions together
  rt::Linear<Hidden, rt::WithBlank<Vocab>, E> output;
  RAGTAG_MODULE(encoder, output);

  auto operator()(const rt::Tensor<E, Batch, Time, Mel>& audio) const { return output(encoder(audio, rt::over<Time>)); }
};

int main() {
  std::vector<float> frames((120 + 87) * 40, 0.5f);  // any contiguous range; labels of any integer type
  std::vector<int> ids{3, 1, 4, 1, 5, 9, 2};
  rt::Tensor<float, Batch, Time, Mel> audio{frames, rt::Lengths<Time>{120, 87}};
  rt::Tensor<rt::Index<Vocab>, Batch, Words> words{ids, rt::Lengths<Words>{4, 3}, rt::Size<Vocab>{10}};

  auto model = rt::make(Recognizer{}, rt::Seed{1}, rt::Size<Vocab>{10});
  rt::Adam optimizer{{.learning_rate = 1e-3}};
  rt::Rng rng{rt::Seed{1}};
  for (int i = 0; i < 100; ++i) {
    rt::TrainStep step{rng};
    auto loss = rt::mean(rt::ctc_loss(model(audio), words));
    optimizer.update(model, step.gradients(loss));
  }
  rt::save(model, "model.safetensors");
}
