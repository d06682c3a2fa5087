// The kernels of im2col, depthwise convolution and pooling. A tap is one position of a convolution's kernel. All read
// rows through a table [output row, tap] of the input row under each tap, in which -1 stands for padding.
#pragma once

#include "ragtag/kernels/backend/kernels.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
struct TapTable {
  In<E, Int> reads;
  Int count, width;

  template <class At>
  RAGTAG_FORMULA auto load(const At& at, In<E> x, Int read) const {
    return at.load(x + (read * width + at.column));
  }
};

/// y[row, tap] = x[the row that the tap reads], or zeros. The grid's rows are the table's entries.
template <class E>
struct Im2col {
  TapTable<E> table;
  In<E> x;
  Out<E> y;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    const Int read = table.reads[at.row];
    at.store(y + at.index, read < 0 ? math::all<typename At::Value>(0) : table.load(at, x, read));
  }
};

/// y[row] = bias + the sum over taps of weights[tap] x[the row that the tap reads]. The weights and the bias may
/// be null. With `by_tap`, x has a row for each tap of each row.
template <class E>
struct SumTaps {
  TapTable<E> table;
  bool by_tap;
  In<E> x, weights, bias;
  Out<E> y;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    auto sum = bias ? at.load(bias + at.column) : math::all<typename At::Value>(0);
    for (Int tap = 0; tap < table.count; ++tap) {
      const Int read = table.reads[at.row * table.count + tap];
      if (read < 0) continue;
      const auto value = table.load(at, x, by_tap ? read * table.count + tap : read);
      sum = weights ? math::multiply_add(table.load(at, weights, tap), value, sum) : sum + value;
    }
    at.store(y + at.index, sum);
  }
};

/// What one tap reads, as a formula.
template <class E>
struct OneTap : Leaf<OneTap<E>> {
  TapTable<E> table;
  Int tap;
  In<E> x;

  OneTap(TapTable<E> taps, Int which, In<E> values) : table(taps), tap(which), x(values) {}
  template <class At>
  RAGTAG_FORMULA auto operator()(const At& at) const {
    const Int read = table.reads[at.row * table.count + tap];
    return read < 0 ? math::all<typename At::Value>(0) : table.load(at, x, read);
  }
};

/// The largest value under the taps, and the first tap that has it.
template <class E>
struct MaxPoolForward {
  TapTable<E> table;
  In<E> x;
  Out<E> y, argmax;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    using V = typename At::Value;
    V best = math::all<V>(-math::infinity);
    V best_tap = math::all<V>(-1);
    for (Int tap = table.count - 1; tap >= 0; --tap) {
      const Int read = table.reads[at.row * table.count + tap];
      if (read < 0) continue;
      const V value = table.load(at, x, read);
      best = Maximum{}(best, value);
      if (!argmax) continue;
      const V number = V(static_cast<Scalar<E>>(tap));
      best_tap = math::where_nan(value, number, math::select(value == best, number, best_tap));
    }
    at.store(y + at.index, best);
    if (argmax) at.store(argmax + at.index, best_tap);
  }
};

/// Through the inverse table: an input collects the gradient of each output whose maximum it is.
template <class E>
struct MaxPoolBackward {
  TapTable<E> table;
  In<E> dy, argmax;
  Out<E> dx;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    using V = typename At::Value;
    V sum = math::all<V>(0);
    for (Int tap = 0; tap < table.count; ++tap) {
      const Int read = table.reads[at.row * table.count + tap];
      if (read >= 0)
        sum = sum +
              math::keep_if(table.load(at, argmax, read) == V(static_cast<Scalar<E>>(tap)), table.load(at, dy, read));
    }
    at.store(dx + at.index, sum);
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
