// Segmented reductions on a device, in one launch. Long segments are split among blocks, and the block that comes last
// combines their results in a fixed order. Thrust's reduce_by_key would wait for the device to learn its result's size,
// and atomic sums would depend on timing.
#pragma once

#include <bit>

#include "ragtag/kernels/backend/kernels.hpp"
#include "ragtag/kernels/device/rows.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// A thread that has fewer values than this spends more on meeting the others than on reading.
inline constexpr Int values_per_thread = 16;

/// Among how many blocks to split each of `segments`, if one block reads `at_once` of its `length` at a time.
template <DeviceElement E>
Int parts_for(Int segments, Int length, Int at_once) {
  const Int wanted = ceil_div(length, at_once * values_per_thread);
  return larger(smaller(wanted, SystemOf<E>::enough_blocks / larger(segments, 1)), 1);
}

template <class E, class Op, class F>
struct ReduceRows {
  Grid<E> grid;
  Int parts;
  Op op;
  F f;
  Out<E> partial, out;
  Out<E, unsigned> arrivals;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    const Int row = block.number() / parts;
    const Int first = block.number() % parts * block.size() + block.thread();
    Scalar<E> total = block.reduce(reduce_share(grid, row, first, parts * block.size(), op, f), op);
    if (parts > 1) {
      if (block.thread() == 0) partial[block.number()] = total;
      if (!block.is_last_of(arrivals + row, parts)) return;
      total = static_cast<Scalar<E>>(Op::neutral);
      for (Int part = block.thread(); part < parts; part += block.size())
        total = op(total, partial[row * parts + part]);
      total = block.reduce(total, op);
    }
    if (block.thread() == 0) out[row] = total;
  }
};

template <class E, class Op, class F>
struct ReduceShortRow {
  Grid<E> grid;
  Op op;
  F f;
  Out<E> out;

  RAGTAG_FORMULA void operator()(Int row) const { out[row] = reduce_share(grid, row, 0, 1, op, f); }
};

template <DeviceElement E, class Op, class F>
void reduce_rows(const Grid<E>& grid, Op op, const F& f, Out<E> out) {
  if (grid.columns <= values_per_thread)
    return launch<E>(grid.rows, ReduceShortRow<E, Op, F>{.grid = grid, .op = op, .f = f, .out = out});
  const Int threads = threads_for_rows(grid);
  const Int parts = parts_for<E>(grid.rows, grid.columns, threads);
  Memory<E> partial = parts > 1 ? Memory<E>(grid.rows * parts) : Memory<E>();
  launch_blocks<E>(grid.rows * parts, threads,
                   ReduceRows<E, Op, F>{.grid = grid,
                                        .parts = parts,
                                        .op = op,
                                        .f = f,
                                        .partial = partial.write(),
                                        .out = out,
                                        .arrivals = arrival_counters<E>()});
}

/// How a reduction over the rows of each group is laid over blocks. A block takes a strip of `columns` columns of one
/// group, and `lanes` threads share each column. A strip's rows are split among `parts` blocks.
template <class E>
struct ColumnStrips {
  Grid<E> groups;
  Int width;
  int lanes, columns;
  Int per_group, parts;

  /// For so many reductions in one launch.
  ColumnStrips(const Grid<E>& of_rows, Int row_width, Int reductions) : groups(of_rows), width(row_width) {
    const auto power_of_two = [](Int count) {
      return static_cast<Int>(std::bit_ceil(static_cast<std::uint64_t>(count)));
    };
    const Int fewest_columns = smaller(power_of_two(width), SystemOf<E>::warp_size);
    lanes = static_cast<int>(smaller(power_of_two(groups.columns / 4), most_threads<E> / fewest_columns));
    columns = static_cast<int>(smaller(most_threads<E> / lanes, power_of_two(width)));
    columns = static_cast<int>(larger(columns, SystemOf<E>::warp_size / lanes));
    per_group = ceil_div(width, columns);
    parts = parts_for<E>(reductions * count(), groups.columns, lanes);
  }

  RAGTAG_FORMULA Int count() const { return groups.rows * per_group; }
  RAGTAG_FORMULA Int blocks() const { return count() * parts; }
  Int threads() const { return Int{lanes} * columns; }
  Int partial_values() const { return parts > 1 ? groups.rows * parts * width : 0; }
};

template <class E, class Op, class F>
struct ReduceColumns {
  using T = Scalar<E>;
  struct Shared {
    T of_thread[most_threads<E>];
  };

  ColumnStrips<E> strips;
  Op op;
  F f;
  Out<E> partial, out;
  Out<E, unsigned> arrivals;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    run(block, block.number());
  }

  template <class Block>
  RAGTAG_FORMULA void run(const Block& block, Int number) const {
    const Int strip = number % strips.count();
    const Int part = number / strips.count();
    const Int group = strip / strips.per_group;
    const Int column = strip % strips.per_group * strips.columns + block.thread() % strips.columns;
    const int lane = block.thread() / strips.columns;
    const bool is_inside = column < strips.width;
    const Int first_row = strips.groups.start(group);

    T total = static_cast<T>(Op::neutral);
    if (is_inside) {
      total = reduce_strided<T>(
          part * strips.lanes + lane, strips.groups.length(group), strips.parts * strips.lanes, op,
          [&](Int i) { return f(Cell<T>{first_row + i, column, (first_row + i) * strips.width + column}); });
    }
    total = across_lanes(block, total);
    if (strips.parts > 1) {
      const Out<E> of_parts = partial + (group * strips.parts * strips.width + column);
      if (is_inside && lane == 0) of_parts[part * strips.width] = total;
      if (!block.is_last_of(arrivals + strip, strips.parts)) return;
      if (is_inside)
        total =
            reduce_strided<T>(lane, strips.parts, strips.lanes, op, [&](Int i) { return of_parts[i * strips.width]; });
      total = across_lanes(block, total);
    }
    if (is_inside && lane == 0) out[group * strips.width + column] = total;
  }

  /// The column's total, for its first lane.
  template <class Block>
  RAGTAG_FORMULA T across_lanes(const Block& block, T total) const {
    if (strips.lanes == 1) return total;
    auto& shared = block.template shared<Shared>();
    shared.of_thread[block.thread()] = total;
    block.barrier();
    if (block.thread() >= strips.columns) return total;
    RAGTAG_UNROLL_BY(1)
    for (int lane = 1; lane < strips.lanes; ++lane)
      total = op(total, shared.of_thread[lane * strips.columns + block.thread()]);
    return total;
  }
};

template <DeviceElement E, class Op, class F>
void reduce_columns(const Grid<E>& groups, Int width, Op op, const F& f, Out<E> out) {
  const ColumnStrips<E> strips(groups, width, 1);
  Memory<E> partial(strips.partial_values());
  launch_blocks<E>(strips.blocks(), strips.threads(),
                   ReduceColumns<E, Op, F>{.strips = strips,
                                           .op = op,
                                           .f = f,
                                           .partial = partial.write(),
                                           .out = out,
                                           .arrivals = arrival_counters<E>()});
}

/// Neighbouring blocks take turns at the two sums, so that what both read is still in cache.
template <class E, class F, class G>
struct SumColumnsTwice {
  using Shared = typename ReduceColumns<E, Add, F>::Shared;

  ReduceColumns<E, Add, F> first;
  ReduceColumns<E, Add, G> second;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    if (block.number() % 2 == 0) first.run(block, block.number() / 2);
    else second.run(block, block.number() / 2);
  }
};

template <DeviceElement E, class F, class G>
void sum_columns_twice(const Grid<E>& grid, const F& f, Out<E> f_sums, const G& g, Out<E> g_sums) {
  const ColumnStrips<E> strips(flat<E>(grid.rows), grid.columns, 2);
  Memory<E> partial(2 * strips.partial_values());
  const Out<E, unsigned> arrivals = arrival_counters<E>();
  launch_blocks<E>(2 * strips.blocks(), strips.threads(),
                   SumColumnsTwice<E, F, G>{{strips, {}, f, partial.write(), f_sums, arrivals},
                                            {strips,
                                             {},
                                             g,
                                             partial.write() + strips.partial_values(),
                                             g_sums,
                                             arrivals + (strips.parts > 1 ? strips.count() : 0)}});
}

}  // namespace RAGTAG_NAMESPACE::detail
