// The steps of `for_each_row(grid, steps...)`, which takes each row through all of them. A step may read what earlier
// ones wrote for the same row. The CPU runs them on a few rows while those are in cache, and a device in one launch.
#pragma once

#include "ragtag/kernels/backend/arguments.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct PlainTotal {
  template <class V> RAGTAG_FORMULA V operator()(V total) const { return total; }
};

/// out[row] = finish(op over the row's cells of f).
template <class E, class Op, class F, class Finish>
struct RowTotal {
  Op op;
  F f;
  Out<E> out;
  Finish finish;
  bool is_wanted = true;

  /// Otherwise it gives op's neutral value, without reading the row.
  RowTotal only_if(bool condition) const { return {op, f, out, finish, condition}; }
};

template <class E, class Op, class F, class Finish = PlainTotal>
RowTotal<E, Op, F, Finish> row_total(Op op, const F& f, Out<E> out, Finish finish = {}) {
  return {op, f, out, finish};
}

/// f(at) at each place of the row.
template <class F>
struct EachColumn {
  F f;
};

/// f(threads, row), on each of the threads that share the row. They are a device's block, or the CPU's `OneThread`.
template <class F>
struct WholeRow {
  F f;
};

template <class F>
WholeRow<F> whole_row_step(const F& f) {
  return {f};
}

struct OneThread {
  RAGTAG_FORMULA static int thread() { return 0; }
  RAGTAG_FORMULA static int size() { return 1; }
  template <class T, class Op>
  RAGTAG_FORMULA static T reduce(T value, Op) {
    return value;
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
