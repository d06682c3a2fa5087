// `rt::borrow`: a tensor on memory that the caller keeps.
#pragma once

#include <span>

#include "ragtag/tensor/stacked.hpp"

namespace ragtag {

template <class...> struct cannot_borrow_a_temporary;
template <class...> struct expected_contiguous_numbers;

}  // namespace ragtag

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The types of value that a tensor on the host computes with.
template <class T>
concept HostScalar = Types<float, double, int, std::int64_t>::has<T>;

template <class Range>
concept ContiguousNumbers = ValueRange<Range> && HostScalar<ItemOf<Range>> && requires(const Range& range) {
  { std::begin(range) } -> std::contiguous_iterator;
  std::data(range);
};

/// The element type of a tensor on a range's memory, or void if there can be none.
template <class Range>
struct BorrowedElement {
  using Type = std::conditional_t<DeviceContainer<Range>, ContainerElement<Range>, void>;
};
template <ContiguousNumbers Range>
struct BorrowedElement<Range> {
  using Type = ItemOf<Range>;
};

template <class Dims, class Source, class Given, class Range = std::remove_cvref_t<Source>,
          class E = typename BorrowedElement<Range>::Type>
using BorrowRule = DimRule<TensorOf<E, Dims>, Need<!std::is_void_v<E>, expected_contiguous_numbers<but_got<Range>>>,
                           Need<std::is_lvalue_reference_v<Source> || std::ranges::enable_borrowed_range<Range>,
                                cannot_borrow_a_temporary<Range>>,
                           ValidLayout<Dims>, typename ExtentsCheck<E, Dims, Given>::Type>;

/// A temporary view is kept, since it may have a share in its values, as the result of `values()` does.
template <class E, class Source, class FirstValue>
Array<E> borrowed(const Shape& shape, Source&& source, const FirstValue& first_value) {
  if constexpr (std::is_lvalue_reference_v<Source>) {
    const void* address = address_in(first_value(source));
    return external_array<E>(shape, address, Writing::to_a_copy, [](const void* kept) { return kept; });
  } else {
    std::remove_const_t<Source> view(std::forward<Source>(source));
    return external_array<E>(shape, view, Writing::to_a_copy, first_value);
  }
}

}  // namespace detail

/// A tensor over `Ds` that reads your packed row-major values where they are: a vector, array or span of `float`,
/// `double`, `int` or `std::int64_t`, or a Thrust vector on a device. `given` are as for a tensor's constructor.
/// ragtag never writes to the values. Keep them alive and unchanged while the tensor is in use. That includes its
/// copies, results that share its values, such as that of `rt::rename`, and a tape that has recorded an op on it.
template <class... Ds, class Source, detail::Extent... Given>
  requires(!detail::ShapedArray<Source>)
typename detail::BorrowRule<Types<Ds...>, Source, detail::Extents<Given...>>::Result borrow(Source&& values,
                                                                                            const Given&... given) {
  using E = typename detail::BorrowedElement<std::remove_cvref_t<Source>>::Type;
  const detail::Shape shape = detail::Extents<Given...>(given...).template shape<Ds...>();
  detail::check_count(shape, static_cast<detail::Int>(std::size(values)));
  const auto first_value = [](const auto& range) { return std::data(range); };
  return Tensor<E, Ds...>(detail::borrowed<E>(shape, std::forward<Source>(values), first_value));
}
template <class... Ds, class Source, detail::Extent... Given>
  requires(!detail::ShapedArray<Source>)
typename detail::BorrowRule<Types<Ds...>, Source, detail::Extents<Given...>>::Error borrow(Source&&, const Given&...);

}  // namespace RAGTAG_NAMESPACE
