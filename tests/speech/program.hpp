// Runs the speech program on recordings of tones.
#pragma once

#include "recordings.hpp"
#include "run_program.hpp"

inline Outcome speech(const ScratchFolder& folder, const std::string& arguments, const std::string& before = "") {
  return run_program(folder, SPEECH_PROGRAM, arguments, before);
}

/// Writes NAME.tsv and its recordings of three different "words", in noise.
inline void write_set(const ScratchFolder& folder, const std::string& name, int count, rt::Rng& rng) {
  std::vector<std::pair<std::string, double>> words{{"lo", 400}, {"mid", 1100}, {"hi", 2600}};
  std::string manifest;
  for (int i = 0; i < count; ++i) {
    rt::shuffle(words, rng);
    auto samples = tones({words[0].second, words[1].second, words[2].second}, 8000);
    for (float& sample : samples) sample += static_cast<float>(0.01 * rng.normal());
    const std::string file = name + std::to_string(i) + ".wav";
    write_audio(folder / file, samples, 8000, 1, SF_FORMAT_WAV | SF_FORMAT_PCM_16);
    manifest.append(file)
        .append("\t")
        .append(words[0].first)
        .append(" ")
        .append(words[1].first)
        .append(" ")
        .append(words[2].first)
        .append("\n");
  }
  folder.write(name + ".tsv", manifest);
}

/// A folder with train.tsv.
struct Tones {
  ScratchFolder folder;
  rt::Rng rng{seed};

  Tones() { write_set(folder, "train", 48, rng); }

  Outcome run(const std::string& arguments) const {
    const Outcome outcome = speech(folder, arguments);
    REQUIRE_MESSAGE(outcome.succeeded, outcome.errors);
    return outcome;
  }
  void refused(const std::string& arguments, const std::string& cause) const {
    const Outcome outcome = speech(folder, arguments);
    CHECK_FALSE(outcome.succeeded);
    check_message(outcome.errors, cause);
  }
};
