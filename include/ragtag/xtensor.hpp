// Data in and out through xtensor: expressions, views without a copy, .npy files and half precision.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#if __has_include(<xtensor/containers/xarray.hpp>)
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/io/xnpy.hpp>
#include <xtensor/views/xview.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xnpy.hpp>
#include <xtensor/xview.hpp>
#endif
#include <xtl/xhalf_float.hpp>

#include "ragtag/ragtag.hpp"

#include "ragtag/data/npy.hpp"
#include "ragtag/tensor/stacked.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The shape of one sequence, or with a `first_axis` of 0 of a whole dense array.
template <std::size_t rank>
std::array<std::size_t, rank> block_shape(const Shape& shape, int first_axis, Int sequence) {
  std::array<std::size_t, rank> sizes{};
  for (int axis = first_axis; std::size_t& size : sizes) {
    size = static_cast<std::size_t>(shape[axis].extent(sequence));
    ++axis;
  }
  return sizes;
}

template <class T, std::size_t rank>
auto adapt(std::span<T> values, const std::array<std::size_t, rank>& shape) {
  return xt::adapt(values.data(), values.size(), xt::no_ownership(), shape);
}

/// The shape of all values as one array: a ragged dim is joined with Batch, so it must come right after it.
template <class X>
auto packed_shape(const X& x) {
  constexpr int ragged = RaggedDims<DimsOf<X>>::size;
  static_assert(stacks<DimsOf<X>>,
                "these sequences do not stack into one array: view one at a time, or use rt::to_padded");
  const Shape& shape = array_of(x).shape;
  if constexpr (ragged == 0) {
    return block_shape<X::rank>(shape, 0, 0);
  } else {
    std::array<std::size_t, X::rank - 1> sizes{static_cast<std::size_t>(shape.rows(2))};
    for (int axis = 2; axis < X::rank; ++axis)
      sizes[static_cast<std::size_t>(axis - 1)] = static_cast<std::size_t>(shape[axis].size);
    return sizes;
  }
}

template <class T>
using Widened =
    std::conditional_t<std::is_same_v<T, xtl::half_float>, float, std::conditional_t<std::is_same_v<T, bool>, int, T>>;

inline xtl::half_float nearest_half(double value) {
  constexpr int fraction_bits = 10;
  const float nearest = from_half(to_16_bits(value, fraction_bits));
  if (std::isfinite(value) && std::isinf(nearest))
    fail("to_half: the tensor holds ", value, ", which is too large for F16");
  return {nearest};
}

/// Whether `X` owns its values, as views and adaptors need not.
template <class X>
inline constexpr bool is_xtensor_container = false;
template <class Values, xt::layout_type layout, class Sizes, class Tag>
inline constexpr bool is_xtensor_container<xt::xarray_container<Values, layout, Sizes, Tag>> = true;
template <class Values, std::size_t rank, xt::layout_type layout, class Tag>
inline constexpr bool is_xtensor_container<xt::xtensor_container<Values, rank, layout, Tag>> = true;
template <class T, class Sizes, xt::layout_type layout, bool sharable, class Tag>
inline constexpr bool is_xtensor_container<xt::xfixed_container<T, Sizes, layout, sharable, Tag>> = true;

template <class X>
concept XtensorContainer = is_xtensor_container<X>;

template <XtensorContainer X>
  requires(X::static_layout == xt::layout_type::row_major && std::is_arithmetic_v<typename X::value_type>)
struct ContainerTraits<X> {
  using Element = typename X::value_type;
};

template <class X>
using XtensorValue = std::remove_cv_t<typename X::value_type>;

/// An expression whose values lie in memory, at strides.
template <class X>
concept InMemory = xt::has_data_interface<X>::value && xt::has_strides<X>::value && requires(const X& x) {
  requires std::same_as<std::remove_cvref_t<decltype(x.storage()[0])>, XtensorValue<X>>;
};

template <InMemory X>
bool is_row_major(const X& x) {
  return is_row_major(as_list(x.shape()), as_list(x.strides()));
}

/// Evaluates each value once, straight into the new array.
template <class E, class Source>
Array<Core<E>> evaluated(const Shape& shape, const Source& source, const ValueCheck<E>& check) {
  using Value = Scalar<Core<E>>;
  constexpr bool is_plain = std::is_same_v<E, Core<E>>;
  if constexpr (is_plain && XtensorContainer<Source> && std::is_same_v<XtensorValue<Source>, Value>) {
    if (is_row_major(source)) return {shape, upload<E>(source.data(), shape.size())};
  }
  return from_produced(shape, check, [&](const auto& put) {
    if (shape.size() == 0) return;
    const auto end = source.template cend<xt::layout_type::row_major>();
    for (auto item = source.template cbegin<xt::layout_type::row_major>(); item != end; ++item) {
      const auto value = static_cast<Widened<XtensorValue<Source>>>(*item);
      if constexpr (is_plain) put(narrowed<Value>(value, "from_xtensor: the expression"));
      else put(value);  // labels and masks have their own, narrower checks
    }
  });
}

template <class E, class Dims, class Source, class... Given>
using FromXtensorRule =
    DimRule<TensorOf<E, Dims>, StackedCheck<E, Dims, Given...>, Stacks<Dims>, TakesValues<E, XtensorValue<Source>>>;

template <class Source, class X = std::remove_cvref_t<Source>>
using BorrowableXtensor =
    All<Need<InMemory<X> && HostScalar<XtensorValue<X>>, expected_contiguous_numbers<but_got<X>>>,
        Need<std::is_lvalue_reference_v<Source> || !XtensorContainer<X>, cannot_borrow_a_temporary<X>>>;

template <class Dims, class Source, class... Given>
using BorrowXtensorRule = DimRule<TensorOf<XtensorValue<std::remove_cvref_t<Source>>, Dims>, BorrowableXtensor<Source>,
                                  StackedCheck<float, Dims, Given...>, Stacks<Dims>>;

template <class E>
using Xarray = xt::xarray<Scalar<Core<E>>>;

/// A copy of the values from `first` on, from any backend.
template <class E, class Sizes>
Xarray<E> downloaded(const Array<E>& x, Int first, const Sizes& sizes) {
  auto copy = Xarray<E>::from_shape(sizes);
  const auto* const values = static_cast<const Scalar<E>*>(x.storage.read());
  Space<E>::download(copy.data(), values + first, copy.size() * sizeof(Scalar<E>));
  return copy;
}

}  // namespace detail

/// Copies any xtensor expression, in any layout, into a `Tensor<E, Ds...>`. Its axes are `Ds` in order, and give the
/// run-time sizes. With a ragged dim, its first axis holds the frames of all sequences, and `Lengths` must be given.
/// Throws `ShapeError` if the shape does not fit the dims, and `Error` for a value that `E` cannot hold.
template <class E, class... Ds, class Expression, detail::Extent... Given>
typename detail::FromXtensorRule<E, Types<Ds...>, Expression, Given...>::Result from_xtensor(
    const xt::xexpression<Expression>& expression, const Given&... given) {
  const Expression& source = expression.derived_cast();
  const detail::Extents<Given...> extents(given...);
  const detail::Shape shape = detail::unstacked<Ds...>("from_xtensor", detail::as_list(source.shape()), extents);
  return Tensor<E, Ds...>(detail::evaluated(shape, source, detail::ValueCheck<E>(extents)));
}
template <class E, class... Ds, class Expression, detail::Extent... Given>
typename detail::FromXtensorRule<E, Types<Ds...>, Expression, Given...>::Error from_xtensor(
    const xt::xexpression<Expression>&, const Given&...);

/// The same from a container that is moved in. If it is row-major and has the tensor's `value_type`, a tensor on the
/// host takes over its memory without a copy. If a check throws, the container keeps its values.
template <class E, class... Ds, detail::XtensorContainer Container, detail::Extent... Given>
typename detail::FromXtensorRule<E, Types<Ds...>, Container, Given...>::Result from_xtensor(Container&& container,
                                                                                            const Given&... given) {
  if constexpr (std::is_same_v<typename Container::value_type, detail::Core<E>>) {
    if (detail::is_row_major(container)) {
      const detail::Extents<Given...> extents(given...);
      const auto shape = detail::unstacked<Ds...>("from_xtensor", detail::as_list(container.shape()), extents);
      return Tensor<E, Ds...>(detail::adopted(shape, container, detail::ValueCheck<E>(extents)));
    }
  }
  return from_xtensor<E, Ds...>(std::as_const(container), given...);
}

/// `rt::borrow` for an xtensor container, adaptor or view, whose shape counts as in `from_xtensor`. Throws
/// `ShapeError` unless its values lie in row-major order without gaps.
template <class... Ds, detail::ShapedArray Source, detail::Extent... Given>
typename detail::BorrowXtensorRule<Types<Ds...>, Source, Given...>::Result borrow(Source&& source,
                                                                                  const Given&... given) {
  using T = detail::XtensorValue<std::remove_cvref_t<Source>>;
  const auto sizes = detail::as_list(source.shape());
  const detail::Shape shape = detail::unstacked<Ds...>("borrow", sizes, detail::Extents<Given...>(given...));
  detail::check_row_major("borrow", sizes, detail::as_list(source.strides()), "copy it with rt::from_xtensor");
  const auto first_value = [](const auto& array) { return array.data() + array.data_offset(); };
  return Tensor<T, Ds...>(detail::borrowed<T>(shape, std::forward<Source>(source), first_value));
}
template <class... Ds, detail::ShapedArray Source, detail::Extent... Given>
typename detail::BorrowXtensorRule<Types<Ds...>, Source, Given...>::Error borrow(Source&&, const Given&...);

/// An `xt::xarray` with its own copy of all values, from any backend. It is shaped as `as_xtensor`'s view.
template <class E, class... Ds>
typename DimRule<detail::Xarray<E>, detail::Stacks<Types<Ds...>>>::Result to_xtensor(const Tensor<E, Ds...>& x) {
  return detail::downloaded(detail::array_of(x), 0, detail::packed_shape(x));
}
template <class E, class... Ds>
typename DimRule<detail::Xarray<E>, detail::Stacks<Types<Ds...>>>::Error to_xtensor(const Tensor<E, Ds...>&);

/// The same for one sequence: `[Batch, Ds...]` gives the axes `Ds...`.
template <class E, class... Ds>
detail::Xarray<E> to_xtensor(const Tensor<E, Batch, Ds...>& x, std::integral auto sequence) {
  const detail::Shape& shape = detail::array_of(x).shape;
  const auto i = static_cast<detail::Int>(sequence);
  if (i < 0 || i >= shape[0].size)
    detail::fail<ShapeError>("there is no sequence ", i, " in a batch of ", shape[0].size);
  return detail::downloaded(detail::array_of(x), shape.start(i), detail::block_shape<sizeof...(Ds)>(shape, 1, i));
}

/// A read-only xtensor view of all values, without a copy. Its axes are the tensor's dims, except that Batch and a
/// ragged dim right after it become one axis of all frames. It lasts as long as `x.values()` does.
template <class E, class... Ds>
auto as_xtensor(const Tensor<E, Ds...>& x) {
  return detail::adapt(x.values(), detail::packed_shape(x));
}

/// A read-only xtensor view of one sequence, without a copy: `[Batch, Ds...]` gives the axes `Ds...`.
template <class E, class... Ds>
auto as_xtensor(const Tensor<E, Batch, Ds...>& x, std::integral auto sequence) {
  const auto values = x.values(sequence);
  return detail::adapt(
      values, detail::block_shape<sizeof...(Ds)>(detail::array_of(x).shape, 1, static_cast<detail::Int>(sequence)));
}

/// A view of a temporary would dangle.
template <class E, class... Ds>
void as_xtensor(const Tensor<E, Ds...>&&) = delete;
template <class E, class... Ds>
void as_xtensor(const Tensor<E, Batch, Ds...>&&, std::integral auto) = delete;

/// As `as_xtensor`, but a view to write through. It lasts as long as `x.edit()` does.
template <class E, class... Ds>
auto edit_as_xtensor(Tensor<E, Ds...>& x) {
  return detail::adapt(x.edit(), detail::packed_shape(x));
}

/// A copy in half precision, shaped as `as_xtensor`'s view. A finite value that is too large for it is an error.
template <class E, class... Ds>
xt::xarray<xtl::half_float> to_half(const Tensor<E, Ds...>& x) {
  auto halves = xt::xarray<xtl::half_float>::from_shape(detail::packed_shape(x));
  std::ranges::transform(x.values(), halves.data(), detail::nearest_half);
  return halves;
}

/// Writes `as_xtensor(x)` as a NumPy file, replacing the old one in one step.
template <class E, class... Ds>
void save_npy(const Tensor<E, Ds...>& x, const detail::Path& path) {
  const std::string bytes = xt::dump_npy(xt::xarray<typename Tensor<E, Ds...>::value_type>(as_xtensor(x)));
  detail::AtomicFile file(path.name);
  file.write(bytes.data(), bytes.size());
  file.commit();
}

/// Reads a NumPy file into a `Tensor<E, Ds...>`, as `from_xtensor` would its array. It may hold any little-endian real
/// or integer type, in C or Fortran order. Throws `FileError` if it is damaged, or has a value that `E` cannot hold.
template <class E, class... Ds, detail::Extent... Given>
Tensor<E, Ds...> load_npy(const detail::Path& path, const Given&... given) {
  using T = std::conditional_t<detail::LabelElement<E>, std::int64_t, typename Tensor<E, Ds...>::value_type>;
  try {
    return from_xtensor<E, Ds...>(detail::read_npy<T>(path.name), given...);
  } catch (const ShapeError& error) {
    detail::fail<ShapeError>(path.name, ": ", error.what());
  }
}

}  // namespace RAGTAG_NAMESPACE

#include "ragtag/core/restore_macros.hpp"
