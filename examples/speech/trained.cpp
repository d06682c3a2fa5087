#include "trained.hpp"

#include "published.hpp"

namespace speech {

std::map<std::string, std::string> checkpoint_metadata(const std::string& folder) {
  std::error_code ignored;
  return std::filesystem::exists(checkpoint_in(folder), ignored) ? rt::load_metadata(checkpoint_in(folder))
                                                                 : rt::Metadata{};
}

void check_device([[maybe_unused]] const Machine& machine) {
#ifdef RAGTAG_DEVICE_NAME
  if (machine.device != "cpu") start_device();
#endif
}

std::unique_ptr<Recognizer> recognizer_for(const Settings& settings, rt::Seed seed,
                                           [[maybe_unused]] const Machine& machine) {
#ifdef RAGTAG_DEVICE_NAME
  if (machine.device != "cpu") return make_on_device(settings, seed);
#endif
  if (settings.is_whisper()) return make_whisper(settings);
  if (settings.pretrained()) return make_pretrained(settings, seed);
  return make_own(settings, seed);
}

Trained::Trained(const std::filesystem::path& folder, const Machine& machine)
    : machine_(machine), file_(folder / "model.safetensors") {
  using std::filesystem::exists;
  check_device(machine);
  if (machine_.memory_megabytes == 0) machine_.memory_megabytes = default_memory_megabytes();
  std::error_code ignored;
  if (!exists(file_, ignored) && exists(checkpoint_in(folder), ignored)) file_ = checkpoint_in(folder);
  const rt::Metadata metadata = rt::load_metadata(file_);
  const bool is_published = !metadata.contains("speech.model") && exists(folder / "config.json", ignored);
  if (is_published || (metadata.contains("speech.model") && metadata.at("speech.model") == "whisper")) {
    settings_ = published_settings(folder, file_);
    if (metadata.contains("speech.normalize")) settings_.normalize = metadata.at("speech.normalize");
  } else {
    settings_ = Settings::from_metadata(metadata, file_);
  }
  recognizer_ = recognizer_for(settings_, rt::Seed{1}, machine);
  if (!settings_.pretrained()) recognizer_->load(file_);
  recognizer_->check_weights(file_);
}

std::optional<std::vector<float>> Trained::read_within_memory(const rt::Utterance& utterance, Task task,
                                                              std::int64_t labels) const {
  const auto lack_for = [&](std::int64_t samples) {
    return lack_of_memory(task, utterance, samples, labels, settings_, machine_.memory_megabytes);
  };
  std::vector<float> samples;
  std::int64_t count = 0;
  rt::stream_audio(utterance, settings_.sample_rate, [&](std::span<const float> block) {
    count += std::ssize(block);
    if (lack_for(count).empty()) samples.insert(samples.end(), block.begin(), block.end());
  });
  if (lack_for(count).empty()) return samples;
  std::fprintf(stderr, "%s\n", lack_for(count).c_str());
  return {};
}

int Trained::listen(std::span<const rt::Utterance> utterances, bool skip_unreadable,
                    const std::function<void(Heard)>& use) const {
  constexpr std::size_t most_at_once = 16;
  rt::Progress progress("recognising", std::ssize(utterances), "files");
  std::vector<Features> batch;
  double megabytes = 0;
  const auto run_batch = [&] {
    const rt::MixedPrecision mixed{machine_.bf16};
    Heard heard = recognizer_->listen(rt::concat_batches(batch));
    progress.clear();
    use(std::move(heard));
    progress.advance(std::ssize(batch));
    batch.clear();
    megabytes = 0;
  };

  int skipped = 0;
  for (const rt::Utterance& utterance : utterances) {
    std::optional<std::vector<float>> samples;
    try {
      samples = read_within_memory(utterance, Task::recognizing, /*labels=*/0);
    } catch (const rt::FileError& error) {
      if (!skip_unreadable) throw;
      progress.clear();
      std::fprintf(stderr, "speech: %s\n", error.what());
    }
    if (!samples) {
      ++skipped;
      samples.emplace();
    }
    const double own = bytes_needed(Task::recognizing, std::ssize(*samples), /*label_count=*/0, settings_) / megabyte;
    const bool is_full =
        batch.size() == most_at_once || megabytes + own > static_cast<double>(machine_.memory_megabytes);
    if (is_full && !batch.empty()) run_batch();
    batch.push_back(features_of(*samples, settings_));
    megabytes += own;
  }
  if (!batch.empty()) run_batch();
  return skipped;
}

std::optional<std::pair<std::vector<Steps>, std::int64_t>> Trained::align(const rt::Utterance& utterance,
                                                                          const std::vector<int>& labels) const {
  const auto samples = read_within_memory(utterance, Task::aligning, std::ssize(labels));
  if (!samples) return {};
  const Utterances one = utterance_of(*samples, labels, settings_);
  const rt::MixedPrecision mixed{machine_.bf16};
  const std::vector<Steps> steps = recognizer_->align(one);
  if (steps.size() == labels.size()) return std::pair{steps, rt::lengths<Time>(one.features)[0]};
  std::fprintf(stderr, "%s%s is too short for its transcript, and is skipped\n", utterance.origin.c_str(),
               utterance.audio.c_str());
  return {};
}

}  // namespace speech
