// Element-wise kernels on the CPU: vectors along the columns, threads over regions. A formula is compiled for each
// instruction set, and the set is picked at the call.
#pragma once

#include "ragtag/core/random.hpp"
#include "ragtag/core/threads.hpp"
#include "ragtag/kernels/backend/arguments.hpp"
#include "ragtag/kernels/cpu/sets/dispatch.hpp"
#include "ragtag/kernels/formulas/math.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T, class Set>
using VectorOf = typename Set::template V<T>;

/// A vector's worth of neighbouring cells in a row; fewer at the row's end.
template <class T, class Set, bool whole>
struct Lanes {
  using Value = VectorOf<T, Set>;
  static constexpr int width = Set::template width<T>;

  Int row, column, index;
  int count = width;

  RAGTAG_FORMULA Value load(const T* from) const {
    if constexpr (whole) return Set::load(from);
    else return Set::load(from, count);
  }

  RAGTAG_FORMULA Value broadcast(const T* from) const { return Value(*from); }

  RAGTAG_FORMULA void store(T* to, Value value) const {
    if constexpr (whole) Set::store(to, value);
    else Set::store(to, value, count);
  }

  RAGTAG_FORMULA static Value lane_numbers() {
    const T numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return Set::load(numbers);
  }

  /// f(column) in each lane, for reads that are not contiguous.
  template <class F>
  RAGTAG_FORMULA Value gather(const F& f) const {
    T values[std::size_t{width}]{};
    for (int lane = 0; lane < count; ++lane) values[lane] = static_cast<T>(f(column + lane));
    return Set::load(values);
  }

  RAGTAG_FORMULA Value random_bits(std::uint64_t key) const {
    T bits[std::size_t{width}];
    const auto first = static_cast<std::uint32_t>(index);
    for (std::uint32_t lane = 0; lane < width; ++lane) bits[lane] = static_cast<T>(element_bits(key, first + lane));
    return Set::load(bits);
  }
};

/// A rectangle of a grid. The last row and column are one beyond it.
struct Region {
  Int first_row, last_row, first_column, last_column;

  Int rows() const { return last_row - first_row; }
  Int columns() const { return last_column - first_column; }
};

inline constexpr Int whole_row = std::numeric_limits<Int>::max();

/// f(at) at each place of a region. The functor comes untyped, so that the loops around a kernel are compiled only
/// once.
template <class T>
struct RegionKernel {
  void (*run)(const Grid<T>&, const Region&, const void* functor) = nullptr;
  const void* functor = nullptr;

  explicit operator bool() const { return run != nullptr; }
  void operator()(const Grid<T>& grid, const Region& region) const { run(grid, region, functor); }
};

template <class Set, class T, class F>
RAGTAG_INLINE void run_region(const Grid<T>& shared_grid, const Region& shared_region, const void* functor) {
  // With copies, the compiler knows that no store changes them.
  const Grid<T> grid = shared_grid;
  const Region region = shared_region;
  const F f = *static_cast<const F*>(functor);
  constexpr int width = Set::template width<T>;
  for (Int row = region.first_row; row < region.last_row; ++row) {
    const Int start = grid.start(row);
    const Int end = smaller(region.last_column, grid.length(row));
    Int column = region.first_column;
    for (; column + width <= end; column += width) f(Lanes<T, Set, true>{row, column, start + column});
    if constexpr (width > 1) {
      if (column < end)
        f(Lanes<T, Set, false>{
            .row = row, .column = column, .index = start + column, .count = static_cast<int>(end - column)});
    }
  }
}

/// Threads split the rows, or the columns of a single row at multiples of a cache line.
template <class T>
RAGTAG_NOINLINE void run_on_grid(const Grid<T>& grid, RegionKernel<T> kernel) {
  constexpr Int line = 16;
  const Int first = grid.first_row;
  if (grid.rows == 1) {
    const Int lines = ceil_div(grid.columns, line);
    parallel_ranges(lines, grid.columns, [&](Int begin, Int end) {
      kernel(grid, Region{.first_row = first,
                          .last_row = first + 1,
                          .first_column = begin * line,
                          .last_column = end == lines ? whole_row : end * line});
    });
  } else {
    parallel_ranges(grid.rows, grid.rows * grid.columns, [&](Int begin, Int end) {
      kernel(grid,
             Region{.first_row = first + begin, .last_row = first + end, .first_column = 0, .last_column = whole_row});
    });
  }
}

/// One step of `for_each_step`, as the functor of a `for_each`.
template <class F>
struct AtStep {
  F f;
  Int step;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    f(at, step);
  }
};

inline namespace RAGTAG_CPU {

/// It borrows `f`.
template <class T, class F>
RegionKernel<T> region_kernel(const F& f) {
  return {choose<T>([]<class Set>(Set) { return kernel_entry<Set, &run_region<Set, T, F>>; }), &f};
}

template <HostElement T, class F>
void for_each(const Grid<T>& grid, const F& f) {
  run_on_grid(grid, region_kernel<T>(f));
}

template <HostElement T, class F>
void for_each_step(const Grid<T>& grid, Int steps, const F& f) {
  parallel_tasks(grid.rows, [&](Int row) {
    AtStep<F> current{f, 0};
    const RegionKernel<T> kernel = region_kernel<T>(current);
    for (; current.step < steps; ++current.step)
      kernel(grid, Region{.first_row = row, .last_row = row + 1, .first_column = 0, .last_column = whole_row});
  });
}

}  // namespace RAGTAG_CPU

template <HostElement T, class F>
void for_each_index(Backend<T>, Int count, Int work, const F& f) {
  parallel_ranges(count, work, [&](Int begin, Int end) {
    for (Int i = begin; i < end; ++i) f(i);
  });
}

/// How many tasks are worth making of `work`.
template <HostElement T>
Int tasks_for(Backend<T>, Int work) {
  return threads_for(work);
}

template <HostElement T, class Body>
void in_tasks(Backend<T>, Int count, const Body& body) {
  if (count == 1) body(0);  // outside any task, so that its kernels can use the threads
  else parallel_tasks(count, body);
}

/// Each on one thread if there are enough for all threads, and else one after the other on all.
inline void run_independent(Int count, FunctionRef<Int> task) {
  if (count >= 4 * Int{threads()}) return parallel_tasks(count, task);
  for (Int i = 0; i < count; ++i) task(i);
}

}  // namespace RAGTAG_NAMESPACE::detail
