// Kernels with a block for each row. All their steps are one launch, with a barrier after each.
#pragma once

#include "ragtag/kernels/backend/row_steps.hpp"
#include "ragtag/kernels/device/block.hpp"
#include "ragtag/kernels/device/for_each.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// op over f(i), for every `stride`th i from `first` up to `end`.
template <class T, class Op, class F>
RAGTAG_FORMULA T reduce_strided(Int first, Int end, Int stride, Op op, const F& f) {
  auto total = static_cast<T>(Op::neutral);
  Int i = first;
  RAGTAG_UNROLL_BY(1)
  for (; i + 3 * stride < end; i += 4 * stride)  // so that four loads are under way together
    total = op(total, op(op(f(i), f(i + stride)), op(f(i + 2 * stride), f(i + 3 * stride))));
  RAGTAG_UNROLL_BY(1)
  for (; i < end; i += stride) total = op(total, f(i));
  return total;
}

/// The same over a formula's values in one row.
template <class E, class Op, class F>
RAGTAG_FORMULA Scalar<E> reduce_share(const Grid<E>& grid, Int row, Int first, Int stride, Op op, const F& f) {
  const Int start = grid.start(row);
  return reduce_strided<Scalar<E>>(first, grid.length(row), stride, op,
                                   [&](Int column) { return f(Cell<Scalar<E>>{row, column, start + column}); });
}

template <class Block, class E, class Op, class F, class Finish>
RAGTAG_FORMULA void run_row_step(const Block& block, const Grid<E>& grid, const RowTotal<E, Op, F, Finish>& step) {
  const Int row = block.number();
  auto total = static_cast<Scalar<E>>(Op::neutral);
  if (step.is_wanted)
    total = block.reduce(reduce_share(grid, row, block.thread(), block.size(), step.op, step.f), step.op);
  if (block.thread() == 0) step.out[row] = step.is_wanted ? step.finish(total) : total;
}

template <class Block, class E, class F>
RAGTAG_FORMULA void run_row_step(const Block& block, const Grid<E>& grid, const EachColumn<F>& step) {
  const Int row = block.number();
  const Int start = grid.start(row);
  const Int length = grid.length(row);
  RAGTAG_UNROLL_BY(1)
  for (Int column = block.thread(); column < length; column += block.size())
    step.f(Cell<Scalar<E>>{row, column, start + column});
}

template <class Block, class E, class F>
RAGTAG_FORMULA void run_row_step(const Block& block, const Grid<E>&, const WholeRow<F>& step) {
  step.f(block, block.number());
}

template <class... Steps>
struct RowSteps;

template <class Step>
struct RowSteps<Step> {
  Step step;

  explicit RowSteps(const Step& only) : step(only) {}
  template <class Block, class E>
  RAGTAG_FORMULA void operator()(const Block& block, const Grid<E>& grid) const {
    run_row_step(block, grid, step);
  }
};

template <class First, class Second, class... Rest>
struct RowSteps<First, Second, Rest...> {
  First first;
  RowSteps<Second, Rest...> rest;

  RowSteps(const First& a, const Second& b, const Rest&... more) : first(a), rest(b, more...) {}
  template <class Block, class E>
  RAGTAG_FORMULA void operator()(const Block& block, const Grid<E>& grid) const {
    run_row_step(block, grid, first);
    block.barrier();
    rest(block, grid);
  }
};

template <class E, class... Steps>
struct EachRow {
  Grid<E> grid;
  RowSteps<Steps...> steps;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    steps(block, grid);
  }
};

/// Few rows must be shared among more threads to fill the device.
template <DeviceElement E>
Int threads_for_rows(const Grid<E>& grid) {
  return threads_for_values<E>(grid.columns, grid.rows < SystemOf<E>::enough_blocks ? 1 : 4);
}

template <DeviceElement E, class... Steps>
void for_each_row(const Grid<E>& grid, const Steps&... steps) {
  launch_blocks<E>(grid.rows, threads_for_rows(grid), EachRow<E, Steps...>{grid, RowSteps<Steps...>(steps...)});
}

template <class E, class F>
struct EachStep {
  Grid<E> grid;
  Int steps;
  F f;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    const Int row = block.number();
    const Int start = grid.start(row);
    const Int length = grid.length(row);
    for (Int step = 0; step < steps; ++step) {
      RAGTAG_UNROLL_BY(1)
      for (Int column = block.thread(); column < length; column += block.size())
        f(Cell<Scalar<E>>{row, column, start + column}, step);
      block.barrier();
    }
  }
};

template <DeviceElement E, class F>
void for_each_step(const Grid<E>& grid, Int steps, const F& f) {
  // The longest row sets the time, and is often twice the mean.
  launch_blocks<E>(grid.rows, threads_for_values<E>(2 * grid.columns, 1), EachStep<E, F>{grid, steps, f});
}

}  // namespace RAGTAG_NAMESPACE::detail
