// How parameters get their first values.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "ragtag/core/random.hpp"

namespace RAGTAG_NAMESPACE {

/// The fan in and fan out of a weight that is laid out as [out, in, kernel...].
struct Fans {
  std::int64_t in = 1;    ///< how many inputs an output depends on
  std::int64_t out = 1;   ///< how many outputs an input affects
  std::int64_t rows = 1;  ///< the size of the first dim
};

/// Fills a parameter's values, which are row-major in the order of its dims.
using Initializer = std::function<void(std::span<double> values, Fans fans, Rng& rng)>;

namespace init {

/// Every value is `value`. PyTorch's `nn.init.constant_`.
inline Initializer constant(double value) {
  return [value](std::span<double> values, Fans, Rng&) {
    for (double& entry : values) entry = value;
  };
}

/// Uniform between `low` and `high`. PyTorch's `nn.init.uniform_`.
inline Initializer uniform(double low, double high) {
  if (!(low <= high)) detail::fail("init::uniform: the bounds ", low, " and ", high, " are not in order");
  return [low, high](std::span<double> values, Fans, Rng& rng) {
    for (double& entry : values) entry = low + (high - low) * rng.uniform();
  };
}

/// Normal, with this mean and standard deviation. PyTorch's `nn.init.normal_`.
inline Initializer normal(double mean = 0, double deviation = 1) {
  check_not_negative("init::normal", "the deviation", deviation);
  return [mean, deviation](std::span<double> values, Fans, Rng& rng) {
    for (double& entry : values) entry = mean + deviation * rng.normal();
  };
}

/// Options of `rt::init::variance_scaling`.
struct VarianceScalingOptions {
  double scale = 1;     ///< the variance times the fan
  double in_share = 1;  ///< fan = in_share * fan in + (1 - in_share) * fan out
  bool normal = false;  ///< draws from a normal distribution, and not a uniform one
};

/// Values of mean 0 and variance scale / fan.
inline Initializer variance_scaling(VarianceScalingOptions options) {
  if (!(options.scale > 0 && options.in_share >= 0 && options.in_share <= 1)) {
    detail::fail("init::variance_scaling: the scale (", options.scale, ") must be positive, and in_share (",
                 options.in_share, ") from 0 to 1");
  }
  return [options](std::span<double> values, Fans fans, Rng& rng) {
    if (values.empty()) return;
    const double fan =
        options.in_share * static_cast<double>(fans.in) + (1 - options.in_share) * static_cast<double>(fans.out);
    const double deviation = std::sqrt(options.scale / fan);
    const double bound = std::sqrt(3.0) * deviation;
    const Initializer draw = options.normal ? normal(0, deviation) : uniform(-bound, bound);
    draw(values, fans, rng);
  };
}

/// Uniform, with variance 2 / (fan in + fan out). PyTorch's `nn.init.xavier_uniform_`.
inline Initializer glorot_uniform() { return variance_scaling({.in_share = 0.5}); }

/// Normal, with variance 2 / (fan in + fan out). PyTorch's `nn.init.xavier_normal_`.
inline Initializer glorot_normal() { return variance_scaling({.in_share = 0.5, .normal = true}); }

/// Uniform, with variance 2 / fan in. PyTorch's `nn.init.kaiming_uniform_`.
inline Initializer he_uniform() { return variance_scaling({.scale = 2}); }

/// Normal, with variance 2 / fan in. PyTorch's `nn.init.kaiming_normal_`.
inline Initializer he_normal() { return variance_scaling({.scale = 2, .normal = true}); }

/// Orthogonal rows of length `gain`; or columns, if there are fewer of those. PyTorch's `nn.init.orthogonal_`.
inline Initializer orthogonal(double gain = 1) {
  return [gain](std::span<double> values, Fans fans, Rng& rng) {
    if (values.empty()) return;
    const auto rows = static_cast<std::size_t>(fans.rows);
    const std::size_t columns = values.size() / rows;
    const std::size_t count = std::min(rows, columns);
    const std::size_t length = std::max(rows, columns);
    std::vector<double> basis(values.size());
    normal()(basis, fans, rng);
    for (std::size_t i = 0; i < count; ++i) {  // Gram-Schmidt
      double* const current = &basis[i * length];
      for (const double* other = basis.data(); other < current; other += length) {
        const double projection = std::inner_product(current, current + length, other, 0.0);
        for (std::size_t k = 0; k < length; ++k) current[k] -= projection * other[k];
      }
      const double norm = std::sqrt(std::inner_product(current, current + length, current, 0.0));
      for (std::size_t k = 0; k < length; ++k) {
        current[k] /= norm;
        const std::size_t position = rows <= columns ? i * columns + k : k * columns + i;
        values[position] = gain * current[k];
      }
    }
  };
}

/// The given values in row-major order, such as a tensor's `values()`. There must be as many as the parameter has.
template <class Range>
Initializer from_values(const Range& given) {
  return [copy = std::vector<double>(std::begin(given), std::end(given))](std::span<double> values, Fans, Rng&) {
    if (copy.size() != values.size())
      detail::fail<ShapeError>("init::from_values: got ", copy.size(), " values for a parameter of ", values.size());
    std::copy(copy.begin(), copy.end(), values.begin());
  };
}

/// Uniform within 1 / sqrt(fan_in), which is PyTorch's default. For a bias, whose own shape does not tell its fan in.
inline Initializer fan_in_uniform(std::int64_t fan_in) {
  const double bound = 1 / std::sqrt(static_cast<double>(detail::larger(fan_in, 1)));
  return uniform(-bound, bound);
}

}  // namespace init
}  // namespace RAGTAG_NAMESPACE
