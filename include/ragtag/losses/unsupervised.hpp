// A loss without labels: each frame should be sure of its class, and each class be spread over time and the batch.
#pragma once

#include "ragtag/losses/soft_cross_entropy.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::unsupervised_loss`.
struct UnsupervisedLossOptions {
  double class_weight = 1;    ///< of the entropy over the classes, which the loss lowers
  double time_weight = 1e-5;  ///< of the entropy over time, which it raises
  double batch_weight = 0.1;  ///< of the entropy over the batch, which it raises
  bool largest_only = false;  ///< takes only the largest probability along each axis
};

namespace detail {

/// [batch, time, classes] as [time, the sequences that reach it, classes].
template <class E>
Array<E> time_major(const Array<E>& x) {
  List<Int> counts(x.shape[1].longest());
  const List<Int> starts = x.shape.row_starts(1, 2);
  CsrMatrix map;
  for (Int t = 0; t < counts.size(); ++t) {
    for (Int sequence = 0; sequence < x.shape[0].size; ++sequence) {
      if (t >= x.shape[1].extent(sequence)) continue;
      ++counts[t];
      map.terms.push_back({starts[sequence] + t, 1});
      map.end_row();
    }
  }
  const Axis time{{}, counts.size()};
  return sparse_map(std::move(map), x, 2, Shape({time, {{}, 0, share(std::move(counts))}, x.shape[2]}), 2);
}

/// -mean(p log p) + mean(log(size)), with p normalised along the last axis.
template <class E>
Tensor<E> entropy_along_last(const Array<E>& z, bool largest_only) {
  const int last = z.shape.rank() - 1;
  const List<Int> starts = z.shape.row_starts(last, last + 1);
  Array<E> log_p = log_softmax_last(z);
  if (largest_only) log_p = extreme_over<Maximum>(log_p, {last});
  double log_sizes = 0;
  double count = 0;
  for (Int row = 0; row + 1 < starts.size(); ++row) {
    const auto size = static_cast<double>(starts[row + 1] - starts[row]);
    const auto weight = largest_only ? std::min(size, 1.0) : size;
    log_sizes += weight * std::log(std::max(size, 1.0));
    count += weight;
  }
  const Array<E> terms = map(-exp(Argument<0>{}) * maximum(Argument<0>{}, -1e30), log_p);
  return (Tensor<E>(sum_over(terms, terms.shape.all())) + log_sizes) / std::max(count, 1.0);
}

}  // namespace detail

/// A loss without labels, from logits over `Batch, Time, Classes` to a tensor without dims:
///
///     class_weight H(class) - (time_weight H(time) + batch_weight H(batch)) / (time_weight + batch_weight)
///
/// Here H(axis) = -mean(p log p) + log(size), with p = softmax(logits) along that axis.
template <class E, class Time, class Classes>
Tensor<E> unsupervised_loss(const Tensor<E, Batch, Time, Classes>& logits,
                            const UnsupervisedLossOptions& options = {}) {
  static_assert(sizeof(Verdict<detail::All<detail::Numbers<E>, NotRagged<Classes>>>) > 0);
  const double total_weight = options.time_weight + options.batch_weight;
  check_positive("unsupervised_loss", "time_weight + batch_weight", total_weight);
  const auto& z = detail::array_of(logits);
  const auto along_middle = [&](const auto& x) {
    return detail::entropy_along_last(detail::permute(x, {0, 2, 1}), options.largest_only);
  };
  return options.class_weight * detail::entropy_along_last(z, options.largest_only) -
         (options.time_weight * along_middle(z) + options.batch_weight * along_middle(detail::time_major(z))) /
             total_weight;
}

}  // namespace RAGTAG_NAMESPACE
