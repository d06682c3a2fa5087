// Normalises each column over all rows: y = (x - mean) / sqrt(variance + epsilon) * scale + shift.
#pragma once

#include "ragtag/core/ranks.hpp"
#include "ragtag/tensor/recording.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
struct ColumnMoments {
  Array<E> mean, variance;  // the biased one; neither is recorded
  double frames = 0;
  Ranks* ranks = nullptr;  // if the frames are those of several ranks
};

/// These few values go through the host.
template <class E>
void add_other_ranks(Ranks* ranks, Array<E>& sums) {
  if (ranks == nullptr) return;
  auto values = download<E>(sums.storage, sums.size());
  ranks->sum(values);
  sums.storage = upload<E>(values).storage;
}

template <class E>
ColumnMoments<E> column_moments(const Array<E>& x) {
  const Grid<E> grid = rows_of<E>(x.shape);
  const Shape shape = x.shape.pick({x.shape.rank() - 1});
  ColumnMoments<E> moments{.mean = Array<E>(shape),
                           .variance = Array<E>(shape),
                           .frames = static_cast<double>(grid.rows),
                           .ranks = sharing_ranks()};
  if (moments.ranks != nullptr) moments.ranks->sum(std::span(&moments.frames, 1));
  const auto average = [&](const auto& summand, Array<E>& out) {
    sum_columns<E>(grid.rows, grid.columns, summand, out.write());
    add_other_ranks(moments.ranks, out);
    assign(flat<E>(grid.columns), out.write(), cells(out.read()) / std::max(moments.frames, 1.0));
  };
  average(cells(x.read()), moments.mean);
  average(formula(Square{}, cells(x.read()) - per_column(moments.mean.read())), moments.variance);
  return moments;
}

/// `used` is `share` times the batch's own moments, plus constants.
template <class E>
Array<E> batch_norm(const Array<E>& x, const ColumnMoments<E>& used, const ColumnMoments<E>& batch, double share,
                    const Array<E>& scale, const Array<E>& shift, double epsilon) {
  const TimedOp timed("BatchNorm");
  const Grid<E> grid = rows_of<E>(x.shape);
  const Grid<E> columns = flat<E>(grid.columns);
  Memory<E> inverse(grid.columns);
  Memory<E> gain(grid.columns);
  assign(columns, inverse.write(), 1 / formula(Sqrt{}, cells(used.variance.read()) + epsilon));
  // A variance that overflowed gives NaN, since a gain of zero would pass for a result.
  if (share > 0) assign(columns, inverse.write(), cells(inverse.read()) + cells(batch.variance.read()) * 0.0);
  assign(columns, gain.write(), cells(inverse.read()) * cells(scale.read()));
  Array<E> y(x.shape);
  assign(grid, y.write(),
         (cells(x.read()) - per_column(used.mean.read())) * per_column(gain.read()) + per_column(shift.read()));

  const auto to_x = gradient_edge(x);
  const auto to_scale = gradient_edge(scale);
  const auto to_shift = gradient_edge(shift);
  if (!to_x && !to_scale && !to_shift) return y;
  record(y, [=, x = x.detached(), shape = scale.shape](const Array<E>& dy) {
    Array<E> d_scale(shape);
    Array<E> d_shift(shape);
    sum_columns_twice(grid, cells(dy.read()), d_shift.write(),
                      cells(dy.read()) * (cells(x.read()) - per_column(used.mean.read())) * per_column(inverse.read()),
                      d_scale.write());
    if (to_x) {
      Array<E> dx(x.shape);
      Array<E> all_shift = d_shift;
      Array<E> all_scale = d_scale;
      add_other_ranks(batch.ranks, all_shift);
      add_other_ranks(batch.ranks, all_scale);
      const auto through_moments = per_column(all_shift.read()) + (cells(x.read()) - per_column(batch.mean.read())) *
                                                                      per_column(inverse.read()) *
                                                                      per_column(all_scale.read());
      const double weight = share / std::max(batch.frames, 1.0);
      if (share == 0) assign(grid, dx.write(), cells(dy.read()) * per_column(gain.read()));
      else assign(grid, dx.write(), (cells(dy.read()) - through_moments * weight) * per_column(gain.read()));
      to_x.add(std::move(dx));
    }
    to_scale.add(std::move(d_scale));
    to_shift.add(std::move(d_shift));
  });
  return y;
}

}  // namespace RAGTAG_NAMESPACE::detail
