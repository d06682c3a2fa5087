// Measuring and clipping gradients. Nothing here waits for a device.
#pragma once

#include <cmath>
#include <limits>

#include "ragtag/autodiff/gradients.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// From the gradients' sum of squares to their norm, and to the factors that clip it. If that sum overflowed or nearly
/// vanished, the squares are summed again from scaled values. That is rare, so it may be slow, and the host need not
/// wait to learn whether it is needed.
template <class E>
struct FinishNorm {
  using T = Scalar<E>;

  In<E, ValueRun<E>> gradients;
  Int count;
  In<E> sum_of_squares;
  T limit;
  Out<E> norm;
  Out<E> factors;  // two, since the inverse of a huge norm may not fit

  /// A power of two that brings values to where their squares neither overflow nor vanish.
  T up = std::ldexp(T{1}, std::numeric_limits<T>::max_exponent * 5 / 8);

  template <class Threads>
  RAGTAG_FORMULA void operator()(const Threads& threads, Int) const {
    T scaled_norm = std::sqrt(sum_of_squares[0]);
    const T scale = scaled_norm == math::all<T>(math::infinity) ? 1 / up : scaled_norm < 1 / std::sqrt(up) ? up : 1;
    if (scale != 1) scaled_norm = static_cast<T>(std::sqrt(sum_scaled_squares(threads, scale)));
    if (threads.thread() != 0) return;
    norm[0] = scaled_norm / scale;
    const T shrink = scale < 1 ? scale : 1;
    factors[0] = shrink;
    factors[1] = Minimum{}(limit / (scaled_norm * (shrink / scale) + math::all<T>(1e-6) * shrink), 1 / shrink);
  }

  template <class Threads>
  RAGTAG_FORMULA double sum_scaled_squares(const Threads& threads, T scale) const {
    double sum = 0;
    for (Int which = 0; which < count; ++which) {
      const ValueRun<E> gradient = gradients[which];
      for (Int i = threads.thread(); i < gradient.count; i += threads.size())
        sum += Square{}(double{gradient.data[i] * scale});
    }
    return threads.reduce(sum, Add{});
  }
};

template <class E>
struct MeasuredNorm {
  Array<E> norm{Shape(List<Axis>{})};
  Memory<E> clip_factors{2};
};

template <class E>
MeasuredNorm<E> measure_norm(const LeafGradients& leaves, double limit) {
  List<ValueRun<E>> gradients;
  for (const auto& [id, gradient] : leaves) {
    check_element<E>(gradient);
    gradients.push_back({Array<E>(gradient.values).read(), gradient.values.size()});
  }
  const auto table = upload<E>(gradients);
  const PartialSums<E> sums = sum_squares(gradients, table.read());
  Memory<E> total(1);
  MeasuredNorm<E> measured;
  for_each_row(flat<E>(sums.count), row_total<E>(Add{}, cells(sums.values.read()), total.write()),
               whole_row_step(FinishNorm<E>{.gradients = table.read(),
                                            .count = gradients.size(),
                                            .sum_of_squares = total.read(),
                                            .limit = static_cast<Scalar<E>>(limit),
                                            .norm = measured.norm.write(),
                                            .factors = measured.clip_factors.write()}));
  return measured;
}

template <class E>
Array<E> gradient_norm(const LeafGradients& leaves) {
  const TimedOp timed("norm");
  return measure_norm<E>(leaves, 0).norm;
}

template <class E>
void clip_gradient_norm(LeafGradients& leaves, double limit) {
  const TimedOp timed("clip_norm");
  check_not_negative("clip_norm", "the limit", limit);
  const Memory<E> factors = measure_norm<E>(leaves, limit).clip_factors;
  transform<E>(leaves, [&](auto value) { return value * single(factors.read()) * single(factors.read() + 1); });
}

template <class E>
void clip_gradient_values(LeafGradients& leaves, double limit) {
  check_not_negative("clip_value", "the limit", limit);
  transform<E>(leaves, [&](auto value) { return formula(Maximum{}, formula(Minimum{}, value, limit), -limit); });
}

}  // namespace detail

/// The Euclidean norm of all the gradients together, as a tensor without dims.
template <class E>
Tensor<E> norm(const Gradients<E>& gradients) {
  return Tensor<E>(detail::gradient_norm<E>(leaves_of(gradients)));
}

/// Scales the gradients down, in place, if their norm is over `limit`. PyTorch's `clip_grad_norm_`, but it returns the
/// gradients.
template <class E>
Gradients<E>& clip_norm(Gradients<E>& gradients, double limit) {
  detail::clip_gradient_norm<E>(leaves_of(gradients), limit);
  return gradients;
}

/// Clamps each entry to the range from -limit to limit, in place, and returns the gradients. PyTorch's
/// `clip_grad_value_`.
template <class E>
Gradients<E>& clip_value(Gradients<E>& gradients, double limit) {
  detail::clip_gradient_values<E>(leaves_of(gradients), limit);
  return gradients;
}

/// Clips the norm of a temporary, as in `rt::clip_norm(tape.gradients(loss), 1)`.
template <class E>
Gradients<E> clip_norm(Gradients<E>&& gradients, double limit) {
  Gradients<E> clipped = std::move(gradients);
  clip_norm(clipped, limit);
  return clipped;
}

/// Clamps the entries of a temporary, as in `rt::clip_value(tape.gradients(loss), 1)`.
template <class E>
Gradients<E> clip_value(Gradients<E>&& gradients, double limit) {
  Gradients<E> clipped = std::move(gradients);
  clip_value(clipped, limit);
  return clipped;
}

}  // namespace RAGTAG_NAMESPACE
