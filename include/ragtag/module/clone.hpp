// `rt::clone`: the one way to copy a model.
#pragma once

#include <array>
#include <memory>

#include "ragtag/module/walk.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The tag of a constructor `M(Rebuild, members...)`. A module that has one is cloned through it.
struct Rebuild {};

/// The shared layers that have been cloned so far, by the original's address. Members that share a layer in the
/// original share one in the clone.
using SharedClones = List<std::pair<const void*, std::shared_ptr<void>>>;

/// `Clone` is `T`, or for `rt::to` the same type with other elements.
template <class Clone, class T>
Clone cloned(const T& original, SharedClones& shared);

/// Builds a module from clones of its members: through its `Rebuild` constructor, by assignment, or as an aggregate.
template <class Clone, class M, class... Clones, class... Ts, std::size_t... I>
Clone cloned_module(const M& original, Types<Clones...>, const Members<Ts...>& from, std::index_sequence<I...>,
                    [[maybe_unused]] SharedClones& shared) {
  static_assert(sizeof(M) == sizeof(ListedBy<M>), "rt::clone would lose the members that this layer adds to its base");
  if constexpr (!std::is_aggregate_v<Clone> && std::is_constructible_v<Clone, Rebuild, Clones...>) {
    return Clone(Rebuild{}, cloned<Clones>(from.template at<const Ts>(I), shared)...);
  } else if constexpr (std::is_default_constructible_v<Clone> && (std::is_move_assignable_v<Clones> && ...)) {
    auto copy = Clone();
    [[maybe_unused]] const auto to = copy.ragtag_members();
    ((to.template at<Clones>(I) = cloned<Clones>(from.template at<const Ts>(I), shared)), ...);
    return copy;
  } else {
    static_assert(std::is_aggregate_v<M>, "rt::clone needs a module that is an aggregate or has a default constructor");
    const bool is_in_order =
        (std::less<>{}(from.addresses[I], I + 1 < sizeof...(I) ? from.addresses[I + 1] : &original + 1) && ...);
    if (!is_in_order) {
      fail("clone: RAGTAG_MODULE must list the members of ", type_name<M>, " in the order of their declaration");
    }
    return Clone{cloned<Clones>(from.template at<const Ts>(I), shared)...};
  }
}

/// An array, a tuple or a pair.
template <class Clone, class T, std::size_t... I>
Clone cloned_elements(const T& items, std::index_sequence<I...>, [[maybe_unused]] SharedClones& shared) {
  return Clone{cloned<std::remove_cvref_t<std::tuple_element_t<I, Clone>>>(get<I>(items), shared)...};
}

template <class Clone, std::size_t i = 0, Variant T>
Clone cloned_variant(const T& original, SharedClones& shared) {
  if constexpr (i + 1 < Parts<T>::size) {
    if (original.index() != i) return cloned_variant<Clone, i + 1>(original, shared);
  }
  using Alternative = std::remove_cvref_t<decltype(get<i>(std::declval<Clone&>()))>;
  return Clone(std::in_place_index<i>, cloned<Alternative>(get<i>(original), shared));
}

template <class Clone, class T>
std::shared_ptr<Clone> cloned_shared(const T& original, SharedClones& shared) {
  for (const auto& [address, copy] : shared) {
    if (address == &original) return std::static_pointer_cast<Clone>(copy);
  }
  auto copy = std::make_shared<Clone>(cloned<Clone>(original, shared));
  shared.emplace_back(&original, copy);
  return copy;
}

template <class Clone, class T>
Clone cloned(const T& original, [[maybe_unused]] SharedClones& shared) {
  using Item = First<Parts<Clone>>;
  if constexpr (StoredLeaf<T>) {
    Clone copy;
    const auto from = untyped(const_cast<T&>(original));
    untyped(copy).options = from.options;
    if (from.array) untyped(copy).set(convert_values<ElementOf<Clone>>(from.array));
    return copy;
  } else if constexpr (std::is_same_v<Clone, T> && (!holds_leaves<T>() || ModuleLeaf<T>)) {
    return original;
  } else if constexpr (AnyTensor<T>) {
    return original.has_values() ? Clone(convert_values<Core<ElementOf<Clone>>>(array_of(original))) : Clone();
  } else if constexpr (AnyModule<T>) {
    constexpr std::make_index_sequence<MemberKinds<T>::size> positions;
    return cloned_module<Clone>(original, MemberKinds<Clone>{}, original.ragtag_members(), positions, shared);
  } else if constexpr (SharedPointer<T>) {
    return original ? cloned_shared<Item>(*original, shared) : nullptr;
  } else if constexpr (Maybe<T>) {
    if constexpr (std::is_same_v<Clone, std::unique_ptr<Item>>)
      return original ? std::make_unique<Item>(cloned<Item>(*original, shared)) : nullptr;
    else return original ? Clone(cloned<Item>(*original, shared)) : Clone();
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return cloned_elements<Clone>(original, std::make_index_sequence<std::tuple_size_v<T>>{}, shared);
  } else if constexpr (Variant<T>) {
    return cloned_variant<Clone>(original, shared);
  } else if constexpr (MapByName<T>) {
    Clone copy;
    for (const auto& [name, item] : original) copy.emplace(name, cloned<Item>(item, shared));
    return copy;
  } else if constexpr (Sequence<T>) {
    Clone copy;
    for (const auto& item : original) copy.push_back(cloned<Item>(item, shared));
    return copy;
  } else {
    return static_cast<Clone>(original);  // an option of the element type
  }
}

}  // namespace detail

/// A deep copy of a model, as Python's `copy.deepcopy` gives: the same values and options, in parameters of its own. It
/// is the only way to copy a model. Gradients of the original do not apply to the clone.
template <detail::Model M>
M clone(const M& model) {
  detail::SharedClones shared;
  return detail::cloned<M>(model, shared);
}

/// A copy of `layer` that computes with `value` in place of one of its parameters, as PyTorch's `functional_call` does:
/// `rt::with_replaced(layer, layer.weight, 2 * layer.weight)(x)`. Gradients reach the original's other parameters, and
/// whatever `value` was computed from. The copy is for calling on the present tape, and not for training or saving.
template <AnyModule M, detail::StoredLeaf Parameter>
M with_replaced(const M& layer, const Parameter& parameter, const PlainTensor<Parameter>& value) {
  using detail::array_of;
  check_same("with_replaced", array_of(parameter).shape, array_of(value).shape);
  detail::List<detail::RawArray> values;
  bool found = false;
  detail::for_each_stored(layer, "with_replaced", [&](const std::string&, const auto& leaf) {
    const bool is_replaced = static_cast<const detail::RawArray*>(&leaf.array) == &array_of(parameter);
    values.push_back(is_replaced ? snapshot(array_of(value)) : leaf.array);
    if (!leaf.is_parameter && !is_replaced) values.back().trace = detail::Trace::of_buffer(leaf.array.trace);
    found = found || is_replaced;
  });
  if (!found) detail::fail("with_replaced: the parameter is not one of this layer's");
  M copy = clone(layer);
  auto next = values.begin();
  detail::for_each_untyped(copy, [&](const std::string&, const auto& leaf) {
    static_cast<detail::RawArray&>(leaf.array) = std::move(*next);
    ++next;
  });
  return copy;
}

}  // namespace RAGTAG_NAMESPACE
