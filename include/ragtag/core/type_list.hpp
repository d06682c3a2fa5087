// Lists of types, and the set operations that dim rules are written in.
#pragma once

#include <type_traits>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE {

/// A list of types, such as a tensor's dims.
template <class... Ts>
struct Types {
  static constexpr int size = sizeof...(Ts);  ///< their number

  /// Whether `T` is among them.
  template <class T>
  static constexpr bool has = (std::is_same_v<T, Ts> || ...);

  /// The position of `T`, or `size` if it is absent.
  template <class T>
  static constexpr int find() {
    int position = 0;
    (void)((!std::is_same_v<T, Ts> && (++position, true)) && ...);
    return position;
  }

  /// `Target<Front..., Ts...>`.
  template <template <class...> class Target, class... Front>
  using Into = Target<Front..., Ts...>;

  /// The list with `To` in place of `From`.
  template <class From, class To>
  using Replace = Types<std::conditional_t<std::is_same_v<Ts, From>, To, Ts>...>;
};

namespace detail {

template <class... As, class... Bs>
Types<As..., Bs...> operator+(Types<As...>, Types<Bs...>);

template <class... Lists>
struct Joined {
  using Type = decltype((Types<>{} + ... + Lists{}));
};
template <class... Lists>
using Join = typename Joined<Lists...>::Type;

template <bool keep, class T>
using KeepIf = std::conditional_t<keep, Types<T>, Types<>>;

template <class List, class Other, bool shared>
struct Filtered;
template <class... Ts, class Other, bool shared>
struct Filtered<Types<Ts...>, Other, shared> {
  using Type = Join<KeepIf<Other::template has<Ts> == shared, Ts>...>;
};

template <class List, class Other>
using Without = typename Filtered<List, Other, false>::Type;
template <class List, class Other>
using Shared = typename Filtered<List, Other, true>::Type;

template <class... As, class... Bs>
Join<Types<As...>, Without<Types<Bs...>, Types<As...>>> operator|(Types<As...>, Types<Bs...>);

template <class... Lists>
struct United {
  using Type = decltype((Types<>{} | ... | Lists{}));
};

/// Every type once, in order of first appearance.
template <class... Lists>
using Union = typename United<Lists...>::Type;

template <class List, class Other>
inline constexpr bool covers = Without<Other, List>::size == 0;
template <class List, class Other>
inline constexpr bool same_set = covers<List, Other> && covers<Other, List>;

template <class List>
struct Ends {
  using First = void;
  using Last = void;
};
template <class T, class... Rest>
struct Ends<Types<T, Rest...>> {
  using First = T;
  using Last = typename decltype((std::type_identity<T>{}, ..., std::type_identity<Rest>{}))::type;
};

/// These give void for an empty list.
template <class List>
using First = typename Ends<List>::First;
template <class List>
using Last = typename Ends<List>::Last;

template <class T, class... Ts>
inline constexpr int occurrences = (0 + ... + int{std::is_same_v<T, Ts>});
template <class... Ts>
using FirstRepeated = First<Join<KeepIf<(occurrences<Ts, Ts...> > 1), Ts>...>>;

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
