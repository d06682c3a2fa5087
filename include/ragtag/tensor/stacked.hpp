// How a tensor appears to a library of plain arrays, and how such an array's shape is read as a tensor's.
//
//   [Batch 2, Mel 40]                   is [2, 40]
//   [Batch 2, Time {3, 1}, Mel 40]      is [4, 40]   the sequences are stacked along their one ragged dim
//   [Batch 2, Mel 40, Time {3, 1}]      is [160]     they do not stack, so there is only the list of all values
#pragma once

#include "ragtag/tensor/tensor.hpp"

namespace ragtag {

template <class...> struct element_type_must_come_first;
template <class...> struct sequences_do_not_stack;

}  // namespace ragtag

namespace RAGTAG_NAMESPACE::detail {

/// An array that knows its shape, as xtensor's do.
template <class X>
concept ShapedArray = requires(const std::remove_cvref_t<X>& x) {
  x.shape();
  x.dimension();
};

template <class Dims>
inline constexpr bool stacks =
    RaggedDims<Dims>::size == 0 || (RaggedDims<Dims>::size == 1 && Dims::template find<First<RaggedDims<Dims>>>() == 1);

template <class Dims>
using Stacks = Need<stacks<Dims>, sequences_do_not_stack<Listed<Dims>>>;

template <class E, class Dims>
using ValidTensor = All<Need<!AnyDim<E>, element_type_must_come_first<but_got<E>>>, ValidLayout<Dims>>;

/// Whether the extents say all that the shape of a stacked array does not.
template <class E, class Dims, class... Given>
using StackedCheck =
    All<ValidTensor<E, Dims>,
        typename GivenCheck<Extents<Given...>, WithClasses<E, std::conditional_t<stacks<Dims>, RaggedDims<Dims>, Dims>>,
                            WithClasses<E, Dims>>::Type>;

/// The axis of `D` as far as it is known. Else its size is `dynamic`, and if it is ragged it has no lengths yet.
template <class D, class Given>
Axis wanted_axis([[maybe_unused]] const Given& extents) {
  if constexpr (!Broken<typename Given::template Knows<D>>) return extents.template axis<D>();
  else if constexpr (RaggedDim<D>) return {type_name<D>, dynamic, share({})};
  else return {type_name<D>, dynamic};
}

template <class Numbers>
List<Int> as_list(const Numbers& numbers) {
  List<Int> list;
  for (const auto number : numbers) list.push_back(static_cast<Int>(number));
  return list;
}

/// For example "[2,3]".
inline std::string sizes_text(const List<Int>& sizes) {
  std::string out = "[";
  for (const Int size : sizes) out += text(out.size() > 1 ? "," : "", size);
  return out + "]";
}

inline List<Int> stacked_sizes(const Shape& shape) {
  if (shape.ragged_from(2)) return {shape.size()};
  List<Int> sizes;
  if (shape.ragged()) sizes.push_back(shape.rows(2));
  for (int axis = shape.ragged() ? 2 : 0; axis < shape.rank(); ++axis) sizes.push_back(shape[axis].size);
  return sizes;
}

/// The shape with these axes whose stacked form has these sizes. They fill in the sizes that are `dynamic`.
inline Shape unstacked(const char* op, const List<Int>& sizes, List<Axis> axes) {
  Int joined = 0;  // the axes that vanish into the first
  for (Int axis = 1; axis < axes.size(); ++axis) {
    if (axes[axis].ragged()) joined = axis == 1 ? 1 : axes.size() - 1;
  }
  if (sizes.size() != axes.size() - joined) {
    fail<ShapeError>(op, ": expected ", axes.size() - joined, " axes, but the shape is ", sizes_text(sizes),
                     padding_advice(sizes.size() == axes.size()));
  }
  for (Int axis = joined; axis < axes.size(); ++axis) {
    if (axes[axis].size == dynamic) axes[axis].size = sizes[axis - joined];
  }
  Shape shape(std::move(axes));
  if (stacked_sizes(shape) != sizes) {
    const Shape first_axis = shape.pick(Axes::range(0, static_cast<int>(joined) + 1));
    fail<ShapeError>(op, ": the shape is ", sizes_text(sizes), ", but the tensor is ", describe(shape),
                     padding_advice(could_be_padded(first_axis, sizes[0])));
  }
  return shape;
}

template <class... Ds, class... Given>
Shape unstacked(const char* op, const List<Int>& sizes, [[maybe_unused]] const Extents<Given...>& extents) {
  return unstacked(op, sizes, List<Axis>{wanted_axis<Ds>(extents)...});
}

inline List<Int> row_major_strides(const List<Int>& sizes) {
  List<Int> strides(sizes.size(), 1);
  for (Int axis = sizes.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * larger(sizes[axis], 1);
  return strides;
}

/// Libraries differ in the strides of an empty array and of an axis of size 1, where they do not matter.
inline bool is_row_major(const List<Int>& sizes, const List<Int>& strides) {
  if (sizes.contains(0)) return true;
  const List<Int> packed = row_major_strides(sizes);
  for (Int axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] > 1 && strides[axis] != packed[axis]) return false;
  }
  return true;
}

inline void check_row_major(const char* op, const List<Int>& sizes, const List<Int>& strides, const char* cure) {
  if (is_row_major(sizes, strides)) return;
  fail<ShapeError>(op, ": the values must lie in row-major order without gaps, but the shape ", sizes_text(sizes),
                   " has the strides ", sizes_text(strides), "; ", cure);
}

}  // namespace RAGTAG_NAMESPACE::detail
