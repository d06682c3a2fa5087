// Reads recordings from local files and pipes. All of a recording is read, or the error says why not.
#pragma once

#include <filesystem>
#include <vector>

#include "ragtag/data/audio/decoder.hpp"
#include "ragtag/data/audio/resampler.hpp"
#include "ragtag/data/transcripts/utterance.hpp"

namespace RAGTAG_NAMESPACE {

namespace detail {

/// Calls `consume(samples)` for one block after the other. Returns the recording's own rate at its start.
inline int decode_part(const std::filesystem::path& path, int sample_rate, const TimeSpan& part,
                       std::optional<int> channel, const auto& consume) {
  constexpr double most_overshoot = 0.5;  // in seconds, since the end of a last segment is often rounded up
  check_positive("read_audio", "the sample rate", sample_rate);
  if (!(part.start >= 0 && part.start <= part.end))
    fail("read_audio: a part cannot go from ", part.start, " s to ", part.end, " s");

  AudioDecoder decoder(path, channel);
  const int own_rate = decoder.rate();
  Resampler resampler(sample_rate);
  std::vector<float> samples;
  for (decoder.approach(part.start); !decoder.block().empty(); decoder.advance()) {
    const std::size_t begin = decoder.samples_before(part.start);
    const std::size_t end = decoder.samples_before(part.end);
    resampler.append(decoder.block().subspan(begin, end - begin), decoder.rate(), samples);
    consume(samples);
    samples.clear();
    if (end < decoder.block().size()) break;
  }
  resampler.flush(samples);
  consume(samples);
  decoder.check_channels();
  if (decoder.block().empty()) {
    const double length = decoder.seconds();
    if (part.start > length) decoder.reject("it ends at ", length, " s, before ", part.start, " s");
    if (std::isfinite(part.end) && part.end > length + most_overshoot)
      decoder.reject("it ends at ", length, " s, before ", part.end, " s");
  }
  return own_rate;
}

}  // namespace detail

/// Reads an utterance's part of its audio file in constant memory, as one channel at `sample_rate` Hz: calls
/// `consume(samples)` with a span of floats for one block after the other. Returns the file's own rate at its start.
/// A `FileError` names the line that lists the recording, and a segment's name.
inline int stream_audio(const Utterance& utterance, int sample_rate, const auto& consume) try {
  return detail::decode_part(utterance.audio, sample_rate, utterance.part, utterance.channel, consume);
} catch (const FileError& error) {
  const bool is_segment = utterance.part.start > 0 || std::isfinite(utterance.part.end);
  detail::fail<FileError>(utterance.origin, error.what(), is_segment ? " (segment '" + utterance.name + "')" : "");
}

/// A recording's own sample rate in Hz, at its start. Throws `FileError` if the file is missing, or broken there.
inline int audio_sample_rate(const std::filesystem::path& path) { return detail::AudioDecoder(path).rate(); }

/// The length that a file's header states or suggests, if any. It may be wrong, so it is only good for showing
/// progress.
inline std::optional<double> stated_audio_seconds(const std::filesystem::path& path) {
  return detail::AudioDecoder(path).stated_seconds();
}

/// Reads an utterance's part of its audio file, as one channel at `sample_rate` Hz.
/// A `FileError` names the line that lists the recording, and a segment's name.
inline std::vector<float> read_audio(const Utterance& utterance, int sample_rate) {
  std::vector<float> samples;
  stream_audio(utterance, sample_rate,
               [&](std::span<const float> block) { samples.insert(samples.end(), block.begin(), block.end()); });
  return samples;
}

/// Reads a recording (WAV, FLAC, Ogg, MP3 and others), or a part of it, from a file or a pipe. The result is the mean
/// of its channels at `sample_rate` Hz, with a full scale of 1. Throws `FileError` if the file is missing, damaged or
/// cut short, or if it lacks the part.
inline std::vector<float> read_audio(const std::filesystem::path& path, int sample_rate, const TimeSpan& part = {}) {
  std::vector<float> samples;
  detail::decode_part(path, sample_rate, part, /*channel=*/{},
                      [&](std::span<const float> block) { samples.insert(samples.end(), block.begin(), block.end()); });
  return samples;
}

}  // namespace RAGTAG_NAMESPACE
