// Picking and joining whole sequences, of tensors and of states.
#pragma once

#include "ragtag/module/state.hpp"
#include "ragtag/ops/indexing/sparse_map.hpp"
#include "ragtag/ops/shape/concat.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// `shape` with only the entries `rows` of its first axis.
inline Shape with_sequences(const Shape& shape, const List<Int>& rows) {
  List<Axis> axes = shape.axes();
  axes[0].size = rows.size();
  for (Axis& axis : axes) {
    if (!axis.ragged()) continue;
    List<Int> lengths;
    for (const Int row : rows) lengths.push_back(axis.extent(row));
    axis.lengths = share(std::move(lengths));
  }
  return Shape(std::move(axes));
}

inline void check_rows(const List<Int>& rows, Int count) {
  for (const Int row : rows) {
    if (row < 0 || row >= count) fail<ShapeError>("take: there is no sequence ", row, " in a batch of ", count);
  }
}

template <class T>
List<T> picked(const List<T>& items, const List<Int>& rows) {
  check_rows(rows, items.size());
  List<T> result;
  for (const Int row : rows) result.push_back(items[row]);
  return result;
}

/// 0, 1, ..., count - 1
inline List<Int> all_rows(Int count) {
  List<Int> rows(count);
  for (Int row = 0; row < count; ++row) rows[row] = row;
  return rows;
}

template <class E>
Array<E> take_along(const Array<E>& x, int axis, const List<Int>& rows) {
  check_rows(rows, x.shape[axis].size);
  if (axis > 0) {
    return sparse_map_along(x, axis, {x.shape[axis].name, rows.size()},
                            [&](const OutputEntry& entry) { entry.take(rows[entry.position]); });
  }
  CsrMatrix map;
  for (const Int row : rows) {
    map.terms.push_back({row, 1});
    map.end_row();
  }
  return sparse_map(std::move(map), x, 1, with_sequences(x.shape, rows), 1);
}

/// The sequences of `a`, then those of `b`. An array that is missing stands for zeros, or for empty sequences.
template <class E>
Array<E> join_along(Array<E> a, Int a_count, Array<E> b, Int b_count, int axis) {
  if (!a && !b) return a;
  if (!a || !b) {
    const Array<E>& present = a ? a : b;
    List<Axis> axes = present.shape.axes();
    axes[axis].size = a ? b_count : a_count;
    for (Axis& other : axes) {
      if (other.ragged()) other.lengths = share(List<Int>(axes[axis].size));
    }
    Array<E> zeros = filled<E>(Shape(std::move(axes)), 0);
    zeros.classes = present.classes;
    (a ? b : a) = std::move(zeros);
  }
  return concat_arrays(List<Array<E>>{std::move(a), std::move(b)}, axis);
}

template <class S>
void take_rows(S& state, const List<Int>& rows) {
  const auto visit = [&]<class Part>(Part& part) {
    if constexpr (!AnyTensor<Part>) {
      part.take(rows);
    } else if constexpr (Part::Dims::template has<Batch>) {
      if (part.has_values()) part = Part(take_along(array_of(part), axis_of<Batch, DimsOf<Part>>, rows));
    }
  };
  for_each_part(visit, state);
}

template <class S>
S taken(S state, const List<Int>& rows) {
  take_rows(state, rows);
  return state;
}

/// A state of the sequences of `a` and then those of `b`. What has no Batch is taken from `b`.
template <class S>
S joined_states(S a, Int a_count, S b, Int b_count) {
  const auto visit = [&]<class Part>(Part& first, Part& second) {
    if constexpr (!AnyTensor<Part>) {
      first.join(a_count, second, b_count);
      second = std::move(first);
    } else if constexpr (Part::Dims::template has<Batch>) {
      second =
          Part(join_along(Access::array(first), a_count, Access::array(second), b_count, axis_of<Batch, DimsOf<Part>>));
    }
  };
  for_each_part(visit, a, b);
  return b;
}

template <class S>
void check_batch_of_state(std::string_view op, const S& state, Int count) {
  for_each_tensor(state, [&]<class X>(const X& x) {
    if constexpr (X::Dims::template has<Batch>)
      check_same(op, Axis{"the state's Batch", count}, array_of(x).shape[axis_of<Batch, DimsOf<X>>]);
  });
}

template <class S>
constexpr auto take_rule() {
  if constexpr (AnyTensor<S>) return DimRule<S, HasDims<DimsOf<S>, Batch>>{};
  else return Fine<S>{};
}
template <class S>
using TakeRule = decltype(take_rule<S>());

}  // namespace detail

/// The sequences `rows`, in that order, of a tensor or of each part of a state that has Batch.
template <detail::AnyState S, detail::ValueRange Rows>
typename detail::TakeRule<S>::Result take(S state, const Rows& rows) {
  using Row = detail::ItemOf<Rows>;
  static_assert(std::is_integral_v<Row> && !std::is_same_v<Row, bool>,
                "take needs the numbers of sequences, not a mask");
  detail::List<detail::Int> list;
  for (const auto row : rows) list.push_back(static_cast<detail::Int>(row));
  return detail::taken(std::move(state), list);
}
template <detail::AnyState S, detail::ValueRange Rows>
typename detail::TakeRule<S>::Error take(S, const Rows&);

}  // namespace RAGTAG_NAMESPACE
