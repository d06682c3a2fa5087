// The lengths of a corpus's recordings, without holding their samples.
#pragma once

#include <map>

#include "ragtag/core/threads.hpp"
#include "ragtag/data/audio/read_audio.hpp"
#include "ragtag/io/progress.hpp"

namespace RAGTAG_NAMESPACE {

/// What is known of an utterance's audio.
struct AudioInfo {
  std::int64_t samples = 0;  ///< as many as `read_audio` gives
  int own_rate = 0;          ///< the file's sample rate in Hz, or 0 if `samples` is only an estimate
  float peak = 0;            ///< the largest magnitude of a sample, unless it is an estimate
  std::string problem{};     ///< why it cannot be read, with the line that lists it; empty if it can
};

namespace detail {

inline AudioInfo measure_one(const Utterance& utterance, int sample_rate) try {
  AudioInfo info;
  info.own_rate = stream_audio(utterance, sample_rate, [&](std::span<const float> block) {
    info.samples += std::ssize(block);
    for (const float sample : block) info.peak = std::max(info.peak, std::abs(sample));
  });
  return info;
} catch (const FileError& error) {
  return {.problem = error.what()};
}

/// On all threads.
inline void measure_rows(std::span<const Utterance> utterances, const List<Int>& rows, int sample_rate,
                         std::vector<AudioInfo>& infos) {
  Progress progress("reading", rows.size(), "files");
  const Int round = 16 * Int{threads()};
  for (Int first = 0; first < rows.size(); first += round) {
    const Int count = smaller(round, rows.size() - first);
    parallel_tasks(count, [&](Int i) {
      const Int row = rows[first + i];
      infos.data()[row] = measure_one(utterances.data()[row], sample_rate);
    });
    progress.advance(count);
  }
}

}  // namespace detail

/// Decodes every utterance, on all threads and in constant memory. A file that cannot be read has a `problem`.
inline std::vector<AudioInfo> measure_audio(std::span<const Utterance> utterances, int sample_rate) {
  std::vector<AudioInfo> infos(utterances.size());
  detail::List<detail::Int> rows;
  for (detail::Int row = 0; row < std::ssize(utterances); ++row) rows.push_back(row);
  detail::measure_rows(utterances, rows, sample_rate, infos);
  return infos;
}

/// For a corpus that takes too long to decode. Of each file extension it measures about `probes` utterances, evenly
/// spread. The others' lengths come from their start and end, or from their files' sizes at the probes' median number
/// of samples to a byte. Every missing file has a `problem`, but a damaged one only if it is a probe.
inline std::vector<AudioInfo> estimate_audio(std::span<const Utterance> utterances, int sample_rate,
                                             std::int64_t probes = 100) {
  using detail::Int;
  using detail::List;
  check_positive("estimate_audio", "probes", probes);
  List<double> bytes(std::ssize(utterances));
  detail::parallel_ranges(bytes.size(), bytes.size() * detail::work_per_task, [&](Int begin, Int end) {
    for (Int row = begin; row < end; ++row) {
      bytes[row] = static_cast<double>(detail::os::status_of(utterances.data()[row].audio.string()).size);
    }
  });

  std::vector<AudioInfo> infos(utterances.size());
  List<Int> decoded;
  std::map<std::string, List<Int>> whole_files;  // by their extension
  for (Int row = 0; const Utterance& utterance : utterances) {
    const auto [start, end] = utterance.part;
    constexpr double longest_part = 1e6;
    if (bytes[row] > 0 && end < longest_part) infos.data()[row].samples = std::llround((end - start) * sample_rate);
    else if (bytes[row] > 0 && start == 0 && std::isinf(end)) whole_files[utterance.audio.extension()].push_back(row);
    else decoded.push_back(row);
    ++row;
  }
  for (const auto& [extension, rows] : whole_files) {
    for (Int i = 0; i < rows.size(); i += detail::ceil_div(rows.size(), probes)) decoded.push_back(rows[i]);
  }
  detail::measure_rows(utterances, decoded, sample_rate, infos);

  for (const auto& [extension, rows] : whole_files) {
    std::vector<double> densities;
    for (const Int row : rows) {
      if (infos.data()[row].own_rate > 0)
        densities.push_back(static_cast<double>(infos.data()[row].samples) / bytes[row]);
    }
    std::ranges::sort(densities);
    const double density = densities.empty() ? 0 : densities[densities.size() / 2];
    for (const Int row : rows) {
      if (infos.data()[row].own_rate == 0) infos.data()[row].samples = std::llround(density * bytes[row]);
    }
  }
  return infos;
}

}  // namespace RAGTAG_NAMESPACE
