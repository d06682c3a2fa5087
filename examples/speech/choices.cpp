#include "choices.hpp"

#include "corpus.hpp"
#include "memory.hpp"

namespace speech {
namespace {

constexpr std::size_t most_read_at_start = 5000;  // recordings; of sentences that takes up to a minute
constexpr int most_in_batch = 512;                // recordings, where frames are the real limit

double hours_of(const Recordings& recordings, int sample_rate) {
  double samples = 0;
  for (const rt::AudioInfo& info : recordings.audio) samples += static_cast<double>(info.samples);
  return samples / sample_rate / 3600;
}

/// The highest among the recordings, so that none loses its upper band. Speech has little to tell above 8 kHz.
int sample_rate_of(const std::vector<rt::Utterance>& utterances) {
  constexpr int wideband = 16000;
  int highest = Design::min_sample_rate;
  for (const rt::Utterance& utterance : utterances) {
    try {
      highest = std::max(highest, rt::audio_sample_rate(utterance.audio));
    } catch (const rt::FileError& error) {
      throw rt::FileError(utterance.origin + error.what());
    }
    if (highest >= wideband) return wideband;
  }
  return highest;
}

/// As digits and commands do. The share of words that occur only once estimates that of unseen words in new speech
/// (Good, 1953), and a model of words gets all of those wrong.
bool has_closed_vocabulary(const Recordings& recordings) {
  std::map<std::string, int> counts;
  double words = 0;
  for (const rt::Utterance& utterance : sample_of(recordings.utterances, most_read_at_start)) {
    for (const std::string& word : rt::split_words(utterance.transcript)) {
      ++counts[word];
      ++words;
    }
  }
  const auto singles =
      static_cast<double>(std::ranges::count_if(counts, [](const auto& entry) { return entry.second == 1; }));
  return counts.size() <= 200 && singles <= 0.002 * words;
}

/// Subwords take fewer steps than characters, but each must be heard often. Scripts with hundreds of characters have
/// units of that size already.
std::string units_for(const Recordings& recordings, double hours) {
  if (has_closed_vocabulary(recordings)) return "words";
  const auto sample = transcripts_of(sample_of(recordings.utterances, most_read_at_start));
  return hours >= 20 && rt::Vocabulary::from_transcripts(rt::Units::characters, sample).size() <= 200 ? "subwords"
                                                                                                      : "characters";
}

struct ConformerSize {
  double from_hours;
  int layers;
  int hidden;
  double learning_rate;
};
constexpr std::array conformer_sizes{ConformerSize{300, 12, 256, 0.001}, ConformerSize{20, 12, 144, 0.002},
                                     ConformerSize{5, 8, 144, 0.002}, ConformerSize{0, 6, 96, 0.003}};

const ConformerSize& size_for(double hours) {
  return *std::ranges::find_if(conformer_sizes, [&](const ConformerSize& size) { return hours >= size.from_hours; });
}

void choose_fine_tuning(TrainArguments& a, Choices& choices) {
  const bool has_new_labels = a.alphabet == "new";
  choices.choose("--batch", a.batch, choices.is_given("--batch-frames") ? most_in_batch : 4);
  choices.choose("--batch-frames", a.batch_frames, 0);
  choices.choose("--epochs", a.epochs, has_new_labels ? 10 : 3);
  choices.choose("--learning-rate", a.updates.learning_rate, a.settings.is_whisper() ? 0.0001 : 0.0003);
  choices.choose("--warm-up", a.updates.warm_up, 0.3);
  choices.choose("--weight-decay", a.updates.weight_decay, 0.05);
  choices.choose("--average", a.average, 1);
}

/// A model soon knows a few hours of sentences by heart, and so gets more noise, and more time to learn through it.
bool has_few_sentences(const TrainArguments& a, double hours) { return a.units != "words" && hours < 5; }

void choose_regularization(TrainArguments& a, double hours, double mean_seconds, Choices& choices) {
  Regularization& regularization = a.settings.regularization;
  const bool is_scarce = has_few_sentences(a, hours);
  choices.choose("--dropout", regularization.dropout, a.settings.model == "blstm" || is_scarce ? 0.2 : 0.1);
  const auto masks = static_cast<int>((is_scarce ? 2 : 1) * mean_seconds);
  choices.choose("--time-masks", regularization.time_masks, std::clamp(masks, 2, 30));
  if (a.settings.model == "transducer") return;
  choices.choose("--intermediate-ctc", regularization.intermediate_ctc, a.settings.layers >= 6 ? 0.3 : 0);
}

}  // namespace

std::map<std::string, std::string> with_former_defaults(std::map<std::string, std::string> checkpoint) {
  if (!checkpoint.contains("speech.model")) return checkpoint;
  const std::string model = checkpoint.at("speech.model");
  std::map<std::string, std::string> defaults{{"--scan", "all"},          {"--normalize", "none"}, {"--cache", "24"},
                                              {"--layers", "2"},          {"--batch-frames", "0"}, {"--warm-up", "0.3"},
                                              {"--weight-decay", "0.05"}, {"--average", "1"}};
  if (model == "wav2vec2") {
    defaults.insert({{"--alphabet", "keep"}, {"--epochs", "3"}, {"--batch", "4"}, {"--learning-rate", "0.0003"}});
  } else {
    if (model == "transducer") defaults.insert({{"--epochs", "60"}, {"--batch", "8"}, {"--prune", "0"}});
    defaults.insert({{"--model", "blstm"},
                     {"--units", "words"},
                     {"--hidden", "128"},
                     {"--sample-rate", "8000"},
                     {"--epochs", "30"},
                     {"--batch", "16"},
                     {"--learning-rate", "0.005"},
                     {"--dropout", model == "blstm" ? "0.2" : "0.1"},
                     {"--time-masks", "2"},
                     {"--intermediate-ctc", "0"}});
  }
  for (const auto& [flag, value] : defaults) checkpoint.emplace("option" + flag, value);
  return checkpoint;
}

void choose_reading(TrainArguments& a, const std::vector<rt::Utterance>& utterances, Choices& choices) {
  choices.choose("--scan", a.scan, utterances.size() > most_read_at_start ? "sample" : "all");
  if (!a.from.empty() || choices.is_given("--sample-rate")) return;
  choices.choose("--sample-rate", a.settings.sample_rate,
                 a.scan == "all" ? sample_rate_of(utterances) : sample_rate_of(sample_of(utterances, 1000)));
}

void choose_model(TrainArguments& a, const Recordings& recordings, Choices& choices) {
  Settings& settings = a.settings;
  const double hours = hours_of(recordings, settings.sample_rate);
  choices.choose("--units", a.units, choices.is_given("--subwords") ? "subwords" : units_for(recordings, hours));
  if (a.units == "subwords") choices.choose("--subwords", a.subwords, hours >= 300 ? 1024 : 256);

  const bool suits_heads = !choices.is_given("--hidden") || settings.hidden % 4 == 0;
  std::string model = a.units != "words" && suits_heads ? "conformer" : "blstm";
  if (settings.chunk > 0 || settings.decoder_layers > 0) model = "conformer";
  if (settings.prune > 0) model = "transducer";
  choices.choose("--model", settings.model, model);
  const ConformerSize& size = size_for(hours);
  const bool is_conformer = settings.model == "conformer";
  const bool is_small = a.units == "words" || hours < 0.5;
  choices.choose("--layers", settings.layers, is_conformer ? size.layers : is_small ? 2 : 3);
  choices.choose("--hidden", settings.hidden, is_conformer ? size.hidden : is_small ? 128 : 2 * size.hidden);
  if (settings.model == "transducer") choices.choose("--prune", settings.prune, a.units == "words" ? 0 : 5);
}

void choose_training(TrainArguments& a, const Recordings& recordings, const Machine& machine, Choices& choices) {
  const Settings& settings = a.settings;
  const double hours = hours_of(recordings, settings.sample_rate);
  const double frames = hours * 3600 * settings.sample_rate / settings.hop();
  const auto count = static_cast<double>(recordings.utterances.size());
  if (a.noise.empty() && a.reverb.empty()) {
    const double all_features = frames * (settings.pretrained() ? 1.0 : double{mel_bands}) * sizeof(float) / megabyte;
    choices.choose("--cache", a.cache_megabytes,
                   std::min(static_cast<std::int64_t>(1.1 * all_features) + 1, machine.memory_megabytes / 2));
  }
  if (settings.pretrained()) return choose_fine_tuning(a, choices);

  // From half a minute of speech for an hour's corpus to five minutes for a hundred hours'.
  const int batch_frames = 1000 * std::clamp(static_cast<int>(3 * std::sqrt(hours)), 3, 30);
  choices.choose("--batch-frames", a.batch_frames, choices.is_given("--batch") ? 0 : batch_frames);
  choices.choose("--batch", a.batch, a.batch_frames > 0 ? most_in_batch : 16);

  // Small corpora need a number of updates, and large ones a number of passes. A transducer learns more slowly.
  const double batches = std::max({1.0, count / a.batch, a.batch_frames > 0 ? frames / a.batch_frames : 0});
  const bool is_transducer = settings.model == "transducer";
  const double updates = a.units == "words" ? (is_transducer ? 6000 : 1500)
                                            : (has_few_sentences(a, hours) ? 13000 : 8000) * (is_transducer ? 2 : 1);
  choices.choose("--epochs", a.epochs, static_cast<int>(std::clamp(updates * a.accumulate / batches, 30.0, 300.0)));
  choices.choose("--learning-rate", a.updates.learning_rate,
                 settings.model == "conformer" ? size_for(hours).learning_rate
                 : hours < 5                   ? 0.005
                                               : 0.002);
  choices.choose("--warm-up", a.updates.warm_up, a.units == "words" ? 0.3 : 0.1);
  choices.choose("--weight-decay", a.updates.weight_decay, 0.05);
  choices.choose("--average", a.average, a.patience > 0 ? 1 : std::clamp(a.epochs / 10, 1, 10));
  choose_regularization(a, hours, hours * 3600 / count, choices);
}

}  // namespace speech
