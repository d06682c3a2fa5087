// examples/first_program.cpp on libtorch, for comparing build times and sizes.
#include <torch/torch.h>

#include <vector>

struct Recognizer : torch::nn::Module {
  torch::nn::LSTM encoder =
      register_module("encoder", torch::nn::LSTM(torch::nn::LSTMOptions(40, 128).bidirectional(true)));
  torch::nn::Linear output = register_module("output", torch::nn::Linear(256, 11));

  torch::Tensor forward(const torch::Tensor& audio, const torch::Tensor& lengths) {
    namespace rnn = torch::nn::utils::rnn;
    const auto encoded = std::get<0>(encoder->forward_with_packed_input(rnn::pack_padded_sequence(audio, lengths)));
    return output(std::get<0>(rnn::pad_packed_sequence(encoded)));
  }
};

int main() {
  const std::vector<std::int64_t> frames{120, 87}, counts{4, 3};
  const auto audio = torch::full({120, 2, 40}, 0.5);
  const auto words = torch::tensor({3, 1, 4, 1, 5, 9, 2});

  torch::manual_seed(1);
  const auto model = std::make_shared<Recognizer>();
  torch::optim::Adam optimizer(model->parameters(), 1e-3);
  for (int i = 0; i < 100; ++i) {
    optimizer.zero_grad();
    const auto scores = model->forward(audio, torch::tensor(frames)).log_softmax(-1);
    torch::ctc_loss(scores, words, frames, counts, 10, at::Reduction::None).mean().backward();
    optimizer.step();
  }
  torch::save(model, "model.pt");
}
