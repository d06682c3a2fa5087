// Recordings and their transcripts as a corpus.
#pragma once

#include "ragtag/data/audio/read_audio.hpp"
#include "ragtag/data/corpus.hpp"
#include "ragtag/data/transcripts/vocabulary.hpp"
#include "ragtag/io/progress.hpp"

namespace RAGTAG_NAMESPACE {

/// A corpus with a sequence for each utterance, for `dataset_of`. It has two streams: "audio", the samples at
/// `sample_rate` Hz, for a tensor `[Batch, Time]`; and "labels", the encoded transcript, for labels `[Batch, Words]`.
/// Each file is read once now, to check it and to count its samples, and again whenever a batch needs it.
/// Throws `FileError` if a file cannot be read, or a transcript has a unit that the vocabulary lacks.
inline Corpus audio_corpus(const std::vector<Utterance>& utterances, int sample_rate, const Vocabulary& vocabulary) {
  struct Entry {
    Utterance utterance;
    std::int64_t samples;
    std::vector<int> labels;
  };
  const auto entries = std::make_shared<detail::List<Entry>>();
  Corpus corpus;
  Progress progress("reading", std::ssize(utterances), "files");
  for (const Utterance& utterance : utterances) {
    if (const std::string unknown = vocabulary.unknown_in(utterance.transcript); !unknown.empty())
      detail::fail<FileError>(utterance.origin, "'", unknown, "' is not in the vocabulary");
    const std::int64_t samples = std::ssize(read_audio(utterance, sample_rate));
    entries->push_back({.utterance = utterance, .samples = samples, .labels = vocabulary.encode(utterance.transcript)});
    corpus.names.push_back(utterance.name);
    progress.advance();
  }

  const auto audio_shape = [entries](std::int64_t i) { return std::vector{(*entries)[i].samples}; };
  const auto read_samples = [entries, sample_rate](std::int64_t i, std::span<double> values) {
    const Utterance& utterance = (*entries)[i].utterance;
    const std::vector<float> samples = read_audio(utterance, sample_rate);
    if (samples.size() != values.size())
      detail::fail<FileError>(utterance.origin, utterance.audio.string(), " has changed");
    std::ranges::copy(samples, values.begin());
  };
  corpus.streams["audio"] = {.sequences = entries->size(), .shape = audio_shape, .read = read_samples};

  const auto labels_shape = [entries](std::int64_t i) {
    return std::vector<std::int64_t>{std::ssize((*entries)[i].labels)};
  };
  const auto read_labels = [entries](std::int64_t i, std::span<double> values) {
    std::ranges::copy((*entries)[i].labels, values.begin());
  };
  corpus.streams["labels"] = {.sequences = entries->size(),
                              .shape = labels_shape,
                              .read = read_labels,
                              .integers = true,
                              .classes = vocabulary.size(),
                              .labels = vocabulary.entries()};
  return corpus;
}

}  // namespace RAGTAG_NAMESPACE
