// Which sequences go into each batch of an epoch.
#pragma once

#include <algorithm>

#include "ragtag/core/ranks.hpp"
#include "ragtag/data/dataset.hpp"

namespace RAGTAG_NAMESPACE {

/// How an epoch's sequences are grouped into batches.
struct BatchOptions {
  std::int64_t sequences = 16;  ///< the most sequences in a batch
  std::int64_t frames = 0;      ///< the most frames in a batch, or 0 for no limit; a longer sequence is a batch alone
  bool shuffle = true;          ///< whether the order is random, or that of the data set
  std::int64_t bucket = 1;      ///< so many sequences at a time are sorted by length, so that a batch's are alike
};

/// For each batch, its sequences' rows in the data set.
using BatchPlan = std::vector<std::vector<std::int64_t>>;

/// Groups `data.sequences()` into the batches of one epoch, each sequence once. The same seed gives the same plan.
inline BatchPlan plan_batches(const std::vector<SequenceInfo>& sequences, const BatchOptions& options, Seed seed = {}) {
  check_positive("plan_batches", "sequences", options.sequences);
  check_not_negative("plan_batches", "frames", options.frames);
  check_positive("plan_batches", "bucket", options.bucket);
  const auto frames_of = [&](std::int64_t row) { return sequences[static_cast<std::size_t>(row)].frames; };
  Rng rng{seed};
  detail::List<detail::Int> rows = detail::all_rows(std::ssize(sequences));
  if (options.shuffle) shuffle(rows, rng);
  for (auto first = rows.begin(); options.bucket > 1 && first != rows.end();) {
    const auto last = first + detail::smaller(options.bucket, rows.end() - first);
    detail::sort_stably(&*first, last - first, [&](auto a, auto b) { return frames_of(a) < frames_of(b); });
    first = last;
  }
  BatchPlan batches;
  std::int64_t frames = 0;
  for (const std::int64_t row : rows) {
    frames += frames_of(row);
    const bool has_too_many_frames = options.frames > 0 && frames > options.frames;
    if (batches.empty() || std::ssize(batches.back()) == options.sequences || has_too_many_frames) {
      batches.emplace_back();
      frames = frames_of(row);
    }
    batches.back().push_back(row);
  }
  if (options.shuffle && options.bucket > 1) shuffle(batches, rng);
  return batches;
}

/// The rows of a batch that this rank loads in data-parallel training. Each row goes to one rank, and all ranks get
/// about the same number of frames. A rank may get none.
inline std::vector<std::int64_t> share_of_batch(const std::vector<SequenceInfo>& sequences,
                                                std::vector<std::int64_t> rows, const Ranks& ranks) {
  for (const std::int64_t row : rows) detail::info_of(sequences, row);
  if (ranks.size() == 1) return rows;
  const auto frames_of = [&](std::int64_t row) { return sequences[static_cast<std::size_t>(row)].frames; };
  detail::sort_stably(rows.data(), std::ssize(rows), [&](auto a, auto b) { return frames_of(a) > frames_of(b); });
  detail::List<detail::Int> loads(ranks.size());
  std::vector<std::int64_t> own;
  for (const std::int64_t row : rows) {
    const auto lightest = std::min_element(loads.begin(), loads.end());
    *lightest += detail::larger(frames_of(row), 1);
    if (lightest - loads.begin() == ranks.rank()) own.push_back(row);
  }
  return own;
}

}  // namespace RAGTAG_NAMESPACE
