// How parameters get their first values.
#pragma once

#include <functional>
#include <span>

#include "ragtag/core/random.hpp"

namespace ragtag {

/// Of a weight laid out as [out, in, kernel...]: how many inputs an output sees, and the reverse.
struct Fans {
  std::int64_t in = 1, out = 1;
};

/// Fills a parameter's values, which are row-major in the order of its dims.
using Initializer = std::function<void(std::span<double> values, Fans fans, Rng& rng)>;

namespace init {

inline Initializer constant(double value) {
  return [value](std::span<double> values, Fans, Rng&) {
    for (double& entry : values) entry = value;
  };
}

inline Initializer uniform(double low, double high) {
  if (!(low <= high)) detail::fail("init::uniform: the bounds ", low, " and ", high, " are not in order");
  return [low, high](std::span<double> values, Fans, Rng& rng) {
    for (double& entry : values) entry = low + (high - low) * rng.uniform();
  };
}

inline Initializer normal(double mean = 0, double deviation = 1) {
  if (!(deviation >= 0)) detail::fail("init::normal: the deviation must not be negative, but is ", deviation);
  return [mean, deviation](std::span<double> values, Fans, Rng& rng) {
    for (double& entry : values) entry = mean + deviation * rng.normal();
  };
}

}  // namespace init

namespace detail {

/// PyTorch's default for linear and recurrent layers: uniform within 1 / sqrt(count).
inline Initializer uniform_for(Int count) {
  const double bound = 1 / std::sqrt(static_cast<double>(larger(count, 1)));
  return init::uniform(-bound, bound);
}

}  // namespace detail
}  // namespace ragtag
