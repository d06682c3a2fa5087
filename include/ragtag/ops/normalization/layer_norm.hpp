// y = (x - mean) / sqrt(variance + epsilon) * scale + shift along the last axis, with the biased variance.
// RMS norm is the same with a mean of zero.
#pragma once

#include "ragtag/tensor/recording.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Each row's mean and inverse standard deviation.
template <class E>
struct RowMoments {
  Memory<E> mean, inverse_deviation;

  auto centered(In<E> x) const { return cells(x) - per_row(mean.read()); }
  auto normalized(In<E> x) const { return centered(x) * per_row(inverse_deviation.read()); }
};

/// A value for each column, or zeros if there are none.
template <class E>
struct Shift : Leaf<Shift<E>> {
  In<E> data;

  explicit Shift(In<E> values) : data(values) {}
  template <class At>
  RAGTAG_FORMULA auto operator()(const At& at) const {
    return data ? at.load(data + at.column) : math::all<typename At::Value>(0);
  }
};

struct DividedBy {
  double count;

  template <class V> RAGTAG_FORMULA V operator()(V sum) const { return sum / math::all<V>(count); }
};

/// Turns each row's sum of squares into its inverse deviation. A sum that overflowed is taken again, from scaled
/// values.
template <class E>
struct InvertDeviation {
  using T = Scalar<E>;

  Grid<E> rows;
  In<E> x, mean;
  T epsilon;
  Out<E> spread;

  template <class Threads>
  RAGTAG_FORMULA void operator()(const Threads& threads, Int row) const {
    if (threads.thread() != 0) return;
    spread[row] = 1 / std::sqrt(spread[row] / static_cast<T>(larger(rows.columns, 1)) + epsilon);
    if (spread[row] != 0) return;
    constexpr double shrink = sizeof(T) == 4 ? 1 : 0x1p-600;
    double squares = 0;
    RAGTAG_UNROLL_BY(1)
    for (Int column = 0; column < rows.columns; ++column) {
      const double centered = (double{x[row * rows.columns + column]} - double{mean[row]}) * shrink;
      squares += centered * centered;
    }
    spread[row] = static_cast<T>(shrink / std::sqrt(squares / static_cast<double>(rows.columns)));
  }
};

/// `shift` may be missing.
template <class E>
Array<E> layer_norm(const Array<E>& x, const Array<E>& scale, const Array<E>& shift, double epsilon,
                    bool centers = true) {
  const TimedOp timed("LayerNorm");
  const char* const op = centers ? "LayerNorm" : "RmsNorm";
  check_same(op, x.shape.back(), scale.shape[0]);
  if (shift) check_same(op, x.shape.back(), shift.shape[0]);
  const Grid<E> grid = rows_of<E>(x.shape);
  const auto count = static_cast<double>(larger(grid.columns, 1));
  RowMoments<E> moments{Memory<E>(grid.rows), Memory<E>(grid.rows)};
  Array<E> y(x.shape);
  const Out<E> mean = moments.mean.write();
  const Out<E> spread = moments.inverse_deviation.write();
  for_each_row(
      grid, row_total<E>(Add{}, cells(x.read()), mean, DividedBy{count}).only_if(centers),
      row_total<E>(Add{}, formula(Square{}, moments.centered(x.read())), spread),
      whole_row_step(InvertDeviation<E>{
          .rows = grid, .x = x.read(), .mean = mean, .epsilon = static_cast<Scalar<E>>(epsilon), .spread = spread}),
      assigned<E>(y.write(), moments.normalized(x.read()) * per_column(scale.read()) + Shift<E>(shift.read())));

  const auto to_x = gradient_edge(x);
  const auto to_scale = gradient_edge(scale);
  const auto to_shift = gradient_edge(shift);
  if (!to_x && !to_scale && !to_shift) return y;
  // With n the normalised input and g = dy scale: dx = (g - mean(g) - n mean(g n)) / deviation.
  record(y, [=, x = x.detached(), scale = scale.detached()](const Array<E>& dy) {
    const auto normalized = moments.normalized(x.read());
    if (to_x) {
      Array<E> dx(x.shape);
      Memory<E> sums(2 * grid.rows);
      const Out<E> plain = sums.write();
      const Out<E> weighted = plain + grid.rows;
      const auto g = cells(dy.read()) * per_column(scale.read());
      const auto through_moments = (per_row(plain) + normalized * per_row(weighted)) * (1 / count);
      for_each_row(grid, row_total<E>(Add{}, g, plain).only_if(centers), row_total<E>(Add{}, g * normalized, weighted),
                   assigned<E>(dx.write(), (g - through_moments) * per_row(moments.inverse_deviation.read())));
      to_x.add(std::move(dx));
    }
    if (!to_scale && !to_shift) return;
    Array<E> d_scale(scale.shape);
    Array<E> d_shift(scale.shape);
    if (to_shift)
      sum_columns_twice(grid, cells(dy.read()) * normalized, d_scale.write(), cells(dy.read()), d_shift.write());
    else sum_columns<E>(grid.rows, grid.columns, cells(dy.read()) * normalized, d_scale.write());
    to_scale.add(std::move(d_scale));
    to_shift.add(std::move(d_shift));
  });
  return y;
}

}  // namespace RAGTAG_NAMESPACE::detail
