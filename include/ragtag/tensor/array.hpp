// The untyped tensor that ops are written on, so that each is compiled once for an element type.
#pragma once

#include <utility>

#include "ragtag/dims/shape.hpp"
#include "ragtag/kernels/backend/arguments.hpp"
#include "ragtag/tensor/trace.hpp"

namespace RAGTAG_NAMESPACE::detail {

static_assert(Box::max_rank >= max_rank);

struct RawArray {
  Shape shape;
  Storage storage;
  Trace trace{};
  Int classes = 0;  // of labels: the size of the dim that they index

  explicit operator bool() const { return static_cast<bool>(storage); }
  Int size() const { return shape.size(); }
};

/// A copy that no later write changes.
RAGTAG_CORE RawArray snapshot(const RawArray& array) {
  return RawArray{
      .shape = array.shape, .storage = array.storage.snapshot(), .trace = array.trace, .classes = array.classes};
}

template <class E>
struct Array : RawArray {
  Array() = default;
  explicit Array(RawArray raw) : RawArray(std::move(raw)) {}
  Array(Shape layout, Memory<E> values) : RawArray{std::move(layout), std::move(values.storage)} {}

  // Inlined wherever an op may throw, these would slow the build.
  RAGTAG_NOINLINE Array(const Array&) = default;
  RAGTAG_NOINLINE Array(Array&&) noexcept = default;
  RAGTAG_NOINLINE Array& operator=(const Array&) = default;
  RAGTAG_NOINLINE Array& operator=(Array&&) noexcept = default;
  RAGTAG_NOINLINE ~Array() = default;

  /// Its values are not set.
  RAGTAG_NOINLINE explicit Array(const Shape& layout) : Array(layout, Memory<E>(layout.size())) {}

  In<E> read() const { return In<E>(static_cast<const Scalar<E>*>(storage.read())); }

  /// For an array that is known not to be shared, such as a new result. Null if there is no array.
  Out<E> write() { return Out<E>(static_cast<Scalar<E>*>(storage.write())); }

  /// Copies the values first if they are shared.
  RAGTAG_NOINLINE Out<E> edit() {
    if (!storage.unique()) {
      Storage own = Memory<E>(size()).storage;
      Space<E>::copy(own.write(), storage.read(), bytes_for<Scalar<E>>(size()));
      storage = std::move(own);
    }
    return write();
  }

  /// The same values in another shape of the same size, off the tape.
  RAGTAG_NOINLINE Array viewed_as(Shape layout) const {
    return Array(RawArray{.shape = std::move(layout), .storage = storage.snapshot(), .trace = {}, .classes = classes});
  }
  Array detached() const { return viewed_as(shape); }
};

/// An array's values as rows, one for each index combination of its first `count` axes, and counting
/// only the axes before `last`.
template <class E>
RAGTAG_NOINLINE Rows<E> rows_of(const Shape& shape, int count, int last) {
  if (count == 0) return {1, shape.rows(last)};
  for (int axis = count; axis < last; ++axis) {
    if (shape[axis].ragged()) return Rows<E>(shape.row_starts(count, last));
  }
  return {shape.rows(count), shape.product(count, last)};
}

template <class E>
Rows<E> rows_of(const Shape& shape, int count) {
  return rows_of<E>(shape, count, shape.rank());
}

/// Rows that run along the last axis.
template <class E>
Rows<E> rows_of(const Shape& shape) {
  return rows_of<E>(shape, shape.rank() - 1);
}

}  // namespace RAGTAG_NAMESPACE::detail
