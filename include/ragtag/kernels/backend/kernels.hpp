// The general kernels of arguments.hpp on the CPU, and the small helpers that every backend shares. The products are in
// cpu/product/multiply.hpp. A device's overloads come with device.hpp and are found by argument-dependent lookup.
#pragma once

#include "ragtag/kernels/backend/row_steps.hpp"
#include "ragtag/kernels/cpu/copy.hpp"
#include "ragtag/kernels/cpu/for_each.hpp"
#include "ragtag/kernels/cpu/reduce.hpp"
#include "ragtag/kernels/formulas/arithmetic.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E, class F>
struct Assign {
  Out<E> out;
  F value;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    at.store(out + at.index, value(at));
  }
};

template <class E, Formula F>
Assign<E, F> assignment(Out<E> out, const F& value) {
  return {out, value};
}

/// Evaluates a formula into every cell.
template <class E, Formula F>
void assign(const Grid<E>& grid, Out<E> out, const F& value) {
  for_each(grid, Assign<E, F>{out, value});
}

/// The same as a step of `for_each_row`.
template <class E, Formula F>
EachColumn<Assign<E, F>> assigned(Out<E> out, const F& value) {
  return {{out, value}};
}

template <class E>
void fill(Out<E> out, Int count, double value) {
  assign(flat<E>(count), out, Constant(value));
}

template <class E>
Memory<E> filled(Int count, double value) {
  Memory<E> memory(count);
  fill<E>(memory.write(), count, value);
  return memory;
}

/// The grid's rows as the columns of one row, for formulas that run once a row.
template <class E>
Grid<E> row_values(const Grid<E>& grid) {
  return flat<E>(grid.rows);
}

/// out[column] = the sum over all rows.
template <class E, Formula F>
void sum_columns(Int rows, Int columns, const F& value, Out<E> out) {
  reduce_columns(flat<E>(rows), columns, Add{}, value, out);
}

template <HostElement T, Formula F, Formula G>
void sum_columns_twice(const Grid<T>& grid, const F& f, Out<T> f_sums, const G& g, Out<T> g_sums) {
  sum_columns<T>(grid.rows, grid.columns, f, f_sums);
  sum_columns<T>(grid.rows, grid.columns, g, g_sums);
}

template <HostElement T, class Op, class F, class Finish>
void run_row_step(const Grid<T>& rows, const RowTotal<T, Op, F, Finish>& step) {
  T* const totals = step.out + rows.first_row;
  if (!step.is_wanted) return fill<T>(totals, rows.rows, Op::neutral);
  reduce_rows(rows, step.op, step.f, step.out);
  if constexpr (!std::is_same_v<Finish, PlainTotal>)
    assign(row_values(rows), totals, formula(step.finish, cells(totals)));
}

template <HostElement T, class F>
void run_row_step(const Grid<T>& rows, const EachColumn<F>& step) {
  for_each(rows, step.f);
}

template <HostElement T, class F>
void run_row_step(const Grid<T>& rows, const WholeRow<F>& step) {
  for (Int row = rows.first_row; row < rows.first_row + rows.rows; ++row) step.f(OneThread{}, row);
}

template <HostElement T, class... Steps>
void for_each_row(const Grid<T>& grid, const Steps&... steps) {
  // So many rows of an input, an output and a gradient fit a 32 kB first-level cache.
  const Int at_once = larger(1, Int{8192 / sizeof(T)} / larger(grid.columns, 1));
  parallel_ranges(grid.rows, 4 * grid.rows * grid.columns, [&](Int begin, Int end) {
    for (Int row = begin; row < end; row += at_once) {
      const Grid<T> rows{
          .rows = smaller(at_once, end - row), .columns = grid.columns, .starts = grid.starts, .first_row = row};
      (run_row_step(rows, steps), ...);
    }
  });
}

/// Row `rows[row]` of a matrix.
template <class E, class RowNumber = Int>
struct GatheredRows : Leaf<GatheredRows<E, RowNumber>> {
  In<E> data;
  In<E, RowNumber> rows;
  Int stride;

  GatheredRows(In<E> matrix, In<E, RowNumber> picked, Int row_stride)
      : data(matrix), rows(picked), stride(row_stride) {}
  template <class At>
  RAGTAG_FORMULA auto operator()(const At& at) const {
    return at.load(data + (rows[at.row] * stride + at.column));
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
