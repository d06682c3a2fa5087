#include "data.hpp"

#include "memory.hpp"

namespace speech {
namespace {

/// CTC needs a step of the model for each label, and one more between equal neighbours.
template <class T>
bool fits(std::span<const T> labels, std::int64_t frames, const Settings& settings) {
  std::int64_t steps = std::ssize(labels);
  for (std::size_t i = 1; i < labels.size(); ++i) steps += labels[i] == labels[i - 1] ? 1 : 0;
  return steps <= frames / settings.stride() - (settings.pretrained() ? 1 : 0);
}

/// Speed perturbation, by skipping or repeating frames, and a random gain and spectral tilt. Normalising each recording
/// makes a word's features depend on the words around it, and the last two teach the model to look past that.
std::vector<float> perturbed(std::span<const float> features, int stride, rt::Rng& rng) {
  const auto within = [&](double spread) { return 1 + spread * (2 * rng.uniform() - 1); };
  const double speed = within(0.15);
  const auto gain = static_cast<float>(within(0.2));
  std::array<float, mel_bands> tilt{};
  for (int wave = 0; wave < 4; ++wave) {
    const double height = 0.25 * rng.normal();
    const double step = std::numbers::pi * wave / (mel_bands - 1);
    for (std::size_t band = 0; band < mel_bands; ++band)
      tilt[band] += static_cast<float>(height * std::cos(step * static_cast<double>(band)));
  }
  std::vector<float> changed;
  const double start = 0.5 + (stride - 1) * rng.uniform();
  for (std::size_t count = 0;; ++count) {
    const std::size_t first = mel_bands * static_cast<std::size_t>(start + speed * static_cast<double>(count));
    if (first >= features.size()) return changed;
    changed.resize(changed.size() + mel_bands);
    for (std::size_t band = 0; band < mel_bands; ++band)
      changed[count * mel_bands + band] = gain * features[first + band] + tilt[band];
  }
}

/// Why a recording of this length cannot be learnt from, or an empty string.
std::string obstacle(const rt::Utterance& utterance, std::int64_t samples, std::span<const int> labels,
                     const Settings& settings, std::int64_t memory_megabytes) {
  if (settings.is_whisper() && samples > settings.pretraining.most_samples)
    return utterance.origin + utterance.name + " is longer than Whisper's window, and is skipped";
  if (settings.is_whisper() && std::ssize(labels) > settings.pretraining.most_labels)
    return utterance.origin + utterance.name + " has more text than Whisper can write, and is skipped";
  if (!settings.is_whisper() && !fits(labels, settings.frames_of(samples), settings))
    return utterance.origin + utterance.name + " is too short for its transcript, and is skipped";
  return lack_of_memory(Task::training, utterance, samples, std::ssize(labels), settings, memory_megabytes);
}

class Loader {
 public:
  Loader(Recordings recordings, Settings settings, DataOptions options)
      : recordings_(std::move(recordings)), settings_(std::move(settings)), options_(std::move(options)) {}

  Utterances load(const Data::Rows& rows, rt::Rng& rng) const {
    std::vector<Utterances> each;
    for (const std::int64_t row : rows) each.push_back(load_one(static_cast<std::size_t>(row), rng));
    return rows.empty() ? rt::take(utterance_of({}, {}, settings_), rows) : rt::concat_batches(each);
  }

 private:
  Utterances load_one(std::size_t row, rt::Rng& rng) const {
    const rt::Utterance& utterance = recordings_.utterances[row];
    const std::vector<int> labels = settings_.labels_of(utterance.transcript);
    std::vector<float> samples;
    std::string problem;
    try {
      samples = rt::read_audio(utterance, settings_.sample_rate);
      problem = obstacle(utterance, std::ssize(samples), labels, settings_, options_.memory_megabytes);
    } catch (const rt::FileError& error) {
      if (!recordings_.is_estimate) throw;
      problem = std::string(error.what()) + "; it is skipped";
    }
    if (!recordings_.is_estimate && std::ssize(samples) != recordings_.audio[row].samples)
      throw rt::FileError(utterance.origin + utterance.audio.string() + " has changed");
    if (problem.empty()) return utterance_of(options_.surroundings(std::move(samples), rng), labels, settings_);

    const std::scoped_lock lock(mutex_);
    if (named_.insert(row).second) std::fprintf(stderr, "%s\n", problem.c_str());
    return utterance_of({}, {}, settings_);
  }

  Recordings recordings_;
  Settings settings_;
  DataOptions options_;
  mutable std::mutex mutex_;
  mutable std::set<std::size_t> named_;
};

}  // namespace

Features features_of(const std::vector<float>& samples, const Settings& settings) {
  if (!settings.pretrained()) return settings.features_of(samples);
  return Features{samples, rt::Lengths<Time>{samples.size()}, rt::Size<Bands>{1}};
}

Utterances utterance_of(const std::vector<float>& samples, const std::vector<int>& labels, const Settings& settings) {
  return {features_of(samples, settings),
          Transcripts{labels, rt::Lengths<Words>{labels.size()}, rt::Size<Vocab>{settings.label_count()}}};
}

Recordings scan_recordings(std::vector<rt::Utterance> utterances, int sample_rate, bool estimate) {
  std::vector<rt::AudioInfo> audio =
      estimate ? rt::estimate_audio(utterances, sample_rate) : rt::measure_audio(utterances, sample_rate);
  const auto is_broken = [](const rt::AudioInfo& info) { return !info.problem.empty(); };
  if (const auto broken = std::ranges::count_if(audio, is_broken); broken > 0) {
    const std::string others =
        broken > 1 ? " (and " + std::to_string(broken - 1) + " more, which `speech check` lists)" : "";
    throw rt::FileError(std::ranges::find_if(audio, is_broken)->problem + others);
  }
  return {.utterances = std::move(utterances), .audio = std::move(audio), .is_estimate = estimate};
}

std::vector<float> Surroundings::operator()(std::vector<float> samples, rt::Rng& rng) const {
  if (impulse_responses && rng.uniform() < share) samples = rt::reverberate(samples, impulse_responses->draw(rng));
  if (!noises || rng.uniform() >= share) return samples;
  const std::vector<float> noise = noises->draw(rng, std::ssize(samples));
  return rt::add_noise(std::move(samples), noise, min_snr + (max_snr - min_snr) * rng.uniform());
}

Data make_data(Recordings recordings, const Settings& settings, DataOptions options) {
  std::vector<rt::SequenceInfo> sequences;
  Data::Rows usable;
  double seconds = 0;
  for (const rt::Utterance& utterance : recordings.utterances) {
    const std::int64_t samples = recordings.audio[sequences.size()].samples;
    const std::string problem =
        recordings.is_estimate
            ? lack_of_memory(Task::training, utterance, samples, /*labels=*/0, settings, options.memory_megabytes)
            : obstacle(utterance, samples, settings.labels_of(utterance.transcript), settings,
                       options.memory_megabytes);
    if (problem.empty()) {
      usable.push_back(std::ssize(sequences));
      seconds += static_cast<double>(samples) / settings.sample_rate;
    } else if (options.verbose) {
      std::fprintf(stderr, "%s\n", problem.c_str());
    }
    sequences.push_back({.name = utterance.name, .frames = settings.frames_of(samples)});
  }
  if (options.verbose) {
    std::fprintf(stderr, "%zu recordings (%zu skipped), %s%.1f minutes\n", usable.size(),
                 sequences.size() - usable.size(), recordings.is_estimate ? "about " : "", seconds / 60);
  }
  const bool varies = options.surroundings.noises || options.surroundings.impulse_responses;
  const std::int64_t cache_bytes = options.cache_megabytes << 20U;
  const auto loader = std::make_shared<const Loader>(std::move(recordings), settings, std::move(options));
  const Data data = Data(std::move(sequences), [loader](const Data::Rows& rows, rt::Rng& rng) {
                      return loader->load(rows, rng);
                    }).subset(usable);
  return varies ? data : data.cached(cache_bytes);
}

Data perturbed(const Data& data, const Settings& settings) {
  if (settings.pretrained()) return data;
  return data.map([=](const Utterances& batch, rt::Rng& rng) {
    std::vector<float> values;
    std::vector<std::int64_t> lengths;
    for (std::int64_t i = 0; i < rt::size<Batch>(batch.words); ++i) {
      const std::vector<float> changed = perturbed(batch.features.values(i), settings.stride(), rng);
      std::span<const float> own = batch.features.values(i);
      if (fits(batch.words.values(i), std::ssize(changed) / mel_bands, settings)) own = changed;
      values.insert(values.end(), own.begin(), own.end());
      lengths.push_back(std::ssize(own) / mel_bands);
    }
    return Utterances{Features{values, rt::Lengths<Time>{lengths}, rt::Size<Bands>{mel_bands}}, batch.words};
  });
}

}  // namespace speech
