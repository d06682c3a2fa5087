// What the general kernels are told. Each backend implements them for its element types:
//
//   for_each(grid, f)                     f(at) at every place
//   for_each_step(grid, steps, f)         f(at, step) for step after step; a row reads only its own past
//   for_each_index(on, count, work, f)    f(i), for irregular scalar work
//   reduce_rows(grid, op, f, out)         out[row] = op over the columns of f(at)
//   reduce_columns(groups, width, ...)    out[group, column] = op over the group's rows of f(at)
//   sum_columns_twice(grid, f, ..., g, ...)   two sums over all rows
//   for_each_row(grid, steps...)          several steps on each row; see row_steps.hpp
//   in_tasks(on, count, body)             body(i) for independent sequences of kernels
//   copy_boxes(on, boxes, from, to)       strided copies
//   multiply(product), multiply(product, f)   a matrix product, then f(at) on its result
//   multiply_all(products)                products of different sizes, whose results do not overlap
//
// kernels.hpp builds `assign`, `fill` and `sum_columns` on these.
#pragma once

#include "ragtag/kernels/backend/memory.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Rows of cells that lie one after the other in memory.
template <class E>
struct Grid {
  Int rows = 0;
  Int columns = 0;      // if rows differ in length, their mean rounded up
  In<E, Int> starts{};  // if rows differ in length, where each starts and the last one ends
  Int first_row = 0;

  RAGTAG_FORMULA Int start(Int row) const { return starts ? starts[row] : row * columns; }
  RAGTAG_FORMULA Int length(Int row) const { return starts ? starts[row + 1] - starts[row] : columns; }
};

template <class E>
Grid<E> flat(Int count) {
  return {1, count};
}

/// A grid that owns its table of row starts.
template <class E>
struct Rows : Grid<E> {
  Memory<E, Int> table;

  Rows(Int count, Int length) : Grid<E>{count, length} {}
  explicit Rows(const List<Int>& row_starts) : table(upload<E>(row_starts)) {
    this->rows = row_starts.size() - 1;
    this->columns = ceil_div(row_starts.back(), larger(this->rows, 1));
    this->starts = table.read();
  }
};

/// An entry of a row, as a search for the largest gives it.
template <class T>
struct Chosen {
  T value;
  std::int32_t column;
};

/// A box of values to copy. A source stride of 0 repeats; the last axis is the fastest.
struct Box {
  static constexpr int max_rank = 8;
  struct Side {
    Int extent, from_stride, to_stride;
  };

  Int from = 0, to = 0;
  int rank = 0;
  Side sides[max_rank]{};

  /// Adds a faster axis, merged with the one before where memory allows.
  void add(Side side) {
    if (side.extent == 1) return;
    if (rank > 0) {
      Side& outer = sides[rank - 1];
      if (outer.from_stride == side.extent * side.from_stride && outer.to_stride == side.extent * side.to_stride) {
        outer = {outer.extent * side.extent, side.from_stride, side.to_stride};
        return;
      }
    }
    sides[rank++] = side;
  }

  RAGTAG_FORMULA Int size() const {
    Int count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= sides[axis].extent;
    return count;
  }

  struct Offsets {
    Int from, to;
  };

  /// Where the `number`th index combination of the first `axes` axes lies.
  RAGTAG_FORMULA Offsets locate(Int number, int axes) const {
    Offsets offsets{from, to};
    for (int axis = axes - 1; axis >= 0; --axis) {
      const Int index = number % sides[axis].extent;
      number /= sides[axis].extent;
      offsets.from += index * sides[axis].from_stride;
      offsets.to += index * sides[axis].to_stride;
    }
    return offsets;
  }
};

/// The same boxes, copied the other way.
inline List<Box> reversed(List<Box> boxes) {
  for (Box& box : boxes) {
    std::swap(box.from, box.to);
    for (Box::Side& side : box.sides) std::swap(side.from_stride, side.to_stride);
  }
  return boxes;
}

template <class E>
struct Bfloat16Kernels;

/// The precision of a product: the kernels that round its factors to bfloat16, or null. Only floats have any.
template <class E>
using Rounding = const Bfloat16Kernels<E>*;

/// A row-major matrix, or the transpose of one.
template <class E>
struct Factor {
  In<E> data{};    // null for weights in a compact form
  Int stride = 0;  // between the rows in memory
  bool transposed = false;
  const Storage* weights = nullptr;  // set if the matrix is all of this storage: its packed form stays with it
  bool is_rounded = false;           // already: each value in memory, and in the stride, is a pair of bfloat16s
};

/// c = a b + bias, or c += a b. `a` is rows by depth, and `b` depth by columns.
template <class E>
struct Product {
  Int rows = 0, columns = 0, depth = 0;
  Factor<E> a{}, b{};
  Out<E> c{};
  Int c_stride = columns;
  In<E> bias{};  // one per column, or null
  bool accumulate = false;

  /// So many products, their matrices a step apart.
  Int count = 1;
  Int a_step = 0, b_step = 0, c_step = 0;

  Rounding<E> rounding = nullptr;
};

}  // namespace RAGTAG_NAMESPACE::detail
