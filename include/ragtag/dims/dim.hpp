// Dim tags: `struct Mel : rt::Dim<40> {};` names an axis.
#pragma once

#include <concepts>
#include <cstdint>

#include "ragtag/core/error.hpp"
#include "ragtag/core/type_list.hpp"
#include "ragtag/core/type_name.hpp"

namespace RAGTAG_NAMESPACE {

/// The `extent` of a dim whose size is known only at run time.
inline constexpr std::int64_t dynamic = -1;

/// A dim of one size: `N`, or for `Dim<>` a size given at run time.
template <std::int64_t N = dynamic>
struct Dim {
  static_assert(N >= dynamic, "a dim's size cannot be negative; to derive it from a run-time dim, use rt::Times");
  static constexpr std::int64_t extent = N;
  static constexpr bool ragged = false;
};

/// A dim with one length for each sequence of the batch.
struct Ragged {
  static constexpr std::int64_t extent = dynamic;
  static constexpr bool ragged = true;
};

/// The dim that counts sequences. It comes first in a tensor with a ragged dim.
struct Batch : Dim<> {};

/// A dim tag: a type that derives from `rt::Dim` or `rt::Ragged`.
template <class D>
concept AnyDim = requires {
  { D::extent } -> std::convertible_to<std::int64_t>;
  { D::ragged } -> std::convertible_to<bool>;
};

/// A dim with a length for each sequence.
template <class D>
concept RaggedDim = AnyDim<D> && D::ragged;

/// A dim whose size, `D::extent`, is fixed at compile time.
template <class D>
concept StaticDim = AnyDim<D> && D::extent != dynamic;

namespace detail {

template <class List>
struct RaggedIn;
template <class... Ds>
struct RaggedIn<Types<Ds...>> {
  using Type = Join<KeepIf<RaggedDim<Ds>, Ds>...>;
};
template <class List>
using RaggedDims = typename RaggedIn<List>::Type;

}  // namespace detail

/// The element type of labels: positions along `D`.
template <class D>
struct Index {
  using Classes = D;
};

/// The element type of truth values on `E`'s backend, held as its 0 and 1.
template <class E>
struct Mask {};

/// Names the result of an op that changes a dim's fixed size: `rt::over<Time, rt::To<Mel, Mel2>>`.
template <class From, class Result>
struct To {};

/// A dim of a parameter whose size follows from its layer's options: see `Param::set_size`.
struct LayerDim : Dim<> {};

namespace detail {

template <class D>
struct Change {
  using From = D;
  using Result = D;
};
template <class A, class B>
struct Change<To<A, B>> {
  using From = A;
  using Result = B;
};
template <class D>
using FromDim = typename Change<D>::From;
template <class D>
using ToDim = typename Change<D>::Result;

}  // namespace detail

/// The type of `rt::over<Ds...>`.
template <class... Ds>
struct Over {};

/// Names the dim that a layer runs along: `lstm(x, rt::over<Time>)`.
template <class... Ds>
inline constexpr Over<Ds...> over{};

namespace detail {

template <class T>
inline constexpr bool is_over = false;
template <class... Ds>
inline constexpr bool is_over<Over<Ds...>> = true;

}  // namespace detail

/// The type of any `rt::over<...>`.
template <class T>
concept AnyOver = detail::is_over<T>;

}  // namespace RAGTAG_NAMESPACE
