// A model's members as a tree of paths, in which a profile looks up a module or a parameter.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "ragtag/module/profiled_call.hpp"
#include "ragtag/module/walk.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Members are numbered in the order of the walk, so each comes after its parent. A container of layers is a member
/// too. A wrapper that adds nothing to the paths, as `Residual`, is one member with what it wraps.
class MemberTree {
 public:
  static constexpr Int outside = 0;  // the root, which stands for all that is not the model
  static constexpr Int whole_model = 1;

  template <Model M>
  void add_model(const M& model) {
    Visitor visitor{.tree = *this};
    walk(const_cast<M&>(model), visitor);
  }

  Int size() const { return members_.size(); }
  const std::string& path(Int member) const { return members_[member].path; }
  Int parent(Int member) const { return members_[member].parent; }
  bool has_leaves(Int member) const { return members_[member].has_leaves; }

  /// These give `outside` for what the model does not have.
  Int member_of(ModuleId id) const { return find(modules_, key_of(id)); }
  Int owner_of(LeafId leaf) const { return find(owners_, leaf); }

  /// The innermost member that holds both.
  Int common(Int a, Int b) const {
    while (a != b) {
      if (a > b) a = parent(a);
      else b = parent(b);
    }
    return a;
  }
  bool holds(Int outer, Int inner) const { return common(outer, inner) == outer; }

 private:
  struct Member {
    std::string path;
    Int parent = outside;
    bool has_leaves = false;  // of its own, or in a member
  };
  using ModuleKey = std::pair<std::uintptr_t, std::uintptr_t>;

  struct Visitor {
    MemberTree& tree;
    Int owner = whole_model;

    template <class M>
    void enter(const std::string& path, const M& layer) {
      tree.modules_[key_of(module_id(layer))] = tree.add(path);
    }
    template <class M>
    Visitor inside(const M& layer) const {
      return {.tree = tree, .owner = tree.member_of(module_id(layer))};
    }
    template <class Leaf>
    void operator()(const std::string& path, [[maybe_unused]] Leaf& leaf) {
      if constexpr (StoredLeaf<Leaf>) tree.add_leaf(path, untyped(leaf).array, owner);
    }
  };

  static ModuleKey key_of(ModuleId id) {
    return {reinterpret_cast<std::uintptr_t>(id.address), reinterpret_cast<std::uintptr_t>(id.type)};
  }

  template <class Key>
  static Int find(const std::map<Key, Int>& members, const Key& key) {
    const auto found = members.find(key);
    return found != members.end() ? found->second : outside;
  }

  Int add(const std::string& path) {
    if (path.empty()) return whole_model;
    if (const Int known = find(by_path_, path); known != outside) return known;
    const std::size_t dot = path.rfind('.');
    const Int above = dot == std::string::npos ? whole_model : add(path.substr(0, dot));
    members_.push_back({.path = path, .parent = above});
    by_path_[path] = size() - 1;
    return size() - 1;
  }

  void add_leaf(const std::string& path, const RawArray& leaf, Int owner) {
    if (!leaf) fail("ModelProfile: '", path, "' has no values; pass the model through rt::make first");
    owners_[leaf.trace.leaf()] = owner;
    for (Int member = owner; member != outside; member = parent(member)) members_[member].has_leaves = true;
  }

  List<Member> members_{Member{}, Member{}};  // `outside` and `whole_model`
  std::map<std::string, Int> by_path_;
  std::map<ModuleKey, Int> modules_;
  std::map<LeafId, Int> owners_;
};

}  // namespace RAGTAG_NAMESPACE::detail
