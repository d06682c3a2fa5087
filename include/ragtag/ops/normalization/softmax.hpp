// Softmax and its kin along any one dim, ragged or not. A row of minus infinities gets no probability.
#pragma once

#include "ragtag/kernels/dense/softmax_normalizer.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// y = exp(x) / sum(exp(x)); dx = y (dy - sum(dy y))
template <class E>
Array<E> softmax_last(const Array<E>& x) {
  const TimedOp timed("softmax");
  const Rows<E> rows = rows_of<E>(x.shape);
  Array<E> y(x.shape);
  Normalizer<E> normalizer(rows.rows);
  normalizer.run(rows, x.read(), assigned<E>(y.write(), normalizer.probabilities(x.read())));
  if (const auto to_x = gradient_edge(x)) {
    record(y, [to_x, rows, y = y.detached()](const Array<E>& dy) {
      Array<E> dx(y.shape);
      Memory<E> sums(rows.rows);
      for_each_row(rows, row_total<E>(Add{}, cells(dy.read()) * cells(y.read()), sums.write()),
                   assigned<E>(dx.write(), cells(y.read()) * (cells(dy.read()) - per_row(sums.read()))));
      to_x.add(std::move(dx));
    });
  }
  return y;
}

/// y = x - log(sum(exp(x))); dx = dy - exp(y) sum(dy)
template <class E>
Array<E> log_softmax_last(const Array<E>& x) {
  const TimedOp timed("log_softmax");
  const Rows<E> rows = rows_of<E>(x.shape);
  Array<E> y(x.shape);
  Normalizer<E> normalizer(rows.rows);
  normalizer.run(rows, x.read(), assigned<E>(y.write(), normalizer.log_probabilities(x.read())));
  if (const auto to_x = gradient_edge(x)) {
    record(y, [to_x, rows, y = y.detached()](const Array<E>& dy) {
      Array<E> dx(y.shape);
      Memory<E> sums(rows.rows);
      for_each_row(rows, row_total<E>(Add{}, cells(dy.read()), sums.write()),
                   assigned<E>(dx.write(), cells(dy.read()) - formula(Exp{}, cells(y.read())) * per_row(sums.read())));
      to_x.add(std::move(dx));
    });
  }
  return y;
}

template <class E>
struct StoreLogSumExp {
  typename Normalizer<E>::View normalizer;
  Out<E> y;

  template <class Threads>
  RAGTAG_FORMULA void operator()(const Threads& threads, Int row) const {
    if (threads.thread() == 0) y[row] = normalizer.max[row] + normalizer.log_sum[row];
  }
};

/// y = log(sum(exp(x))); dx = dy softmax(x)
template <class E>
Array<E> logsumexp_last(const Array<E>& x) {
  const TimedOp timed("logsumexp");
  const Rows<E> rows = rows_of<E>(x.shape);
  Normalizer<E> normalizer(rows.rows);
  Array<E> y(x.shape.pick(Axes::range(0, x.shape.rank() - 1)));
  normalizer.run(rows, x.read(), whole_row_step(StoreLogSumExp<E>{normalizer.view(), y.write()}));
  if (const auto to_x = gradient_edge(x)) {
    record(y, [to_x, rows, normalizer, x = x.detached()](const Array<E>& dy) {
      Array<E> dx(x.shape);
      assign(rows, dx.write(), normalizer.probabilities(x.read()) * per_row(dy.read()));
      to_x.add(std::move(dx));
    });
  }
  return y;
}

template <class D, class E, class... Ds>
using SoftmaxRule = DimRule<Tensor<E, Ds...>, Numbers<E>, HasDims<Types<Ds...>, D>, CanMoveLast<D, Types<Ds...>>>;

template <class Reduced, class E, class... Ds>
using LogSumExpRule = Gives<E, Without<Types<Ds...>, Reduced>, SoftmaxRule<First<Reduced>, E, Ds...>,
                            typename HasAll<Types<Ds...>, Reduced>::Type>;

}  // namespace detail

/// exp(x) / sum(exp(x)) along `D`, which may be ragged. The result has the dims of `x`. A row of minus infinities gives
/// zeros.
template <class D, class E, class... Ds>
typename detail::SoftmaxRule<D, E, Ds...>::Result softmax(const Tensor<E, Ds...>& x) {
  return detail::moved_back<Tensor<E, Ds...>, D>(detail::softmax_last(detail::array_of(detail::moved_last<D>(x))));
}
template <class D, class E, class... Ds>
typename detail::SoftmaxRule<D, E, Ds...>::Error softmax(const Tensor<E, Ds...>&);

/// The logarithm of `rt::softmax<D>(x)`, without its underflow. The result has the dims of `x`.
template <class D, class E, class... Ds>
typename detail::SoftmaxRule<D, E, Ds...>::Result log_softmax(const Tensor<E, Ds...>& x) {
  return detail::moved_back<Tensor<E, Ds...>, D>(detail::log_softmax_last(detail::array_of(detail::moved_last<D>(x))));
}
template <class D, class E, class... Ds>
typename detail::SoftmaxRule<D, E, Ds...>::Error log_softmax(const Tensor<E, Ds...>&);

/// log(sum(exp(x))) over the named dims, which the result lacks. Name Batch after the ragged dims.
template <class D, class... More, class E, class... Ds>
typename detail::LogSumExpRule<Types<D, More...>, E, Ds...>::Result logsumexp(const Tensor<E, Ds...>& x) {
  TensorOf<E, detail::Without<Types<Ds...>, Types<D>>> y(
      detail::logsumexp_last(detail::array_of(detail::moved_last<D>(x))));
  if constexpr (sizeof...(More) == 0) return y;
  else return logsumexp<More...>(y);
}
template <class D, class... More, class E, class... Ds>
typename detail::LogSumExpRule<Types<D, More...>, E, Ds...>::Error logsumexp(const Tensor<E, Ds...>&);

}  // namespace RAGTAG_NAMESPACE
