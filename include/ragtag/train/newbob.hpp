// Newbob: the learning rate of each epoch follows from how much the epochs before it gained.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "ragtag/core/error.hpp"

namespace RAGTAG_NAMESPACE {

/// How `rt::Newbob` measures the change of the monitored figure from one epoch to the next.
enum class NewbobChange : std::uint8_t {
  relative,         ///< the difference, divided by the newer figure
  relative_to_old,  ///< the difference, divided by the older figure
  absolute,         ///< the difference
};

/// RETURNN's control of the learning rate. It gives each epoch a factor for the optimiser's rate: that of the epoch
/// before, times `decay` if the monitored figure has not fallen enough.
struct Newbob {
  double threshold = -0.01;                      ///< a change above this lowers the rate
  double decay = 0.5;                            ///< above 0, and at most 1
  double growth = 1;                             ///< multiplies the rate after a change below `growth_threshold`
  std::optional<double> growth_threshold{};      ///< by default `threshold`
  NewbobChange change = NewbobChange::relative;  ///< how a change is measured
  bool per_rate = false;                         ///< divides each change by the factor that brought it about
  std::int64_t mean_of = 1;                      ///< decides by the mean of the last so many changes
  std::int64_t interval = 1;                     ///< decides only after every so many epochs
  std::int64_t hold = 0;                         ///< keeps each rate for at least so many epochs
  double least_factor = 0;                       ///< decay stops here
  std::vector<double> first_factors{};           ///< those of the first epochs, whatever their figures
};

namespace detail {

inline void check_newbob(const Newbob& newbob) {
  check_positive("Newbob", "decay", newbob.decay);
  check_probability("Newbob", "decay", newbob.decay);
  check_positive("Newbob", "growth", newbob.growth);
  check_positive("Newbob", "mean_of", newbob.mean_of);
  check_positive("Newbob", "interval", newbob.interval);
  check_not_negative("Newbob", "hold", newbob.hold);
  check_not_negative("Newbob", "least_factor", newbob.least_factor);
  for (const double factor : newbob.first_factors) check_not_negative("Newbob", "a first factor", factor);
}

/// An epoch's monitored figure, and the factor that it was trained with.
struct PastEpoch {
  double figure;
  double factor;
};

inline double change_between(const Newbob& newbob, const PastEpoch& before, const PastEpoch& after) {
  const double difference = after.figure - before.figure;
  if (newbob.change == NewbobChange::absolute) return difference;
  const double change = difference / std::abs(newbob.change == NewbobChange::relative ? after.figure : before.figure);
  return newbob.per_rate && after.factor > 0 ? change / after.factor : change;
}

/// The factor of the epoch that follows `past`.
inline double newbob_factor(const Newbob& newbob, const std::vector<PastEpoch>& past) {
  if (past.size() < newbob.first_factors.size()) return newbob.first_factors[past.size()];
  if (past.empty()) return 1;
  const Int count = std::ssize(past);
  const double factor = past.back().factor;
  const auto differs = [&](const PastEpoch& epoch) { return epoch.factor != factor; };
  if (count < larger(newbob.hold, 2) || count % newbob.interval != 0 ||
      std::any_of(past.end() - newbob.hold, past.end(), differs))
    return factor;

  const Int changes = smaller(newbob.mean_of, count - 1);
  double mean = 0;
  for (auto epoch = past.end() - changes; epoch != past.end(); ++epoch)
    mean += change_between(newbob, epoch[-1], *epoch) / static_cast<double>(changes);
  if (mean > newbob.threshold) return std::max(factor * newbob.decay, newbob.least_factor);
  return mean < newbob.growth_threshold.value_or(newbob.threshold) ? factor * newbob.growth : factor;
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
