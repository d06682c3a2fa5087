// Merging, splitting, adding and dropping dims. Values move only if the dims are not neighbours in order.
#pragma once

#include <algorithm>

#include "ragtag/tensor/reduce_values.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class Dims, class D, class List>
struct Spliced;
template <class... Ds, class D, class List>
struct Spliced<Types<Ds...>, D, List> {
  using Type = Join<std::conditional_t<std::is_same_v<Ds, D>, List, Types<Ds>>...>;
};

template <class Out, class X, class A, class... More>
struct MergeRules {
  using Apart = Without<DimsOf<X>, Types<More...>>;
  using Together = typename Spliced<Apart, A, Types<A, More...>>::Type;
  /// With Batch, the result counts frames, and no longer sequences.
  static constexpr bool ragged = !std::is_same_v<A, Batch> && RaggedDims<Types<A, More...>>::size > 0;
  using Type = Gives<ElementOf<X>, typename Apart::template Replace<A, Out>, HasDims<DimsOf<X>, A, More...>,
                     ValidLayout<Together>,
                     Need<!std::is_same_v<A, Batch> || RaggedDims<Apart>::size == (RaggedDim<A> ? 1 : 0),
                          dim_must_not_be_ragged<First<RaggedDims<Apart>>>>,
                     Need<!ragged || RaggedDim<Out>, dim_must_be_ragged<Out>>,
                     Need<!(StaticDim<Out> && (StaticDim<A> && ... && StaticDim<More>)) ||
                              Out::extent == (A::extent * ... * More::extent),
                          sizes_differ<Out, dims<A, More...>>>>;
};

inline Shape merged(const Shape& shape, int first, int last) {
  if (first == 0) return shape.spliced(first, last, {{{}, shape.rows(last)}});
  if (!shape.pick(Axes{0} + Axes::range(first, last)).ragged())
    return shape.spliced(first, last, {{{}, shape.product(first, last)}});
  List<Int> lengths;
  for (Int sequence = 0; sequence < shape[0].size; ++sequence) lengths.push_back(shape.product(first, last, sequence));
  return shape.spliced(first, last, {{{}, 0, share(std::move(lengths))}});
}

/// `parts` may have one axis of size -1, which gets what is left.
inline Shape split_axis(const Shape& shape, int axis, List<Axis> parts) {
  const auto open = std::find_if(parts.begin(), parts.end(), [](const Axis& part) { return part.size < 0; });
  if (open != parts.end()) {
    Int known = 1;
    for (const Axis& part : parts) known *= part.size < 0 ? 1 : part.size;
    const std::string_view name = open->name;
    *open = shape[axis].resized([&](Int size) {
      check_divides("split", "the other parts' size", known, shape[axis].name, size);
      return size / known;
    });
    open->name = name;
  }
  const Shape result = shape.spliced(axis, axis + 1, parts);
  const int last = axis + static_cast<int>(parts.size());
  const Axis whole = merged(result, axis, last)[axis];
  if (whole.ragged() && !shape[axis].ragged()) {
    for (Int sequence = 0; sequence < result[0].size; ++sequence) {
      if (whole.extent(sequence) != shape[axis].size)
        fail<ShapeError>("split: ", shape[axis].name, " has size ", shape[axis].size, ", but the parts of sequence ",
                         sequence, " make ", whole.extent(sequence));
    }
  } else {
    check_same("split", shape[axis], whole);
  }
  if (result.size() != shape.size()) fail<ShapeError>("split: ", describe(shape), " cannot become ", describe(result));
  return result;
}

template <class X, class D, class Parts, class Given>
struct SplitRules;
template <class X, class D, class... Parts, class Given>
struct SplitRules<X, D, Types<Parts...>, Given> {
  using Open = Join<KeepIf<Broken<typename Given::template Knows<Parts>>, Parts>...>;
  using Type = Gives<ElementOf<X>, typename Spliced<DimsOf<X>, D, Types<Parts...>>::Type, HasDims<DimsOf<X>, D>,
                     CanMoveLast<D, DimsOf<X>>, Need<(Open::size <= 1), dim_needs_a_size<Last<Open>>>,
                     Need<(!RaggedDim<D> || ... || RaggedDim<Parts>), dim_must_be_ragged<First<Types<Parts...>>>>>;

  template <class Part>
  static Axis axis(const Given& given) {
    if constexpr (Open::template has<Part>) return {type_name<Part>, -1};
    else return given.template axis<Part>();
  }
};

template <class E>
Array<E> broadcast(const Array<E>& x, const Axes& places, const Shape& shape) {
  const TimedOp timed("expand");
  Array<E> y = broadcast_values(x, places, shape);
  if constexpr (differentiable<E>) {
    if (const auto to_x = gradient_edge(x))
      record(y, [to_x, places](Array<E> dy) { to_x.add(sum_to(std::move(dy), places)); });
  }
  return y;
}

template <class X, class New, class Given>
struct ExpandRules;
template <class X, class... New, class Given>
struct ExpandRules<X, Types<New...>, Given> {
  using Dims =
      Union<Shared<Join<DimsOf<X>, Types<New...>>, Types<Batch>>, Without<Types<New...>, Types<Batch>>, DimsOf<X>>;
  using Type =
      Gives<ElementOf<X>, Dims,
            ValidLayout<Join<Shared<Dims, Types<Batch>>, Without<Join<DimsOf<X>, Types<New...>>, Types<Batch>>>>,
            typename Given::template Knows<New>...>;

  template <class... Ds>
  static Shape shape(Types<Ds...>, const Shape& before, const Given& given) {
    const auto axis = [&]<class D>(std::type_identity<D>) {
      if constexpr (DimsOf<X>::template has<D>) return before[axis_of<D, DimsOf<X>>];
      else return given.template axis<D>();
    };
    return Shape(List<Axis>{axis(std::type_identity<Ds>{})...});
  }
};

template <class D, class X>
using SqueezeRule = Gives<ElementOf<X>, Without<DimsOf<X>, Types<D>>, HasDims<DimsOf<X>, D>, NotRagged<D>,
                          Need<!StaticDim<D> || D::extent == 1, sizes_differ<D, Dim<1>>>>;

}  // namespace detail

/// The dims `A, More...` become `Out`, in the place of `A`, with the last varying fastest.
template <class Out, class A, class... More, AnyTensor X>
typename detail::MergeRules<Out, X, A, More...>::Type::Result merge(const X& x) {
  using Rules = detail::MergeRules<Out, X, A, More...>;
  const TensorOf<ElementOf<X>, typename Rules::Together>& ordered = x;
  const auto& array = detail::array_of(ordered);
  constexpr int first = detail::axis_of<A, typename Rules::Together>;
  return detail::typed<detail::ResultOf<typename Rules::Type>>(
      "merge", detail::reshape(array, detail::merged(array.shape, first, first + 1 + int{sizeof...(More)})));
}
template <class Out, class A, class... More, AnyTensor X>
typename detail::MergeRules<Out, X, A, More...>::Type::Error merge(const X&);

/// The dim `D` becomes `Parts...`. One of them may be left without a size or lengths, and gets what remains.
template <class D, class... Parts, AnyTensor X, detail::Extent... Given>
typename detail::SplitRules<X, D, Types<Parts...>, detail::Extents<Given...>>::Type::Result split(
    const X& x, const Given&... given) {
  using Rules = detail::SplitRules<X, D, Types<Parts...>, detail::Extents<Given...>>;
  const detail::Extents<Given...> extents(given...);
  const auto& array = detail::array_of(x);
  const detail::Shape shape =
      detail::split_axis(array.shape, detail::axis_of<D, DimsOf<X>>, {Rules::template axis<Parts>(extents)...});
  return detail::typed<detail::ResultOf<typename Rules::Type>>("split", detail::reshape(array, shape));
}
template <class D, class... Parts, AnyTensor X, detail::Extent... Given>
typename detail::SplitRules<X, D, Types<Parts...>, detail::Extents<Given...>>::Type::Error split(const X&,
                                                                                                 const Given&...);

/// Repeats `x` along new dims, which come first, after Batch.
template <class... New, AnyTensor X, detail::Extent... Given>
typename detail::ExpandRules<X, Types<New...>, detail::Extents<Given...>>::Type::Result expand(const X& x,
                                                                                               const Given&... given) {
  using Rules = detail::ExpandRules<X, Types<New...>, detail::Extents<Given...>>;
  const auto& array = detail::array_of(x);
  const detail::Shape shape = Rules::shape(typename Rules::Dims{}, array.shape, detail::Extents<Given...>(given...));
  return detail::ResultOf<typename Rules::Type>(
      detail::broadcast(array, detail::axes_of<DimsOf<X>, typename Rules::Dims>, shape));
}
template <class... New, AnyTensor X, detail::Extent... Given>
typename detail::ExpandRules<X, Types<New...>, detail::Extents<Given...>>::Type::Error expand(const X&,
                                                                                              const Given&...);

/// Drops a dim of size 1.
template <class D, AnyTensor X>
typename detail::SqueezeRule<D, X>::Result squeeze(const X& x) {
  const auto& array = detail::array_of(x);
  constexpr int axis = detail::axis_of<D, DimsOf<X>>;
  detail::check_same("squeeze", array.shape[axis], detail::Axis{{}, 1});
  return detail::ResultOf<detail::SqueezeRule<D, X>>(detail::reshape(array, array.shape.spliced(axis, axis + 1, {})));
}
template <class D, AnyTensor X>
typename detail::SqueezeRule<D, X>::Error squeeze(const X&);

/// Compiles only if `x` has exactly these dims, in any order.
template <class... Ds, AnyTensor X>
typename SameDims<Types<Ds...>, DimsOf<X>>::Result expect_dims(const X&) {}
template <class... Ds, AnyTensor X>
typename SameDims<Types<Ds...>, DimsOf<X>>::Error expect_dims(const X&);

}  // namespace RAGTAG_NAMESPACE
