// Element-wise kernels on a device: a thread for each cell, so that neighbouring threads read neighbouring memory.
#pragma once

#include "ragtag/core/random.hpp"
#include "ragtag/kernels/backend/arguments.hpp"
#include "ragtag/kernels/device/memory.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// One cell of a grid, with the interface of the CPU's `Lanes`.
template <class T>
struct Cell {
  using Value = T;
  Int row, column, index;

  RAGTAG_FORMULA T load(DevicePointer<const T> from) const { return from[0]; }
  RAGTAG_FORMULA T broadcast(DevicePointer<const T> from) const { return from[0]; }
  RAGTAG_FORMULA void store(DevicePointer<T> to, T value) const { to[0] = value; }
  RAGTAG_FORMULA static T lane_numbers() { return 0; }
  template <class F>
  RAGTAG_FORMULA T gather(const F& f) const {
    return static_cast<T>(f(column));
  }
  RAGTAG_FORMULA T random_bits(std::uint64_t key) const {
    return static_cast<T>(element_bits(key, static_cast<std::uint32_t>(index)));
  }
};

/// The segment that `index` falls in, given where each of `count` segments starts.
RAGTAG_FORMULA Int segment_of(DevicePointer<const Int> starts, Int count, Int index) {
  Int low = 0;
  for (Int high = count; high - low > 1;) {
    const Int middle = (low + high) / 2;
    if (starts[middle] <= index) low = middle;
    else high = middle;
  }
  return low;
}

template <class E, class F>
struct EachCell {
  Grid<E> grid;
  F f;

  RAGTAG_FORMULA void operator()(Int index) const {
    Int row = 0;
    if (grid.starts) {
      if (index >= grid.starts[grid.rows]) return;  // the count of threads was rounded up
      row = segment_of(grid.starts, grid.rows, index);
    } else if (grid.rows > 1) {
      // A GPU divides 32 bits several times faster than 64.
      const bool is_small = ((index | grid.columns) >> 32) == 0;
      row = is_small ? Int{static_cast<std::uint32_t>(index) / static_cast<std::uint32_t>(grid.columns)}
                     : index / grid.columns;
    }
    f(Cell<Scalar<E>>{row, index - grid.start(row), index});
  }
};

template <DeviceElement E, class F>
void for_each(const Grid<E>& grid, const F& f) {
  launch<E>(grid.rows * grid.columns, EachCell<E, F>{grid, f});
}

template <DeviceElement E, class F>
void for_each_index(Backend<E>, Int count, Int, const F& f) {
  launch<E>(count, f);
}

// A device is kept busy by large launches, so nothing is split into tasks.

template <DeviceElement E>
Int tasks_for(Backend<E>, Int) {
  return 1;
}

template <DeviceElement E, class Body>
void in_tasks(Backend<E>, Int count, const Body& body) {
  for (Int task = 0; task < count; ++task) body(task);
}

template <class E>
struct CopyFromBox {
  In<E, Box> boxes;
  In<E, Int> starts;
  Int count;
  In<E> from;
  Out<E> to;

  RAGTAG_FORMULA void operator()(Int index) const {
    const Int i = segment_of(starts, count, index);
    const Box::Offsets offsets = boxes[i].locate(index - starts[i], boxes[i].rank);
    to[offsets.to] = from[offsets.from];
  }
};

template <DeviceElement E>
void copy_boxes(Backend<E>, const List<Box>& boxes, In<E> from, Out<E> to) {
  List<Int> starts{0};
  for (const Box& box : boxes) starts.push_back(starts.back() + box.size());
  const auto box_table = upload<E>(boxes);
  const auto start_table = upload<E>(starts);
  launch<E>(
      starts.back(),
      CopyFromBox<E>{
          .boxes = box_table.read(), .starts = start_table.read(), .count = boxes.size(), .from = from, .to = to});
}

}  // namespace RAGTAG_NAMESPACE::detail
