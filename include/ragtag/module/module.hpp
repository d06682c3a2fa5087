// `RAGTAG_MODULE`: a struct becomes a module by listing its members.
#pragma once

#include <string_view>
#include <type_traits>
#include <utility>

#include "ragtag/core/list.hpp"
#include "ragtag/core/type_list.hpp"

namespace RAGTAG_NAMESPACE {

/// A struct that lists its members in `RAGTAG_MODULE`.
template <class T>
concept AnyModule = requires(const T& module) { module.ragtag_members(); };

namespace detail {

/// A module's members. `names` is their list as written; if it is null they are numbered from 0.
template <class... Ts>
struct Members {
  using Kinds = Types<Ts...>;

  const char* names;
  const void* addresses[sizeof...(Ts) + 1];

  /// The member at a position, whose type is `T`. The caller must not change that of a const module.
  template <class T>
  T& at(std::size_t position) const {
    return *static_cast<T*>(const_cast<void*>(addresses[position]));
  }
};

template <class... Ts>
Members<Ts...> members(const char* names, const Ts&... values) {
  return {names, {&values..., nullptr}};
}

/// One name of a list such as "encoder, output". It is empty if the list is shorter.
RAGTAG_CORE std::string_view name_at(std::string_view names, std::size_t position) {
  for (; position > 0 && !names.empty(); --position)
    names.remove_prefix(std::min(names.find(','), names.size() - 1) + 1);
  std::string_view name = names.substr(0, names.find(','));
  while (name.starts_with(' ')) name.remove_prefix(1);
  while (name.ends_with(' ')) name.remove_suffix(1);
  return name;
}

/// Whether there are as many names as members. An empty list also passes: it leaves every member without a name.
template <class... Ts>
constexpr bool names_each(std::string_view names, Types<Ts...>) {
  return names.empty() || std::count(names.begin(), names.end(), ',') + 1 == sizeof...(Ts);
}

template <AnyModule M>
using MemberKinds = typename decltype(std::declval<const M&>().ragtag_members())::Kinds;

template <class Owner, class Result>
Owner owner_of(Result (Owner::*)() const);

/// The class that lists the members: `M`, or the layer that it derives from.
template <AnyModule M>
using ListedBy = decltype(owner_of(&M::ragtag_members));

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE

// In both macros, the structured binding is there only to fail if a member is missing from the list.
// clang-format off

/// Makes a struct a module, like a subclass of PyTorch's `nn.Module`: `RAGTAG_MODULE(encoder, output);`. It must list
/// every member. Parameters and buffers are named by their members' paths, such as "encoder.weight". A member that
/// holds none is an option, and is not saved.
#define RAGTAG_MODULE(...)                                                                           \
  auto ragtag_members() const {                                                                      \
    _Pragma("GCC diagnostic push")                                                                   \
    _Pragma("GCC diagnostic ignored \"-Wshadow\"")                                                   \
    __VA_OPT__({ [[maybe_unused]] const auto& [__VA_ARGS__] = *this; })                              \
    _Pragma("GCC diagnostic pop")                                                                    \
    static_assert(sizeof(#__VA_ARGS__) > 1 || std::is_empty_v<std::remove_cvref_t<decltype(*this)>>, \
                  "every member must be listed");                                                    \
    return ::ragtag::detail::members(#__VA_ARGS__ __VA_OPT__(,) __VA_ARGS__);                        \
  }                                                                                                  \
  static_assert(true)

/// As `RAGTAG_MODULE`, with other names for the members: `RAGTAG_MODULE_AS("first, second", a, b);`. An empty name adds
/// nothing to the paths below it.
#define RAGTAG_MODULE_AS(names, ...)                                                       \
  auto ragtag_members() const {                                                            \
    _Pragma("GCC diagnostic push")                                                         \
    _Pragma("GCC diagnostic ignored \"-Wshadow\"")                                         \
    { [[maybe_unused]] const auto& [__VA_ARGS__] = *this; }                                \
    _Pragma("GCC diagnostic pop")                                                          \
    const auto listed = ::ragtag::detail::members(names, __VA_ARGS__);                     \
    static_assert(::ragtag::detail::names_each(names, typename decltype(listed)::Kinds{}), \
                  "RAGTAG_MODULE_AS needs as many names as members");                      \
    return listed;                                                                         \
  }                                                                                        \
  static_assert(true)
// clang-format on
