// `Size` and `Lengths`: what a caller says about the dims that are not fixed at compile time.
#pragma once

#include <span>

#include "ragtag/dims/derived.hpp"
#include "ragtag/dims/shape.hpp"

namespace RAGTAG_NAMESPACE {

/// The size of the run-time dim `D`, for a constructor or for `rt::make`: `rt::Size<Batch>{2}`.
template <class D>
struct Size {
  std::int64_t value;  ///< the number of entries

  /// From any integer.
  constexpr explicit Size(std::integral auto size) : value(static_cast<std::int64_t>(size)) {}
};

/// The length of the ragged dim `D` in each sequence. Copies share one list.
template <class D>
class Lengths {
 public:
  /// Of a batch without sequences.
  Lengths() : Lengths(detail::List<detail::Int>{}) {}

  /// From a number for each sequence: `rt::Lengths<Time>{5, 3, 4}`.
  template <std::integral... Ns>
  explicit Lengths(Ns... lengths) : Lengths(detail::List<detail::Int>{static_cast<detail::Int>(lengths)...}) {}

  /// From a container of integers. Throws if one is negative.
  template <class Range>
    requires std::integral<std::remove_cvref_t<decltype(*std::begin(std::declval<const Range&>()))>>
  explicit Lengths(const Range& lengths) {
    detail::List<detail::Int> list;
    for (const auto length : lengths) list.push_back(static_cast<detail::Int>(length));
    for (detail::Int i = 0; i < list.size(); ++i) {
      if (list[i] < 0)
        detail::fail<ShapeError>(detail::type_name<D>, " of sequence ", i, " has the negative length ", list[i]);
    }
    list_ = detail::share(std::move(list));
  }

  explicit Lengths(detail::LengthList list) : list_(std::move(list)) {}

  /// The number of sequences.
  std::int64_t size() const { return list_->size(); }
  /// The first length, for a range loop.
  const std::int64_t* begin() const { return list_->data(); }
  /// One beyond the last length.
  const std::int64_t* end() const { return begin() + size(); }

  /// The length of one sequence. Throws if there is no such sequence.
  std::int64_t operator[](std::integral auto sequence) const {
    const auto i = static_cast<detail::Int>(sequence);
    if (i < 0 || i >= size()) detail::fail<ShapeError>("there is no sequence ", i, " in a batch of ", size());
    return (*list_)[i];
  }

  /// The sum of the lengths.
  std::int64_t total() const {
    std::int64_t sum = 0;
    for (const auto length : *this) sum += length;
    return sum;
  }

  /// Whether all lengths are equal.
  friend bool operator==(const Lengths& a, const Lengths& b) { return *a.list_ == *b.list_; }
  friend const detail::LengthList& length_list(const Lengths& lengths) { return lengths.list_; }

 private:
  detail::LengthList list_;
};

namespace detail {

template <class T>
struct ExtentTraits;
template <class D>
struct ExtentTraits<Size<D>> {
  using Tag = D;
  static constexpr bool lengths = false;
};
template <class D>
struct ExtentTraits<Lengths<D>> {
  using Tag = D;
  static constexpr bool lengths = true;
};

template <class T>
concept Extent = requires { typename ExtentTraits<T>::Tag; };

/// D, and the dims that its size follows from.
template <class D>
constexpr auto list_lineage() {
  if constexpr (DerivedDim<D>)
    return []<class... Ds>(Types<Ds...>) {
      return Join<Types<D>, decltype(list_lineage<Ds>())...>{};
    }(typename D::Sources{});
  else return Types<D>{};
}
template <class D>
using Lineage = decltype(list_lineage<D>());

/// The sizes and lengths given to a constructor or to `make`, by dim. No member is private, since nvcc checks access
/// to what an alias names where the alias is used.
template <class... Given>
struct Extents : private Given... {
  static constexpr bool any_lengths = (ExtentTraits<Given>::lengths || ...);

  template <class D>
  static constexpr auto check_known() {
    if constexpr (RaggedDim<D>) return Need<Types<Given...>::template has<Lengths<D>>, dim_needs_lengths<D>>{};
    else if constexpr (StaticDim<D> || Types<Given...>::template has<Size<D>>) return Fine<>{};
    else if constexpr (DerivedDim<D>) return check_each_known(typename D::Sources{});
    else return Need<std::is_same_v<D, Batch> && any_lengths, dim_needs_a_size<D>>{};
  }
  template <class... Ds>
  static constexpr auto check_each_known(Types<Ds...>) {
    return All<decltype(check_known<Ds>())...>{};
  }

  template <class D, class... Sources>
  Int derived_size(Types<Sources...>) const {
    const Int derived = D::derive(size<Sources>()...);
    if (derived < 0) fail<ShapeError>(type_name<D>, " cannot have the negative size ", derived);
    return derived;
  }

  explicit Extents(const Given&... given) : Given(given)... {}

  /// The check that the size or lengths of `D` were given, or follow from what was.
  template <class D>
  using Knows = decltype(check_known<D>());

  /// Whether everything given concerns one of `Ds`.
  template <class... Ds>
  using AllUsedBy = All<Need<Join<Lineage<Ds>...>::template has<typename ExtentTraits<Given>::Tag>,
                             size_fits_no_dim<Given, dims<Ds...>>>...,
                        Need<!ExtentTraits<Given>::lengths || RaggedDim<typename ExtentTraits<Given>::Tag>,
                             size_fits_no_dim<Given, dims<Ds...>>>...>;

  template <class D>
  Int size() const {
    if constexpr (Types<Given...>::template has<Size<D>>) {
      const Int given = static_cast<const Size<D>&>(*this).value;
      if (given < 0) fail<ShapeError>(type_name<D>, " cannot have the negative size ", given);
      if (StaticDim<D> && given != D::extent)
        fail<ShapeError>(type_name<D>, " has the fixed size ", D::extent, ", not ", given);
      return given;
    } else if constexpr (StaticDim<D>) {
      return D::extent;
    } else if constexpr (DerivedDim<D>) {
      return derived_size<D>(typename D::Sources{});
    } else if constexpr (!std::is_same_v<D, Batch> || !any_lengths) {
      return sizeof(dim_needs_a_size<D>);
    } else {
      return static_cast<const First<Join<KeepIf<ExtentTraits<Given>::lengths, Given>...>>&>(*this).size();
    }
  }

  template <class D>
  Axis axis() const {
    if constexpr (RaggedDim<D>) return {type_name<D>, 0, length_list(static_cast<const Lengths<D>&>(*this))};
    else return {type_name<D>, size<D>()};
  }

  template <class... Ds>
  Shape shape() const {
    return Shape(List<Axis>{axis<Ds>()...});
  }
};

/// The axis of a result dim `D` whose size an op worked out.
template <class D>
Axis sized_axis(std::string_view op, Int size) {
  if (StaticDim<D> && size != D::extent)
    fail<ShapeError>(op, ": ", type_name<D>, " has size ", D::extent, ", but the result needs ", size);
  return {type_name<D>, size};
}

/// The axis of a result dim `D` with the size or lengths of `axis`.
template <class D>
Axis axis_like(std::string_view op, const Axis& axis) {
  return axis.ragged() ? Axis{type_name<D>, 0, axis.lengths} : sized_axis<D>(op, axis.size);
}

/// Likewise within `shape`, where a ragged `D` can also take one size for all sequences.
template <class D>
Axis axis_like(std::string_view op, const Axis& axis, const Shape& shape) {
  if (RaggedDim<D> && !axis.ragged()) return {type_name<D>, 0, share(List<Int>(shape[0].size, axis.size))};
  return axis_like<D>(op, axis);
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
