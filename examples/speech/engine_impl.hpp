// The training loop and batched recognition, for any element type.
#pragma once

#include "engine.hpp"
#include "model.hpp"
#include "progress.hpp"

namespace speech {

template <class E>
rt::Tensor<E, Batch, Time, Mel> batch_features(std::span<const Utterance> batch) {
  std::vector<float> values;
  std::vector<std::size_t> lengths;
  for (const Utterance& utterance : batch) {
    values.insert(values.end(), utterance.features.begin(), utterance.features.end());
    lengths.push_back(utterance.frames());
  }
  return rt::Tensor<E, Batch, Time, Mel>{values, rt::Lengths<Time>{lengths}};
}

inline rt::Tensor<rt::Index<Vocab>, Batch, Words> batch_labels(std::span<const Utterance> batch,
                                                               const Settings& settings) {
  std::vector<int> labels;
  std::vector<std::size_t> lengths;
  for (const Utterance& utterance : batch) {
    labels.insert(labels.end(), utterance.labels.begin(), utterance.labels.end());
    lengths.push_back(utterance.labels.size());
  }
  return rt::Tensor<rt::Index<Vocab>, Batch, Words>{labels, rt::Lengths<Words>{lengths},
                                                    rt::Size<Vocab>{settings.vocabulary.size()}};
}

inline std::vector<std::span<const Utterance>> in_batches(std::span<const Utterance> utterances, std::size_t size) {
  std::vector<std::span<const Utterance>> batches;
  for (std::size_t first = 0; first < utterances.size(); first += size)
    batches.push_back(utterances.subspan(first, std::min(size, utterances.size() - first)));
  return batches;
}

template <class E, class Model>
void train(std::vector<Utterance> utterances, const Settings& settings, const TrainOptions& options,
           const std::filesystem::path& model_file) {
  auto model = Model::make(settings, rt::Seed{options.seed});
  const auto batches = in_batches(utterances, static_cast<std::size_t>(options.batch));
  const rt::Schedule schedule = rt::one_cycle(options.learning_rate, options.epochs * std::ssize(batches));
  rt::AdamW optimizer{{.learning_rate = schedule, .beta2 = 0.98, .weight_decay = 0.05}};
  rt::Rng rng{rt::Seed{options.seed}};

  for (int epoch = 1; epoch <= options.epochs; ++epoch) {
    Progress progress("epoch " + std::to_string(epoch), utterances.size());
    rt::shuffle(utterances, rng);
    auto total_loss = rt::zeros<E>();  // stays on the device, so that no step waits for it
    double total_labels = 0;
    for (const auto batch : batches) {
      std::vector<Utterance> perturbed;
      for (const Utterance& utterance : batch) perturbed.push_back(utterance.perturbed(rng, settings.stride()));
      const auto labels = batch_labels(batch, settings);
      const auto label_count = static_cast<double>(labels.values().size());
      rt::TrainStep step{rng};
      const auto loss = rt::sum(rt::ctc_loss(model(batch_features<E>(perturbed)), labels));
      optimizer.update(model, rt::clip_norm(step.gradients(loss / std::max(label_count, 1.0)), 1));
      total_loss += loss;
      total_labels += label_count;
      progress.advance(batch.size());
    }
    const double loss = rt::item(total_loss) / total_labels;
    if (!std::isfinite(loss))
      throw std::runtime_error("training diverged in epoch " + std::to_string(epoch) + "; try a lower --learning-rate");
    progress.clear();
    std::printf("epoch %d loss %.4f seconds %.2f\n", epoch, loss, progress.seconds());
    std::fflush(stdout);
  }
  rt::save(model, model_file, {.metadata = settings.to_metadata()});
}

template <class E, class Model>
std::vector<std::string> recognize(const std::vector<Utterance>& utterances, const Settings& settings,
                                   const std::filesystem::path& model_file) {
  auto model = Model::make(settings, rt::Seed{0});
  rt::load(model, model_file);
  std::vector<std::string> transcripts;
  Progress progress("recognising", utterances.size());
  for (const auto batch : in_batches(utterances, 16)) {
    const auto labels = rt::ctc_greedy_decode<Words>(model(batch_features<E>(batch)));
    for (std::size_t i = 0; i < batch.size(); ++i)
      transcripts.push_back(settings.decode({labels.values(i).begin(), labels.values(i).end()}));
    progress.advance(batch.size());
  }
  return transcripts;
}

template <class E>
Engine engine_on() {
  return {[](std::vector<Utterance> utterances, const Settings& settings, const TrainOptions& options,
             const std::filesystem::path& file) {
            (settings.model == "blstm" ? train<E, Blstm<E>> : train<E, Conformer<E>>)(std::move(utterances), settings,
                                                                                      options, file);
          },
          [](const std::vector<Utterance>& utterances, const Settings& settings, const std::filesystem::path& file) {
            return (settings.model == "blstm" ? recognize<E, Blstm<E>> : recognize<E, Conformer<E>>)(utterances,
                                                                                                     settings, file);
          }};
}

}  // namespace speech
