// What lies inside a member of a module or of a state, as far as its type tells.
#pragma once

#include <iterator>
#include <utility>

#include "ragtag/module/module.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
concept Nullable = requires(T& maybe) {
  maybe.reset();
  *maybe;
  static_cast<bool>(maybe);
};

template <class T>
concept SharedPointer = Nullable<T> && requires(T& pointer) { pointer.use_count(); };

/// std::optional and std::unique_ptr.
template <class T>
concept Maybe = Nullable<T> && !SharedPointer<T>;

template <class T>
concept Sequence = requires(T& items) { std::begin(items) != std::end(items); };

template <class T>
concept MapByName = Sequence<T> && requires { typename T::mapped_type; };

/// std::tuple and std::pair.
template <class T>
concept TupleLike = !Sequence<T> && requires { std::tuple_size<T>::value; };

template <class T>
concept Variant = requires(T& choice) { choice.valueless_by_exception(); };

template <template <class...> class Template, class... Ts>
Types<Ts...> arguments_of(const Template<Ts...>&);

template <class T, std::size_t... I>
Types<std::remove_cvref_t<std::tuple_element_t<I, T>>...> elements_of(std::index_sequence<I...>);

template <class T>
constexpr auto list_parts() {
  if constexpr (AnyModule<T>) {
    return MemberKinds<T>{};
  } else if constexpr (Nullable<T>) {
    return Types<std::remove_cvref_t<decltype(*std::declval<T&>())>>{};
  } else if constexpr (MapByName<T>) {
    return Types<typename T::mapped_type>{};
  } else if constexpr (Sequence<T>) {
    using Item = std::remove_cvref_t<decltype(*std::begin(std::declval<T&>()))>;
    return KeepIf<!std::is_same_v<Item, T>, Item>{};  // the items of a path are paths
  } else if constexpr (TupleLike<T>) {
    return decltype(elements_of<T>(std::make_index_sequence<std::tuple_size_v<T>>{})){};
  } else if constexpr (Variant<T>) {
    return decltype(arguments_of(std::declval<T>())){};
  } else {
    return Types<>{};
  }
}

/// The types of a module's members, or of what a container holds.
template <class T>
using Parts = decltype(list_parts<T>());

/// Whether `T`, or anything inside it, is of a kind. `Kind<T>::value` says what is.
template <template <class> class Kind, class T>
constexpr bool holds() {
  if constexpr (Kind<T>::value) return true;
  else return []<class... Ts>(Types<Ts...>) { return (holds<Kind, Ts>() || ...); }(Parts<T>{});
}

/// What a raw pointer, a `std::reference_wrapper` or a `std::weak_ptr` refers to, or else void.
template <class T>
constexpr auto list_referent() {
  if constexpr (std::is_pointer_v<T>) return Types<std::remove_cv_t<std::remove_pointer_t<T>>>{};
  else if constexpr (!std::is_same_v<std::unwrap_reference_t<T>, T>) return Types<std::remove_cv_t<typename T::type>>{};
  else if constexpr (requires(T& weak) { weak.expired(); }) return Types<std::remove_cv_t<typename T::element_type>>{};
  else return Types<>{};
}
template <class T>
using Referent = First<decltype(list_referent<T>())>;

// C++20 cannot list a plain struct's members. Instead, `has_member_of_kind` tries to brace-initialise the struct from
// stand-ins that convert to any type, followed by one that converts only to types of the kind. It tries 8 positions.
template <std::size_t>
struct AnyMember {
  template <class T>
  operator T() const;
};
struct NoMember {};  // converts to nothing, so it reveals a member that accepts any type, such as std::any
template <template <class> class Kind>
struct MemberOfKind {
  template <class T>
    requires(holds<Kind, T>())
  operator T() const;
};
template <template <class> class Kind, class T, std::size_t... before>
constexpr bool has_member_of_kind(std::index_sequence<before...> = {}) {
  constexpr bool takes_kind = requires { T{AnyMember<before>{}..., MemberOfKind<Kind>{}}; };
  if constexpr (takes_kind && !requires { T{AnyMember<before>{}..., NoMember{}}; }) return true;
  else if constexpr (sizeof...(before) == 7) return false;
  else return has_member_of_kind<Kind, T>(std::make_index_sequence<sizeof...(before) + 1>{});
}

/// A struct that does not list its members.
template <class T>
concept PlainStruct = requires { sizeof(T); } && std::is_class_v<T> && std::is_aggregate_v<T> && Parts<T>::size == 0;

/// f(std::get<i>(tuples)...) for each i, with i first.
template <class F, class Tuple, class... More>
void for_each_element(const F& f, Tuple& tuple, More&... more) {
  const auto visit = [&]<std::size_t i>(std::index_sequence<i>) { f(i, get<i>(tuple), get<i>(more)...); };
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    (visit(std::index_sequence<I>{}), ...);
  }(std::make_index_sequence<std::size_t{Parts<std::remove_const_t<Tuple>>::size}>{});
}

/// f(std::index_sequence<i>{}) for the alternative i that a variant holds.
template <class F, Variant V>
void with_alternative(const V& choice, const F& f) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    ((choice.index() == I ? f(std::index_sequence<I>{}) : void()), ...);
  }(std::make_index_sequence<std::size_t{Parts<V>::size}>{});
}

}  // namespace RAGTAG_NAMESPACE::detail
