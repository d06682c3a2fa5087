// Data in and out through xtensor: expressions, views without a copy, .npy files and half precision.
#pragma once

#if __has_include(<xtensor/containers/xarray.hpp>)
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/io/xnpy.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xnpy.hpp>
#endif
#include <xtl/xhalf_float.hpp>

#include "ragtag/ragtag.hpp"

#include "ragtag/data/npy.hpp"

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
  static_assert(ragged == 0 || (ragged == 1 && axis_of<First<RaggedDims<DimsOf<X>>>, DimsOf<X>> == 1),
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

template <class Sizes>
std::string shape_text(const Sizes& sizes) {
  List<Int> list;
  for (const auto size : sizes) list.push_back(static_cast<Int>(size));
  return json_list(list);
}

/// Builds a tensor, with a `Size` from `sizes` for each of `Open`, the run-time dims that none was given for.
template <class X, class... Open, class Values, class Sizes, class... Given>
X with_open_sizes(Types<Open...>, const Values& values, [[maybe_unused]] const Sizes& sizes, const Given&... given) {
  [[maybe_unused]] constexpr int joined = RaggedDims<DimsOf<X>>::size;
  return X(values, given..., Size<Open>(sizes[std::size_t{axis_of<Open, DimsOf<X>> - joined}])...);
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

}  // namespace detail

/// Copies any xtensor expression, in any layout, into a `Tensor<E, Ds...>`. Its axes are `Ds` in order, and give the
/// run-time sizes. With a ragged dim, its first axis holds the frames of all sequences, and `Lengths` must be given.
/// Throws `ShapeError` if the shape does not fit the dims, and `Error` for a value that `E` cannot hold.
template <class E, class... Ds, class Expression, detail::Extent... Given>
Tensor<E, Ds...> from_xtensor(const xt::xexpression<Expression>& expression, const Given&... given) {
  const Expression& source = expression.derived_cast();
  constexpr std::size_t rank = sizeof...(Ds) - detail::RaggedDims<Types<Ds...>>::size;
  const std::vector<std::size_t> sizes(source.shape().begin(), source.shape().end());
  if (sizes.size() != rank)
    detail::fail<ShapeError>("from_xtensor: expected ", rank, " axes, but the shape is ", detail::shape_text(sizes));

  using T = detail::Widened<std::remove_cv_t<typename Expression::value_type>>;
  // Labels and masks stay as they are for the tensor's own, narrower checks.
  using Held = std::conditional_t<std::is_same_v<E, detail::Core<E>>, typename Tensor<E, Ds...>::value_type, T>;
  std::vector<Held> values;
  values.reserve(source.size());
  if (source.size() > 0) {
    const auto end = source.template cend<xt::layout_type::row_major>();
    for (auto item = source.template cbegin<xt::layout_type::row_major>(); item != end; ++item)
      values.push_back(detail::narrowed<Held>(static_cast<T>(*item), "from_xtensor: the expression"));
  }
  using Open = detail::Join<detail::KeepIf<!Ds::ragged && !detail::Extents<Given...>::template knows<Ds>() &&
                                               (rank == sizeof...(Ds) || !std::is_same_v<Ds, Batch>),
                                           Ds>...>;
  auto x = detail::with_open_sizes<Tensor<E, Ds...>>(Open{}, values, sizes, given...);
  const auto expected = detail::packed_shape(x);
  if (!std::equal(sizes.begin(), sizes.end(), expected.begin())) {
    detail::fail<ShapeError>("from_xtensor: the shape is ", detail::shape_text(sizes), ", but the tensor is ",
                             detail::describe(detail::array_of(x).shape));
  }
  return x;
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
    const auto array = detail::read_npy<T>(path.name);
    return from_xtensor<E, Ds...>(array, given...);
  } catch (const ShapeError& error) {
    detail::fail<ShapeError>(path.name, ": ", error.what());
  }
}

}  // namespace RAGTAG_NAMESPACE
