// Which axes of several values are the same, as RETURNN decides it: by name, by role, and at last by size.
#pragma once

#include "ragtag/netdict/graph/shapes.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// How well two axes go together: 0 for the batch or one name, 1 for one role, 2 for one size, and else 3.
inline int mismatch(const Dimension& a, const Dimension& b) {
  if (a.role == Role::batch || b.role == Role::batch) return a.role == b.role ? 0 : 3;
  if (a.size != b.size) return 3;
  if (!a.name.empty() && a.name == b.name) return 0;
  if (a.is_dim && b.is_dim) return 3;
  if (a.role == b.role && a.role != Role::other) return 1;
  return a.is_fixed() ? 2 : 3;
}

/// For each of the `wanted` axes of `x`, its place among the `free` axes of `y`, or -1.
inline List<int> matching_axes(const Layout& x, const Axes& wanted, const Layout& y, Axes free) {
  List<int> places(x.rank(), -1);
  for (int allowed = 0; allowed < 3; ++allowed) {
    for (const int i : wanted) {
      for (const int j : free) {
        if (places[i] < 0 && mismatch(x[i], y[j]) == allowed) places[i] = j;
      }
      free = free - Axes{places[i]};
    }
  }
  return places;
}

/// Values with their places in a joint layout.
class Aligned {
 public:
  Layout layout;
  List<Var> values;  // without the axes of size 1 that are broadcast
  List<Axes> places;

  /// With `last_apart`, each value's last axis is its own, and is left out of the layout.
  explicit Aligned(const List<Var>& given, bool last_apart = false) : values(given.size()), places(given.size()) {
    const List<Int> order =
        sorted_order(given.size(), [&](Int a, Int b) { return weight(*given[a]) > weight(*given[b]); });
    for (const Var& x : given) {
      if (x->has(Role::batch) && (layout.dims.empty() || is_beam(*x))) layout.dims = {(*x)[0]};
    }
    for (const Int i : order) place(given[i], i, last_apart, i == order[0]);
  }

 private:
  static int weight(const Layout& x) {
    return 16 * (x.rank() - x.axes_where(std::mem_fn(&Dimension::is_one)).size()) + x.rank();
  }

  int add(const Dimension& axis) {
    const bool takes_role = !layout.has(axis.role) || (axis.role == Role::feature && !axis.is_one());
    layout = layout.appended(takes_role ? axis : axis.as(Role::other));
    return layout.rank() - 1;
  }

  void place(const Var& x, Int number, bool last_apart, bool leads) {
    const Axes own = Axes::range(0, x->rank() - (last_apart ? 1 : 0));
    const List<int> matched = matching_axes(*x, own, layout, layout.all());
    Axes dropped;
    for (const int i : own) {
      if (matched[i] >= 0) prefer_name(x, i, matched[i]);
      if (matched[i] < 0 && (*x)[i].is_one() && !leads) dropped.push_back(i);
      else places[number].push_back(matched[i] >= 0 ? matched[i] : unmatched((*x)[i], matched));
    }
    values[number] = squeezed(x, dropped);
  }

  /// Of two names for the same lengths, a Dim's is kept, and else that from outside a loop.
  void prefer_name(const Var& x, int axis, int joint) {
    const Dimension& own = (*x)[axis];
    const Dimension& other = layout[joint];
    const bool is_older = own.is_ragged() && x.graph().depth_of(own) < x.graph().depth_of(other);
    if (!other.is_dim && (own.is_dim || is_older)) layout.dims[joint] = own.as(other.role);
  }

  /// It takes the place of an axis of size 1 with its role, or else is new.
  int unmatched(const Dimension& axis, const List<int>& matched) {
    const int rival = axis.role == Role::other ? -1 : layout.find(axis.role);
    if (rival < 0 || matched.contains(rival)) return add(axis);
    if (!layout[rival].is_one()) {
      if (axis.role == Role::feature && !(axis.is_dim && layout[rival].is_dim))
        fail<ShapeError>("its inputs have ", layout[rival].size, " and ", axis.size, " features");
      return add(axis);
    }
    for (Int earlier = 0; earlier < values.size(); ++earlier) {
      if (!values[earlier] || !places[earlier].has(rival)) continue;
      values[earlier] = squeezed(values[earlier], {places[earlier].find(rival)});
      places[earlier] = places[earlier] - Axes{rival};
    }
    layout.dims[rival] = axis;
    return rival;
  }
};

/// `x` with the axes of a layout, in their order. `others` have the batch and the lengths that it lacks.
inline Var shaped_as(const Var& x, const Layout& like, List<Var> others) {
  const List<int> matched = matching_axes(*x, x->all(), like, like.all());
  Layout layout = like.with_classes(x->classes);
  Axes dropped;
  Axes places;
  for (const int i : x->all()) {
    if (matched[i] < 0 && !(*x)[i].is_one()) fail<ShapeError>(x->described(), " does not fit ", like.described());
    if (matched[i] < 0) dropped.push_back(i);
    else places.push_back(matched[i]);
  }
  if (is_beam(*x)) layout.dims[0] = (*x)[0];
  const Var kept = is_beam(layout) ? x.graph().for_beam(squeezed(x, dropped), layout.origin()) : squeezed(x, dropped);
  const Layout own = layout.pick(places);
  const auto has_same_name = [&](int i) { return !own[i].is_ragged() || own[i].name == (*kept)[i].name; };
  if (places == layout.all() && std::ranges::all_of(places, has_same_name)) return kept.as(layout);
  others.insert(others.begin(), kept);  // the node also checks lengths of different names
  return x.graph().add(op::Broadcast{places}, std::move(others), layout, liftable);
}

inline Var shaped_like(const Var& x, const Var& like) { return shaped_as(x, *like, {like}); }

/// Along each one's last axis. Axes that one lacks are repeated.
inline Var joined_last(const List<Var>& parts) {
  const Aligned all(parts, true);
  List<Var> whole;
  for (Int i = 0; i < parts.size(); ++i) {
    const Var& part = all.values[i];
    const Layout layout = all.layout.appended(part->dims.back()).with_classes(part->classes);
    const Var own_rows = is_beam(layout) ? part.graph().for_beam(part, layout.origin()) : part;
    whole.push_back(broadcast_to(own_rows, all.places[i] + Axes{all.layout.rank()}, layout, all.values));
  }
  return joined(whole, all.layout.rank());
}

}  // namespace RAGTAG_NAMESPACE::detail::net
