// Reductions on the CPU. They work in pieces of a fixed size, which keeps long sums accurate and makes the
// result the same for every thread count.
#pragma once

#include "ragtag/kernels/cpu/for_each.hpp"
#include "ragtag/kernels/formulas/formula.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// `Op` over f(at) in the columns from `column` to `end` of the row that starts at `start`.
template <class Set, class T, class Op, class F>
RAGTAG_INLINE T reduce_piece(const F& f, Int row, Int start, Int column, Int end) {
  using V = VectorOf<T, Set>;
  constexpr int width = Set::template width<T>;
  const V neutral = math::all<V>(Op::neutral);
  V total = neutral;
  for (; column + width <= end; column += width)
    total = Op{}(total, f(Lanes<T, Set, true>{row, column, start + column}));
  if constexpr (width > 1) {
    if (column < end) {
      const Lanes<T, Set, false> at{
          .row = row, .column = column, .index = start + column, .count = static_cast<int>(end - column)};
      total = Op{}(total, math::select(at.lane_numbers() < math::all<V>(at.count), f(at), neutral));
    }
  }
  return math::reduce_lanes(Op{}, total);
}

template <class Set, class T, class Op, class F>
RAGTAG_INLINE T reduce_untyped_piece(const void* formula, Int row, Int start, Int column, Int end) {
  const F f = *static_cast<const F*>(formula);
  return reduce_piece<Set, T, Op>(f, row, start, column, end);
}

/// As a `RegionKernel`, it holds its formula untyped.
template <class T>
struct PieceKernel {
  T (*run)(const void* formula, Int row, Int start, Int column, Int end);
  const void* formula;
};

template <class T, class Op>
RAGTAG_NOINLINE void reduce_rows_with(const Grid<T>& grid, PieceKernel<T> kernel, T* out) {
  constexpr Int piece = 4096;
  const auto reduce_row = [&](Int row) {
    const Int start = grid.start(row);
    const Int length = grid.length(row);
    if (length <= piece) return kernel.run(kernel.formula, row, start, 0, length);
    List<T> pieces(ceil_div(length, piece));
    parallel_ranges(pieces.size(), length, [&](Int begin, Int end) {
      for (Int i = begin; i < end; ++i)
        pieces[i] = kernel.run(kernel.formula, row, start, i * piece, smaller(length, (i + 1) * piece));
    });
    double total = Op::neutral;
    for (const T part : pieces) total = Op{}(total, double{part});
    return static_cast<T>(total);
  };
  if (grid.rows == 1 && grid.length(grid.first_row) > piece) {
    out[grid.first_row] = reduce_row(grid.first_row);  // outside any task, so that threads share the pieces
    return;
  }
  parallel_ranges(grid.rows, grid.rows * grid.columns, [&](Int begin, Int end) {
    for (Int row = grid.first_row + begin; row < grid.first_row + end; ++row) out[row] = reduce_row(row);
  });
}

/// Some rows of a group, to be reduced into the group's row of `out`.
template <class T>
struct RowBand {
  const void* formula;
  T* out;
  Int width, begin, end;
  bool is_first;
};

template <class T, class Op, class F>
struct ReduceBand : RowBand<T> {
  template <class At>
  RAGTAG_FORMULA void operator()(const At& group) const {
    const F f = *static_cast<const F*>(this->formula);
    auto total = math::all<typename At::Value>(Op::neutral);
    for (Int row = this->begin; row < this->end; ++row)
      total = Op{}(total, f(At{row, group.column, row * this->width + group.column, group.count}));
    T* const result = this->out + group.index;
    group.store(result, this->is_first ? total : Op{}(group.load(result), total));
  }
};

template <class Set, class T, class Op, class F>
RAGTAG_INLINE void reduce_band(const Grid<T>& results, const Region& region, const RowBand<T>& band) {
  const ReduceBand<T, Op, F> reduce{band};
  run_region<Set, T, ReduceBand<T, Op, F>>(results, region, &reduce);
}

template <class T>
struct BandKernel {
  void (*run)(const Grid<T>& results, const Region&, const RowBand<T>&);
  const void* formula;
};

template <class T>
RAGTAG_NOINLINE void reduce_short_columns(const Grid<T>& groups, Int width, BandKernel<T> kernel, T* out) {
  // So many rows are read side by side: the prefetcher follows that many streams.
  constexpr Int band = 32;
  const Int strip = 128;
  const Int strips = ceil_div(width, strip);
  parallel_ranges(groups.rows * strips, groups.rows * groups.columns * width, [&](Int begin, Int end) {
    for (Int group = begin / strips; group * strips < end; ++group) {
      const Region region{.first_row = group,
                          .last_row = group + 1,
                          .first_column = larger(begin - group * strips, 0) * strip,
                          .last_column = (end - group * strips) * strip};
      const Int first = groups.start(group);
      const Int last = first + groups.length(group);
      for (Int row = first; row < last || row == first; row += band) {
        kernel.run(Grid<T>{groups.rows, width}, region,
                   {.formula = kernel.formula,
                    .out = out,
                    .width = width,
                    .begin = row,
                    .end = smaller(row + band, last),
                    .is_first = row == first});
      }
    }
  });
}

inline namespace RAGTAG_CPU {

template <class T, class Op, class F>
BandKernel<T> band_kernel(const F& f) {
  return {choose<T>([]<class Set>(Set) { return kernel_entry<Set, &reduce_band<Set, T, Op, F>>; }), &f};
}

template <class T, class Op>
RAGTAG_NOINLINE void reduce_columns_with(const Grid<T>& groups, Int width, BandKernel<T> kernel, T* out) {
  constexpr Int piece = 1024;
  bool all_short = true;
  for (Int group = 0; group < groups.rows && all_short; ++group) all_short = groups.length(group) <= piece;
  if (all_short) return reduce_short_columns(groups, width, kernel, out);

  List<Int> piece_starts{0};
  List<Int> group_starts{0};
  for (Int group = 0; group < groups.rows; ++group) {
    const Int end = groups.start(group) + groups.length(group);
    while (piece_starts.back() < end) piece_starts.push_back(smaller(piece_starts.back() + piece, end));
    group_starts.push_back(piece_starts.size() - 1);
  }
  Memory<T> pieces(group_starts.back() * width);
  reduce_short_columns(Rows<T>(piece_starts), width, kernel, pieces.write());
  reduce_columns_with<T, Op>(Rows<T>(group_starts), width, band_kernel<T, Op>(cells(pieces.read())), out);
}

template <HostElement T, class Op, class F>
void reduce_rows(const Grid<T>& grid, Op, const F& f, T* out) {
  const auto run = choose<T>([]<class Set>(Set) { return kernel_entry<Set, &reduce_untyped_piece<Set, T, Op, F>>; });
  reduce_rows_with<T, Op>(grid, {run, &f}, out);
}

template <HostElement T, class Op, class F>
void reduce_columns(const Grid<T>& groups, Int width, Op, const F& f, T* out) {
  reduce_columns_with<T, Op>(groups, width, band_kernel<T, Op>(f), out);
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
