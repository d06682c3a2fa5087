// The denominator of a softmax over each row, shared by softmax, logsumexp, cross-entropy and CTC.
#pragma once

#include "ragtag/kernels/backend/kernels.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// x - max, where max is the row's maximum. Entries of plus infinity share all the probability, and a row
/// of minus infinities has none.
struct MinusMax {
  template <class V> RAGTAG_FORMULA V operator()(V x, V max) const {
    max = math::at_least(max, math::all<V>(-math::largest<V>));
    return math::select(x == max, math::all<V>(0), x - max);
  }
};

/// The largest entry adds one to its row's sum, so only a row without probability has less.
struct AtLeastOne {
  template <class V> RAGTAG_FORMULA V operator()(V sum) const { return math::at_least(sum, math::all<V>(1)); }
};

struct LogOfSum {
  template <class V> RAGTAG_FORMULA V operator()(V sum) const { return math::log(AtLeastOne{}(sum)); }
};

/// Each row's maximum, and the logarithm of its sum of exp(x - max).
template <class E>
class Normalizer {
 public:
  /// For scalar kernels.
  struct View {
    In<E> max, log_sum;

    RAGTAG_FORMULA Scalar<E> log_probability(Scalar<E> logit, Int row) const {
      return MinusMax{}(logit, max[row]) - log_sum[row];
    }
  };

  /// It has no values until `run`.
  explicit Normalizer(Int rows) : max_(rows), log_sum_(rows) {}

  /// `then` are further steps of `for_each_row`, which may read this normaliser.
  template <class... Steps>
  void run(const Grid<E>& grid, In<E> logits, const Steps&... then) {
    const auto weights = formula(Exp{}, formula(MinusMax{}, cells(logits), per_row(max_.read())));
    for_each_row(grid, row_total<E>(Maximum{}, cells(logits), max_.write()),
                 row_total<E>(Add{}, weights, log_sum_.write(), LogOfSum{}), then...);
  }

  View view() const { return {max_.read(), log_sum_.read()}; }

  auto log_probabilities(In<E> logits) const {
    return formula(MinusMax{}, cells(logits), per_row(max_.read())) - per_row(log_sum_.read());
  }
  auto probabilities(In<E> logits) const { return formula(Exp{}, log_probabilities(logits)); }

 private:
  Memory<E> max_, log_sum_;
};

}  // namespace RAGTAG_NAMESPACE::detail
