#include "commands.hpp"

#include <ragtag/audio.hpp>

#include "models/recognizer.hpp"
#include "recording_names.hpp"
#include "word_times.hpp"

namespace speech {
namespace {

namespace fs = std::filesystem;

fs::path checkpoint_in(const fs::path& folder) { return folder / "checkpoint.safetensors"; }

/// Better to fail now than after reading all audio.
void check_device(const Arguments& arguments) {
  const std::string& device = arguments.device;
  if (arguments.bf16 && device != "cpu") throw std::runtime_error("--bf16 is only for --device cpu");
#ifdef RAGTAG_DEVICE_NAME
  if (device == RAGTAG_DEVICE_NAME) return start_device();
#endif
  if (device == "cuda")
    throw std::runtime_error("this build has no CUDA; with nvcc installed, `./run speech --device cuda` makes one");
  if (device != "cpu") throw std::runtime_error("--device must be cpu or cuda, but is '" + device + "'");
}

std::unique_ptr<Recognizer> recognizer_for(const Settings& settings, [[maybe_unused]] const Arguments& arguments) {
  const rt::Seed seed{arguments.seed};
#ifdef RAGTAG_DEVICE_NAME
  if (arguments.device != "cpu") return make_on_device(settings, seed);
#endif
  if (settings.pretrained()) return make_pretrained(settings, seed);
  if (settings.model == "blstm") return make_blstm(settings, seed);
  if (settings.model == "conformer") return make_conformer(settings, seed);
  return make_transducer(settings, seed);
}

struct Trained {
  Settings settings;
  std::unique_ptr<Recognizer> recognizer;
  bool bf16;

  /// Until the folder has a finished model, its checkpoint serves.
  explicit Trained(const Arguments& arguments) : bf16(arguments.bf16) {
    check_device(arguments);
    fs::path file = fs::path(arguments.folder) / "model.safetensors";
    if (std::error_code ignored; !fs::exists(file, ignored) && fs::exists(checkpoint_in(arguments.folder), ignored))
      file = checkpoint_in(arguments.folder);
    settings = Settings::from_metadata(rt::load_metadata(file), file);
    recognizer = recognizer_for(settings, arguments);
    recognizer->load(file);
    recognizer->check_weights(file);
  }

  /// With `unread`, a file that cannot be read is reported, counted there, and taken for silence.
  std::vector<std::string> transcribe(std::span<const rt::Utterance> utterances, int beam,
                                      int* unread = nullptr) const {
    std::vector<std::string> transcripts;
    rt::Progress progress("recognising", std::ssize(utterances), "files");
    while (transcripts.size() < utterances.size()) {
      std::vector<Features> batch;
      for (const auto& utterance : utterances.subspan(transcripts.size())) {
        std::vector<float> samples;
        try {
          samples = rt::read_audio(utterance, settings.sample_rate);
        } catch (const rt::FileError& error) {
          if (unread == nullptr) throw;
          ++*unread;
          progress.clear();
          std::fprintf(stderr, "speech: %s\n", error.what());
        }
        batch.push_back(features_of(samples, settings));
        if (batch.size() == 16) break;
      }
      const rt::MixedPrecision mixed{bf16};
      const Transcripts labels = recognizer->recognize(rt::concat_batches(batch), beam);
      for (std::size_t i = 0; i < batch.size(); ++i)
        transcripts.push_back(settings.vocabulary.decode(labels.values(i)));
      progress.advance(std::ssize(batch));
    }
    return transcripts;
  }
};

struct ErrorRate {
  std::int64_t errors = 0;
  std::int64_t total = 0;

  void add(const std::vector<std::string>& hypothesis, const std::vector<std::string>& reference) {
    errors += rt::edit_distance(hypothesis, reference);
    total += std::ssize(reference);
  }
  double percent() const { return 100.0 * static_cast<double>(errors) / static_cast<double>(total); }
};

/// The highest among the recordings, so that none loses its upper band. Speech has little to tell above 8 kHz.
int sample_rate_of(const std::vector<rt::Utterance>& utterances) {
  constexpr int wideband = 16000;
  int highest = min_sample_rate;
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

/// The default suits 500 recordings or more. Fewer need about as many updates, so they get up to ten times the epochs.
std::int64_t epochs_for(const Arguments& a, std::int64_t recordings) {
  constexpr std::int64_t enough = 500;
  if (!a.epochs_are_default || !a.from.empty()) return a.epochs;
  return a.epochs * enough / std::clamp(recordings, enough / 10, enough);
}

Settings settings_for(const Arguments& a, const std::vector<rt::Utterance>& utterances) {
  std::vector<std::string> transcripts;
  for (const rt::Utterance& utterance : utterances) transcripts.push_back(utterance.transcript);
  if (!a.from.empty()) return pretrained_settings(a.from, transcripts, a.layers);
  const rt::Units units = a.units == "words" ? rt::Units::words : rt::Units::characters;
  return {.model = a.model,
          .sample_rate = a.sample_rate > 0 ? a.sample_rate : sample_rate_of(utterances),
          .hidden = a.hidden,
          .layers = a.layers,
          .vocabulary = rt::Vocabulary::from_transcripts(units, transcripts)};
}

/// A fine-tuning that the first release began goes on with the vocabulary and the classes that it chose.
void keep_first_vocabulary(Settings& settings, const Arguments& a, rt::Ranks& ranks) {
  if (!a.resume || !settings.pretrained()) return;
  rt::Metadata stored = ranks.rank() == 0 ? checkpoint_metadata(a.folder) : rt::Metadata{};
  std::string vocabulary = stored.contains("speech.classes") ? "" : stored["speech.vocabulary"];
  ranks.broadcast(vocabulary);
  if (vocabulary.empty()) return;
  rt::Metadata metadata = settings.to_metadata();
  metadata.erase("speech.classes");
  metadata["speech.vocabulary"] = vocabulary;
  settings = Settings::from_metadata(metadata, settings.weights);
}

/// A validation set may have words that the training set lacks, and those have no loss.
std::vector<rt::Utterance> within_vocabulary(std::vector<rt::Utterance> utterances, const Settings& settings,
                                             bool verbose) {
  std::erase_if(utterances, [&](const rt::Utterance& utterance) {
    const std::string unknown = settings.vocabulary.unknown_in(utterance.transcript);
    if (!unknown.empty() && verbose)
      std::fprintf(stderr, "%s'%s' is not in the vocabulary, so this is skipped\n", utterance.origin.c_str(),
                   unknown.c_str());
    return !unknown.empty();
  });
  return utterances;
}

void print_epoch(rt::EpochReport report) {
  report.training.resize(1);
  report.validation.resize(std::min(report.validation.size(), std::size_t{1}));
  rt::print_epoch(report);
}

}  // namespace

std::map<std::string, std::string> checkpoint_metadata(const std::string& folder) {
  std::error_code ignored;
  return fs::exists(checkpoint_in(folder), ignored) ? rt::load_metadata(checkpoint_in(folder)) : rt::Metadata{};
}

bool train_command(const Arguments& a, rt::Ranks& ranks) {
  const bool leads = ranks.rank() == 0;
  check_device(a);
  if (std::error_code ignored; fs::equivalent(a.from, a.folder, ignored))
    throw std::runtime_error("--out must be another folder than --from");
  const std::vector<rt::Utterance> utterances = rt::read_utterances(a.manifest);
  Settings settings = settings_for(a, utterances);
  keep_first_vocabulary(settings, a, ranks);
  const Data data = read_data(utterances, settings, std::int64_t{a.cache_megabytes} << 20U, leads);
  if (data.size() == 0 || settings.vocabulary.size() == 0)
    throw std::runtime_error(a.manifest + " has no recording with a transcript to learn from");
  std::optional<Data> validation;
  if (!a.validation.empty()) {
    const auto usable = within_vocabulary(rt::read_utterances(a.validation), settings, leads);
    validation = read_data(usable, settings, /*cache_bytes=*/0, leads);
  }
  if (validation && validation->size() == 0)
    throw std::runtime_error(a.validation + " has no recording to validate on");

  rt::TrainOptions options{.epochs = epochs_for(a, data.size()),
                           .batch = {.sequences = a.batch, .frames = a.batch_frames},
                           .seed = rt::Seed{a.seed},
                           .accumulate = a.accumulate,
                           .clip_norm = 1,
                           .mixed_precision = a.bf16,
                           .patience = a.patience,
                           .average = a.average,
                           .folder = a.folder,
                           .resume = a.resume,
                           .checkpoint_seconds = a.checkpoint_seconds,
                           .metadata = settings.to_metadata(),
                           .notes = a.remembered,
                           .ranks = &ranks,
                           .on_epoch = print_epoch};
  options.notes["option--epochs"] = std::to_string(options.epochs);
  if (settings.pretrained()) options.model_files = descriptions_in(a.from);
  else options.notes["option--sample-rate"] = std::to_string(settings.sample_rate);
  const auto recognizer = recognizer_for(settings, a);
  if (settings.pretrained()) recognizer->check_weights(settings.weights);
  const rt::TrainEnd end = recognizer->train(perturbed(data, settings), validation, a.learning_rate, options);
  const bool ended = end != rt::TrainEnd::interrupted;
  if (leads)
    std::fprintf(stderr,
                 ended ? "saved %s/model.safetensors\n" : "saved %s/checkpoint.safetensors; go on with --resume\n",
                 a.folder.c_str());
  return ended;
}

void eval_command(const Arguments& a) {
  const std::vector<rt::Utterance> utterances = rt::read_utterances(a.manifest);
  const std::vector<std::string> transcripts = Trained(a).transcribe(utterances, a.beam);
  ErrorRate words, characters;
  for (std::size_t i = 0; i < utterances.size(); ++i) {
    const std::string& hypothesis = transcripts[i];
    const std::string& reference = utterances[i].transcript;
    words.add(rt::split_words(hypothesis), rt::split_words(reference));
    characters.add(rt::split_characters(hypothesis), rt::split_characters(reference));
    if (a.show_all || hypothesis != reference)
      std::printf("%s\n  said:  %s\n  heard: %s\n", utterances[i].name.c_str(), reference.c_str(), hypothesis.c_str());
  }
  if (words.total == 0) throw std::runtime_error(a.manifest + " has no words to compare with");
  std::printf("%s errors in %s words\n", std::to_string(words.errors).c_str(), std::to_string(words.total).c_str());
  std::printf("CER %.2f%%\nWER %.2f%%\n", characters.percent(), words.percent());
}

bool transcribe_command(const Arguments& a) {
  std::vector<rt::Utterance> utterances;
  for (const std::string& file : a.files) utterances.push_back({.name = file, .recording = file, .audio = file});
  int unread = 0;
  for (const std::string& line : Trained(a).transcribe(utterances, a.beam, &unread)) std::puts(line.c_str());
  return unread == 0;
}

void align_command(const Arguments& a) {
  const auto [settings, recognizer, bf16] = Trained(a);
  std::vector<rt::Utterance> listed = rt::read_utterances(a.manifest);
  name_recordings(listed);
  std::size_t aligned = 0;
  for (const rt::Utterance& utterance : within_vocabulary(listed, settings, /*verbose=*/true)) {
    const std::vector<int> labels = settings.vocabulary.encode(utterance.transcript);
    const Utterances one{
        features_of(rt::read_audio(utterance, settings.sample_rate), settings),
        Transcripts{labels, rt::Lengths<Words>{labels.size()}, rt::Size<Vocab>{settings.vocabulary.size()}}};
    const rt::MixedPrecision mixed{bf16};
    const std::vector<Steps> steps = recognizer->align(one);
    if (steps.size() != labels.size()) {
      std::fprintf(stderr, "%s%s is too short for its transcript, and is skipped\n", utterance.origin.c_str(),
                   utterance.audio.c_str());
      continue;
    }
    print_ctm(utterance, word_times(labels, steps, rt::lengths<Time>(one.features)[0], settings));
    ++aligned;
  }
  if (aligned == 0) throw std::runtime_error("no recording of " + a.manifest + " could be aligned");
  if (aligned < listed.size())
    std::fprintf(stderr, "%zu of %zu recordings were skipped\n", listed.size() - aligned, listed.size());
}

}  // namespace speech
