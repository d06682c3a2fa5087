// Times training steps on a device for compare.py, which builds the same inputs and weights in PyTorch.
// usage: gpu_workloads blstm|transformer|ctc SEQUENCES SIZE REPEATS float32|bfloat16
// It prints the loss, the gradients' norm, and the median milliseconds of a step and of the host's part in it.
#include <chrono>
#include <ragtag/device.hpp>

#ifndef RAGTAG_DEVICE_ELEMENT
#define RAGTAG_DEVICE_ELEMENT ragtag::Omp
#endif

namespace {

namespace rt = ragtag;
using rt::Batch;
using E = RAGTAG_DEVICE_ELEMENT<float>;

struct Time : rt::Ragged {};
struct Words : rt::Ragged {};
struct Features : rt::Dim<120> {};
struct Width : rt::Dim<256> {};
struct Heads : rt::Dim<4> {};
struct Hidden : rt::Dim<> {};
struct Vocab : rt::Dim<> {};

/// Values from -0.5 to 0.5 that any language computes alike.
std::vector<double> pattern(std::int64_t count, double scale) {
  std::vector<double> values;
  for (std::int64_t i = 0; i < count; ++i) values.push_back(scale * (static_cast<double>(i * i % 10007) / 10007 - 0.5));
  return values;
}

/// 20, 32, ..., 200 frames, over and over.
std::vector<int> frame_counts(int sequences) {
  std::vector<int> counts;
  for (int i = 0; i < sequences; ++i) counts.push_back(20 + 12 * (i % 16));
  return counts;
}

double median_after_first(std::vector<double> times) {
  std::sort(times.begin() + 1, times.end());
  return times[(times.size() + 1) / 2];
}

template <class F>
void report(int repeats, const F& loss_of) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  std::vector<double> times, host_times;
  for (int i = 0; i <= repeats; ++i) {
    rt::synchronize<E>();
    const auto start = std::chrono::steady_clock::now();
    rt::Tape tape;
    const auto loss = loss_of(tape);
    const auto gradients = tape.gradients(loss);
    const auto queued = std::chrono::steady_clock::now();
    rt::synchronize<E>();
    if (i == 0) std::printf("%.9g %.9g ", double{rt::item(loss)}, double{rt::item(rt::norm(gradients))});
    times.push_back(Milliseconds(std::chrono::steady_clock::now() - start).count());
    host_times.push_back(Milliseconds(queued - start).count());
  }
  std::printf("%.4f %.4f\n", median_after_first(times), median_after_first(host_times));
}

/// The mean square of a model's result, with the pattern for all its parameters and its input.
template <class In, class Model, class... Sizes>
void train(Model model, const rt::Lengths<Time>& lengths, int repeats, const Sizes&... sizes) {
  model = rt::make(std::move(model), rt::Seed{1}, sizes...);
  rt::for_each_parameter(model, [&]<class... Ds>(const std::string&, rt::Param<E, Ds...>& parameter) {
    auto host = rt::to<float>(parameter);
    const std::vector<double> values = pattern(std::ssize(host.values()), 0.1);
    std::ranges::transform(values, host.edit().begin(), [](double value) { return static_cast<float>(value); });
    parameter = rt::to<E>(host);
  });
  const rt::Tensor<E, Batch, Time, In> x{pattern(lengths.total() * In::extent, 2), lengths};
  report(repeats, [&](rt::Tape&) { return rt::mean(rt::square(model(x, rt::over<Time>))); });
}

void blstm(const rt::Lengths<Time>& lengths, int units, int repeats) {
  train<Features>(rt::BiLstm<Features, Hidden, E>{} | rt::BiLstm<Hidden, Hidden, E>{}, lengths, repeats,
                  rt::Size<Hidden>{2 * units});
}

void transformer(const rt::Lengths<Time>& lengths, int inner, int repeats) {
  train<Width>(rt::repeat(6, rt::TransformerEncoderLayer<Width, Heads, Hidden, E>{}), lengths, repeats,
               rt::Size<Hidden>{inner});
}

void ctc(const rt::Lengths<Time>& lengths, int classes, int repeats) {
  std::vector<std::int64_t> counts, labels;
  for (const std::int64_t frames : lengths) counts.push_back(frames / 4);
  const rt::Lengths<Words> words{counts};
  for (std::int64_t i = 0; i < words.total(); ++i) labels.push_back(i * 7 % (classes - 1));
  const rt::Size<Vocab> vocab{classes - 1};
  const rt::Tensor<rt::Index<Vocab>, Batch, Words> targets{labels, words, vocab};
  const rt::Tensor<E, Batch, Time, rt::WithBlank<Vocab>> logits{pattern(lengths.total() * classes, 4), lengths, vocab};
  report(repeats, [&](rt::Tape& tape) { return rt::sum(rt::ctc_loss(tape.watch(logits), targets)); });
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::map<std::string, decltype(&ctc)> workloads{{"blstm", blstm}, {"transformer", transformer}, {"ctc", ctc}};
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (arguments.size() != 5 || !workloads.contains(arguments[0]) || std::stoi(arguments[2]) < 2 ||
        std::stoi(arguments[3]) < 1 || (arguments[4] != "float32" && arguments[4] != "bfloat16")) {
      throw std::runtime_error("usage: gpu_workloads blstm|transformer|ctc SEQUENCES SIZE REPEATS float32|bfloat16");
    }
    const rt::MixedPrecision mixed{arguments[4] == "bfloat16"};
    workloads.at(arguments[0])(rt::Lengths<Time>{frame_counts(std::stoi(arguments[1]))}, std::stoi(arguments[2]),
                               std::stoi(arguments[3]));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
