// Visits the leaves of a module, each with its path: "encoder.0.weight".
#pragma once

#include <string>

#include "ragtag/module/param.hpp"
#include "ragtag/module/parts.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
concept ModuleLeaf = StoredLeaf<T> || std::is_same_v<T, RandomKey>;

template <class T>
using IsLayerOrLeaf = std::bool_constant<ModuleLeaf<T> || AnyModule<T>>;

/// Whether there may be leaves in a `T`. Any other member is an option.
template <class T>
constexpr bool holds_leaves() {
  return holds<IsLayerOrLeaf, T>();
}

/// Whether a `T` has layers that would run, but that no walk could reach or change.
template <class T>
constexpr bool hides_layers() {
  if constexpr (Nullable<T>) {
    using Held = std::remove_reference_t<decltype(*std::declval<T&>())>;
    if constexpr (!holds_leaves<std::remove_const_t<Held>>()) return false;
    else return std::is_const_v<Held> || (std::is_polymorphic_v<Held> && !std::is_final_v<Held>);
  } else if constexpr (std::is_object_v<Referent<T>>) {
    return holds_leaves<Referent<T>>();
  } else if constexpr (PlainStruct<T>) {
    return has_member_of_kind<IsLayerOrLeaf, T>();
  } else {
    return false;
  }
}

/// The types inside a `T` that hide layers.
template <class T>
constexpr auto types_hiding_layers() {
  if constexpr (ModuleLeaf<T>) return Types<>{};
  else if constexpr (hides_layers<T>()) return Types<T>{};
  else return []<class... Ts>(Types<Ts...>) { return Join<decltype(types_hiding_layers<Ts>())...>{}; }(Parts<T>{});
}

template <class M, class Hiding = First<decltype(types_hiding_layers<M>())>>
using ShowsAllLayers = Need<std::is_void_v<Hiding>, member_hides_layers<Hiding>>;

/// The path that a walk has reached, and the shared layers that it has visited.
class WalkCursor {
 public:
  const std::string& path() const { return path_; }

  /// These lengthen the path, and return the length to go back to.
  RAGTAG_CORE std::size_t go_into(std::string_view name) {
    const std::size_t before = path_.size();
    if (before > 0 && !name.empty()) path_ += '.';
    path_ += name;
    return before;
  }
  RAGTAG_CORE std::size_t go_into_item(std::size_t position) { return go_into(text(position)); }
  RAGTAG_CORE std::size_t go_into_member(const char* names, std::size_t position) {
    return names != nullptr ? go_into(name_at(names, position)) : go_into_item(position);
  }
  RAGTAG_CORE void go_back(std::size_t length) { path_.resize(length); }

  bool is_first_visit(const void* shared) {
    if (visited_.contains(shared)) return false;
    visited_.push_back(shared);
    return true;
  }

 private:
  std::string path_;
  List<const void*> visited_;
};

template <class T, class Visitor>
void walk_into(T& node, WalkCursor& cursor, Visitor& visitor);

/// Walks a part whose name has just been appended to the path, and then cuts the path back to `length`.
template <class T, class Visitor>
void walk_part(T& part, std::size_t length, WalkCursor& cursor, Visitor& visitor) {
  walk_into(part, cursor, visitor);
  cursor.go_back(length);
}

template <class... Ts, std::size_t... I, class Visitor>
void walk_members(const Members<Ts...>& members, std::index_sequence<I...>, WalkCursor& cursor, Visitor& visitor) {
  ((holds_leaves<Ts>() ? walk_part(members.template at<Ts>(I), cursor.go_into_member(members.names, I), cursor, visitor)
                       : void()),
   ...);
}

template <class T, class Visitor>
void walk_into([[maybe_unused]] T& node, [[maybe_unused]] WalkCursor& cursor, [[maybe_unused]] Visitor& visitor) {
  if constexpr (!holds_leaves<std::remove_const_t<T>>()) {
    return;
  } else if constexpr (ModuleLeaf<T>) {
    visitor(cursor.path(), node);
  } else if constexpr (AnyModule<T>) {
    constexpr std::make_index_sequence<std::size_t{Parts<T>::size}> positions;
    if constexpr (requires { visitor.enter(cursor.path(), node); }) visitor.enter(cursor.path(), node);
    if constexpr (requires { visitor.inside(node); }) {
      auto inner = visitor.inside(node);
      walk_members(node.ragtag_members(), positions, cursor, inner);
    } else {
      walk_members(node.ragtag_members(), positions, cursor, visitor);
    }
  } else if constexpr (Nullable<T>) {
    if (node && (Maybe<T> || cursor.is_first_visit(&*node))) walk_into(*node, cursor, visitor);
  } else if constexpr (MapByName<T>) {
    for (auto& [name, item] : node) walk_part(item, cursor.go_into(text(name)), cursor, visitor);
  } else if constexpr (Sequence<T>) {
    std::size_t position = 0;
    for (auto& item : node) {
      walk_part(item, cursor.go_into_item(position), cursor, visitor);
      ++position;
    }
  } else if constexpr (TupleLike<T>) {
    for_each_element([&](std::size_t i, auto& item) { walk_part(item, cursor.go_into_item(i), cursor, visitor); },
                     node);
  } else {
    with_alternative(node, [&]<std::size_t i>(std::index_sequence<i>) { walk_into(get<i>(node), cursor, visitor); });
  }
}

/// Calls `visitor.enter(path, module)`, if there is one, before a module's members, and `visitor(path, leaf)`.
/// `visitor.inside(module)`, if there is one, gives the visitor for its members. A shared layer is visited once.
template <class M, class Visitor>
void walk(M& model, Visitor& visitor) {
  static_assert(sizeof(Verdict<ShowsAllLayers<M>>) > 0);
  WalkCursor cursor;
  walk_into(model, cursor, visitor);
}

/// What `make`, `save` and the optimisers take: a module, a container of modules, or a stateless stage.
template <class M>
concept Model = holds_leaves<M>() || requires { M::keeps_dims; };

/// Calls `f(path, leaf)` on each parameter and buffer. It must not change those of a const model.
template <Model M, class F>
void for_each_leaf(const M& model, const F& f) {
  auto visitor = [&]<class L>(const std::string& path, L& leaf) {
    if constexpr (StoredLeaf<L>) f(path, leaf);
  };
  walk(const_cast<M&>(model), visitor);
}

/// The element types of all parameters and buffers in a `T`.
template <class T>
constexpr auto stored_elements() {
  if constexpr (StoredLeaf<T>) return Types<ElementOf<T>>{};
  else return []<class... Ts>(Types<Ts...>) { return Union<decltype(stored_elements<Ts>())...>{}; }(Parts<T>{});
}

template <class E>
struct TakesStored {
  FunctionRef<const std::string&, const StoredRef<E>&> take;
};

/// One visitor for any function of untyped leaves, so that a model's walk is compiled once.
template <class... Es>
struct StoredVisitor : TakesStored<Es>... {
  void operator()(const std::string&, RandomKey&) const {}

  template <bool is_parameter, class E, class... Ds>
  void operator()(const std::string& path, Stored<is_parameter, E, Ds...>& leaf) const {
    TakesStored<E>::take(path, untyped(leaf));
  }
};

/// As `for_each_leaf`, but without tags.
template <Model M, class F>
void for_each_untyped(const M& model, const F& f) {
  [&]<class... Es>(Types<Es...>) {
    const StoredVisitor<Es...> visitor{TakesStored<Es>{f}...};
    walk(const_cast<M&>(model), visitor);
  }(decltype(stored_elements<M>()){});
}

/// As `for_each_untyped`, but it throws, in the name of `op`, if the model has not been through `rt::make`.
template <Model M, class F>
void for_each_stored(const M& model, std::string_view op, const F& f) {
  for_each_untyped(model, [&](const std::string& path, const auto& leaf) {
    if (!leaf.array) fail(op, ": '", path, "' has no values; pass the model through rt::make first");
    f(path, leaf);
  });
}

}  // namespace RAGTAG_NAMESPACE::detail
