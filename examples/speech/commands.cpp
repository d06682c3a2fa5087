#include "commands.hpp"

#include <unistd.h>

#include <cstdio>
#include <ragtag/io/load.hpp>
#include <ragtag/losses/edit_distance.hpp>
#include <set>

#include "text.hpp"

namespace speech {
namespace {

namespace fs = std::filesystem;
namespace rt = ragtag;

fs::path model_file(const fs::path& folder) { return folder / "model.safetensors"; }

/// Better to fail now than after the training.
void prepare_output(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (!error && fs::is_directory(model_file(folder))) error = std::make_error_code(std::errc::is_a_directory);
  if (error) throw std::runtime_error("cannot write " + model_file(folder).string() + ": " + error.message());
}

std::vector<std::string> recognize_all(const Engine& engine, const fs::path& folder,
                                       const std::vector<Recording>& recordings) {
  const fs::path file = model_file(folder);
  const Settings settings = Settings::from_metadata(rt::load_metadata(file), file.string());
  return engine.recognize(read_utterances(recordings, settings.sample_rate), settings, file);
}

struct ErrorRate {
  std::int64_t errors = 0, total = 0;

  void add(const std::vector<std::string>& heard, const std::vector<std::string>& said) {
    errors += rt::edit_distance(heard, said);
    total += std::ssize(said);
  }
  double percent() const { return 100.0 * static_cast<double>(errors) / static_cast<double>(total); }
};

}  // namespace

void train_command(const Engine& engine, const fs::path& manifest, const fs::path& folder, Settings settings,
                   const TrainOptions& options) {
  const std::vector<Recording> recordings = read_manifest(manifest);
  std::set<std::string> units;
  for (const Recording& recording : recordings) {
    for (std::string& unit : settings.split(recording.transcript)) units.insert(std::move(unit));
  }
  settings.vocabulary.assign(units.begin(), units.end());

  std::vector<Utterance> all = read_utterances(recordings, settings.sample_rate), usable;
  std::size_t frames = 0, labels = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i].labels = settings.encode(recordings[i].transcript);
    if (!all[i].fits_labels(settings.stride())) {
      std::fprintf(stderr, "%sskipping %s, which is too short for its transcript\n", recordings[i].origin.c_str(),
                   recordings[i].audio.c_str());
      continue;
    }
    frames += all[i].frames();
    labels += all[i].labels.size();
    usable.push_back(std::move(all[i]));
  }
  if (labels == 0) throw std::runtime_error(manifest.string() + " has no recording with a transcript to learn from");
  prepare_output(folder);
  std::fprintf(stderr, "%zu recordings (%zu skipped), %.1f minutes, %zu different %s\n", usable.size(),
               all.size() - usable.size(), static_cast<double>(frames) / 6000, units.size(), settings.units.c_str());
  engine.train(std::move(usable), settings, options, model_file(folder));
  std::fprintf(stderr, "saved %s\n", model_file(folder).c_str());
}

void eval_command(const Engine& engine, const fs::path& folder, const fs::path& manifest, bool show_all) {
  const std::vector<Recording> recordings = read_manifest(manifest);
  const std::vector<std::string> transcripts = recognize_all(engine, folder, recordings);
  ErrorRate words, characters;
  for (std::size_t i = 0; i < recordings.size(); ++i) {
    const std::string &heard = transcripts[i], &said = recordings[i].transcript;
    words.add(split_words(heard), split_words(said));
    characters.add(split_characters(heard), split_characters(said));
    if (show_all || heard != said)
      std::printf("%s\n  said:  %s\n  heard: %s\n", recordings[i].audio.c_str(), said.c_str(), heard.c_str());
  }
  if (words.total == 0) throw std::runtime_error(manifest.string() + " has no words to compare with");
  std::printf("%s errors in %s words\n", std::to_string(words.errors).c_str(), std::to_string(words.total).c_str());
  std::printf("CER %.2f%%\nWER %.2f%%\n", characters.percent(), words.percent());
}

void transcribe_command(const Engine& engine, const fs::path& folder, const std::vector<std::string>& files) {
  std::vector<Recording> recordings;
  recordings.reserve(files.size());
  for (const std::string& file : files) recordings.push_back({file, "", ""});
  for (const std::string& transcript : recognize_all(engine, folder, recordings)) std::puts(transcript.c_str());
}

}  // namespace speech
