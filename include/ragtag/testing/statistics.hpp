// Order statistics of timings, which a few slow samples do not spoil as they would a mean.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <vector>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The smallest of the sorted samples that at least a `share` of them do not exceed.
inline double percentile(const std::vector<double>& sorted, double share) {
  const auto rank = static_cast<std::size_t>(std::ceil(share * static_cast<double>(sorted.size())));
  return sorted[std::max<std::size_t>(rank, 1) - 1];
}

/// A median, and the bounds of a 95% confidence interval for it.
struct Median {
  double value;
  double low;
  double high;
};

/// With fewer samples, even their whole range holds the true median less than 95% of the time.
inline constexpr std::size_t fewest_samples_for_median = 6;

/// The interval is that of the sign test, which assumes no distribution. Each sample is below the true median with
/// probability 1/2, so the k-th smallest of n is above it with probability P(Binomial(n, 1/2) < k). The bounds are the
/// k-th samples from both ends, for the largest k that keeps this within 2.5%.
inline Median median_of(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  const std::size_t count = samples.size();
  double log_probability = -static_cast<double>(count) * std::numbers::ln2;  // of exactly `outside` samples below
  double tail = std::exp(log_probability);
  std::size_t outside = 0;
  while (outside < count / 2) {
    log_probability += std::log(static_cast<double>(count - outside) / static_cast<double>(outside + 1));
    tail += std::exp(log_probability);
    if (tail > 0.025) break;
    ++outside;
  }
  return {.value = (samples[(count - 1) / 2] + samples[count / 2]) / 2,
          .low = samples[outside],
          .high = samples[count - 1 - outside]};
}

}  // namespace RAGTAG_NAMESPACE::detail
