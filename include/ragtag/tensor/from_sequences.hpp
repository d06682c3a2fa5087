// `rt::from_sequences`: a batch from an array for each sequence.
#pragma once

#include "ragtag/tensor/stacked.hpp"

namespace ragtag {

template <class...> struct expected_a_range_of_arrays;
template <class...> struct flat_sequences_allow_one_ragged_dim;

}  // namespace ragtag

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Takes the size of one more sequence along an axis that is not ragged.
inline void agree_on_size(Axis& axis, Int size, Int sequence) {
  if (axis.size == dynamic) axis.size = size;
  if (size != axis.size) {
    fail<ShapeError>("from_sequences: ", axis.name, " has size ", axis.size, ", but ", size, " in sequence ", sequence);
  }
}

/// The shape of a batch whose sequences have these shapes. `axes` are from `wanted_axis`.
inline Shape batch_shape(List<Axis> axes, const List<List<Int>>& shapes) {
  if (axes[0].size != dynamic && axes[0].size != shapes.size())
    fail<ShapeError>("from_sequences: Batch has size ", axes[0].size, ", but got ", shapes.size(), " sequences");
  axes[0].size = shapes.size();
  for (Int sequence = 0; sequence < shapes.size(); ++sequence) {
    if (shapes[sequence].size() != axes.size() - 1) {
      fail<ShapeError>("from_sequences: expected ", axes.size() - 1, " axes, but the shape of sequence ", sequence,
                       " is ", sizes_text(shapes[sequence]));
    }
  }
  for (Int place = 1; place < axes.size(); ++place) {
    Axis& axis = axes[place];
    List<Int> extents;
    for (const List<Int>& shape : shapes) extents.push_back(shape[place - 1]);
    if (axis.ragged()) {
      axis = {axis.name, 0, share(std::move(extents))};
      continue;
    }
    for (Int sequence = 0; sequence < extents.size(); ++sequence) agree_on_size(axis, extents[sequence], sequence);
    if (axis.size == dynamic) axis.size = 0;  // there are no sequences
  }
  return Shape(std::move(axes));
}

/// The shape of a sequence of `count` values. At most one of `axes` is ragged, and the others' sizes are known.
inline List<Int> flat_sequence_shape(const List<Axis>& axes, Int count, Int sequence) {
  List<Axis> frame;
  for (Int place = 1; place < axes.size(); ++place) {
    if (!axes[place].ragged()) frame.push_back(axes[place]);
  }
  const bool is_ragged = frame.size() < axes.size() - 1;
  const Shape frame_shape(std::move(frame));
  const Int length = is_ragged ? count / larger(frame_shape.size(), 1) : 1;
  if (length * frame_shape.size() != count) {
    fail<ShapeError>("from_sequences: sequence ", sequence, " has ", count, " values, which do not make ",
                     is_ragged ? "whole frames of " : "one ", describe(frame_shape));
  }
  List<Int> sizes;
  for (Int place = 1; place < axes.size(); ++place) sizes.push_back(axes[place].ragged() ? length : axes[place].size);
  return sizes;
}

/// The sequences one after the other. Each one's gradient is its block of the batch's.
template <class E>
Array<E> batch_of_arrays(const List<Axis>& axes, const List<Array<E>>& sequences) {
  const TimedOp timed("from_sequences");
  using T = Scalar<E>;
  List<List<Int>> sizes;
  for (const Array<E>& sequence : sequences) sizes.push_back(stacked_sizes(sequence.shape));
  Array<E> y(batch_shape(axes, sizes));
  T* const values = static_cast<T*>(y.storage.write());
  for (Int i = 0; i < sequences.size(); ++i)
    Space<E>::copy(values + y.shape.start(i), sequences[i].storage.read(), bytes_for<T>(sequences[i].size()));

  if constexpr (differentiable<E>) {
    struct Part {
      GradientEdge<E> edge;
      Shape shape;
      Int start;
    };
    List<Part> parts;
    for (Int i = 0; i < sequences.size(); ++i) {
      if (auto edge = gradient_edge(sequences[i]))
        parts.push_back(Part{.edge = std::move(edge), .shape = sequences[i].shape, .start = y.shape.start(i)});
    }
    if (parts.empty()) return y;
    record(y, [parts](const Array<E>& dy) {
      for (const Part& part : parts) {
        Array<E> dx(part.shape);
        const T* const block = static_cast<const T*>(dy.storage.read()) + part.start;
        Space<E>::copy(dx.storage.write(), block, bytes_for<T>(dx.size()));
        part.edge.add(std::move(dx));
      }
    });
  }
  return y;
}

template <class E, class Tensors, class Given>
Array<Core<E>> batch_of_tensors(const List<Axis>& axes, const Tensors& tensors, [[maybe_unused]] const Given& extents) {
  List<Array<Core<E>>> sequences;
  for (const auto& tensor : tensors) sequences.push_back(array_of(tensor));
  Array<Core<E>> y = batch_of_arrays(axes, sequences);
  if constexpr (LabelElement<E>) {
    Axis classes = wanted_axis<typename E::Classes>(extents);
    for (Int i = 0; i < sequences.size(); ++i) agree_on_size(classes, sequences[i].classes, i);
    y.classes = larger(classes.size, 0);
  }
  return y;
}

/// Ranges that are made on the fly are asked for once, and kept.
template <class E, class Ranges>
Array<Core<E>> batch_of_ranges(const List<Axis>& axes, const Ranges& ranges, const ValueCheck<E>& check) {
  if constexpr (!std::is_lvalue_reference_v<decltype(*std::begin(ranges))>) {
    std::vector<ItemOf<Ranges>> kept;
    for (auto&& range : ranges) kept.push_back(std::forward<decltype(range)>(range));
    return batch_of_ranges(axes, kept, check);
  } else {
    List<List<Int>> sizes;
    for (const auto& range : ranges) {
      if constexpr (ShapedArray<ItemOf<Ranges>>) sizes.push_back(as_list(range.shape()));
      else sizes.push_back(flat_sequence_shape(axes, static_cast<Int>(std::size(range)), sizes.size()));
    }
    return from_produced(batch_shape(axes, sizes), check, [&](const auto& put) {
      for (const auto& range : ranges) {
        if (std::size(range) == 0) continue;
        for (const auto value : range) put(value);
      }
    });
  }
}

/// Whether a tensor over `Got` is one sequence of a batch whose other dims are `Wanted`. Any dim but Batch can stand
/// for a ragged one.
template <class... Wanted, class... Got>
constexpr bool is_sequence_of(Types<Wanted...>, Types<Got...>) {
  if constexpr (sizeof...(Wanted) != sizeof...(Got) || Types<Got...>::template has<Batch>) return false;
  else return ((RaggedDim<Wanted> || std::is_same_v<Wanted, Got>) && ...);
}

template <class X>
struct ItemIfRange {
  using Type = std::nullptr_t;
};
template <class X>
  requires requires { typename ItemOf<X>; }
struct ItemIfRange<X> {
  using Type = ItemOf<X>;
};

template <class E, class Dims, class Arrays, class Given>
auto check_sequences() {
  using Inner = Without<Dims, Types<Batch>>;
  using Allowed = WithClasses<E, Without<Dims, RaggedDims<Dims>>>;  // the arrays give the lengths
  using Item = typename ItemIfRange<Arrays>::Type;
  if constexpr (AnyTensor<Item>) {
    return All<SameElement<E, ElementOf<Item>>,
               Need<is_sequence_of(Inner{}, DimsOf<Item>{}),
                    expected_dims<Listed<Inner>, typename DimsOf<Item>::template Into<but_got>>>,
               typename GivenCheck<Given, Types<>, Allowed>::Type>{};
  } else if constexpr (ValueRange<Item>) {
    using Needed = std::conditional_t<ShapedArray<Item>, Types<>, Without<Inner, RaggedDims<Dims>>>;
    return All<
        TakesValues<E, ItemOf<Item>>,
        Need<ShapedArray<Item> || RaggedDims<Dims>::size <= 1, flat_sequences_allow_one_ragged_dim<Listed<Dims>>>,
        typename GivenCheck<Given, WithClasses<E, Needed>, Allowed>::Type>{};
  } else {
    return Mistake<expected_a_range_of_arrays<but_got<Arrays>>>{};
  }
}

template <class E, class Dims, class Arrays, class... Given>
using FromSequencesRule = DimRule<TensorOf<E, Dims>, ValidTensor<E, Dims>,
                                  Need<std::is_same_v<First<Dims>, Batch>,
                                       expected_dims<dims<Batch, one_more_dim>, typename Dims::template Into<but_got>>>,
                                  decltype(check_sequences<E, Dims, Arrays, Extents<Given...>>())>;

}  // namespace detail

/// A `Tensor<E, Ds...>`, where `Ds` begin with `Batch`, from a range with an array for each sequence. The arrays give
/// the lengths, and each value is copied once. They may be:
/// - vectors, spans or other ranges of packed row-major values. Then one dim at most is ragged, and `given` has a
///   `Size` for each other run-time dim;
/// - xtensor arrays, whose axes are the dims after `Batch`, and give their sizes;
/// - tensors of `E` over those dims, with any dim in the place of a ragged one. They get gradients.
template <class E, class... Ds, class Arrays, detail::Extent... Given>
typename detail::FromSequencesRule<E, Types<Ds...>, Arrays, Given...>::Result from_sequences(const Arrays& arrays,
                                                                                             const Given&... given) {
  const detail::Extents<Given...> extents(given...);
  const detail::List<detail::Axis> axes{detail::wanted_axis<Ds>(extents)...};
  if constexpr (AnyTensor<detail::ItemOf<Arrays>>)
    return Tensor<E, Ds...>(detail::batch_of_tensors<E>(axes, arrays, extents));
  else return Tensor<E, Ds...>(detail::batch_of_ranges(axes, arrays, detail::ValueCheck<E>(extents)));
}
template <class E, class... Ds, class Arrays, detail::Extent... Given>
typename detail::FromSequencesRule<E, Types<Ds...>, Arrays, Given...>::Error from_sequences(const Arrays&,
                                                                                            const Given&...);

}  // namespace RAGTAG_NAMESPACE
