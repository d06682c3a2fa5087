// The named losses and errors of one batch.
#pragma once

#include <algorithm>
#include <optional>

#include "ragtag/core/ranks.hpp"
#include "ragtag/expr/operators.hpp"
#include "ragtag/ops/reductions/reduce.hpp"
#include "ragtag/train/figures.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {
template <class E, class M, class O, class B, class Objective>
struct TypedTrainee;
}

/// Options of `Losses::add`.
struct LossOptions {
  double scale = 1;                    ///< multiplies it in the objective, but not in its figure; 0 only reports it
  std::optional<double> normalizer{};  ///< what its sum is divided by; by default the count of its values
  bool summed = false;                 ///< the optimiser gets the sum, and not the sum over the normaliser
};

/// Collects the named losses and errors of one batch. An objective adds them unreduced, and this class sums and
/// normalises them. On several ranks, all must add the same names in the same order.
template <class E = float>
class Losses {
 public:
  /// Adds a loss over any dims. It is normalised by the count of its values: frames, or sequences.
  template <class... Ds>
  void add(std::string name, const Tensor<E, Ds...>& loss, const LossOptions& options = {}) {
    check_not_negative("Losses", "the normalizer", options.normalizer.value_or(0));
    if (std::ranges::find(figures_, name, &Figure::name) != figures_.end())
      detail::fail("Losses: '", name, "' was added twice");
    const auto count = static_cast<double>(detail::array_of(loss).size());
    figures_.push_back({.name = std::move(name), .sum = 0, .normalizer = options.normalizer.value_or(count)});
    terms_.push_back({.total = sum(loss),
                      .options = options,
                      .values = detail::array_of(loss).detached(),
                      .by_sequence = std::is_same_v<detail::First<Types<Ds...>>, Batch>});
  }

  /// Adds a loss that is normalised by the count of the labels, as is usual for CTC.
  template <class... Ds, class V, class... Ls>
  void add(std::string name, const Tensor<E, Ds...>& loss, const Tensor<Index<V>, Ls...>& labels,
           LossOptions options = {}) {
    options.normalizer = options.normalizer.value_or(static_cast<double>(labels.values().size()));
    add(std::move(name), loss, options);
  }

  /// Adds an error, such as an edit distance, which is reported and never optimised. It may have any element type, and
  /// takes labels as `add` does.
  template <class Any, class... Ds>
  void add_error(std::string name, const Tensor<Any, Ds...>& error, const auto&... labels) {
    const auto& array = detail::array_of(error);
    const auto values = detail::download<detail::Core<Any>>(array.storage, array.size());
    add(std::move(name), Tensor<E, Ds...>(detail::from_values<E>(array.shape, values)), labels..., {.scale = 0});
  }

  /// This rank's part of the objective, normalised over all ranks. The ranks' results add up to that of their joined
  /// batch.
  Tensor<E> objective(Ranks& ranks) {
    sum_over_ranks(ranks, &Figure::normalizer);
    Tensor<E> total;
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      const auto& [loss, options, values, by_sequence] = terms_[i];
      if (options.scale == 0) continue;
      const double normalizer = options.summed || figures_[i].normalizer == 0 ? 1 : figures_[i].normalizer;
      const Tensor<E> term = loss * (options.scale / normalizer);
      if (!total.has_values() && !options.summed) weight_ = normalizer;
      total = total.has_values() ? total + term : term;
    }
    if (!total.has_values()) detail::fail("Losses: there is no loss to optimise");
    return total;
  }

  /// What the optimiser minimises: the sum of the losses, each scaled and normalised.
  Tensor<E> objective() {
    Ranks alone;
    return objective(alone);
  }

  /// The figures, summed over all ranks. Call `objective` with the same ranks first, since that sums the normalisers.
  Figures figures(Ranks& ranks) {
    for (std::size_t i = 0; i < terms_.size(); ++i) figures_[i].sum = item(terms_[i].total);
    sum_over_ranks(ranks, &Figure::sum);
    return figures_;
  }

  /// The sum and the normaliser of each loss and error. On a device, this waits for the values.
  Figures figures() {
    Ranks alone;
    return figures(alone);
  }

 private:
  template <class, class, class, class, class>
  friend struct detail::TypedTrainee;

  /// After `figures`: the first loss that is optimised and not finite, or nothing.
  std::string first_not_finite() const {
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      if (terms_[i].options.scale != 0 && !std::isfinite(figures_[i].sum)) return figures_[i].name;
    }
    return {};
  }

  /// Whether one of this rank's sequences has a loss that is optimised and not finite.
  bool is_not_finite_for(std::int64_t sequence) const {
    return std::ranges::any_of(terms_, [&](const Term& term) {
      const detail::Shape& shape = term.values.shape;
      if (term.options.scale == 0 || !term.by_sequence || sequence >= shape[0].size) return false;
      const auto values = detail::download<E>(term.values.storage, shape.size());
      return !std::all_of(values.begin() + shape.start(sequence), values.begin() + shape.start(sequence + 1),
                          [](auto v) { return std::isfinite(v); });
    });
  }

  struct Term {
    Tensor<E> total;
    LossOptions options;
    detail::Array<E> values;
    bool by_sequence;
  };

  void sum_over_ranks(Ranks& ranks, double Figure::* part) {
    std::vector<double> numbers;
    for (const Figure& figure : figures_) numbers.push_back(figure.*part);
    ranks.sum(numbers);
    for (std::size_t i = 0; i < numbers.size(); ++i) figures_[i].*part = numbers[i];
  }

  Figures figures_;
  std::vector<Term> terms_;
  std::optional<double> weight_;  // after `objective`: the normaliser of its first loss, unless that is summed
};

}  // namespace RAGTAG_NAMESPACE
