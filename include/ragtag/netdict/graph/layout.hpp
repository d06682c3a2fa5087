// What is known of a value before anything runs: its axes, which have roles in place of tags, and RETURNN's ways of
// naming them.
#pragma once

#include <memory>

#include "ragtag/netdict/data_key.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// The batch, if there is one, is axis 0.
enum class Role : std::uint8_t { batch, time, feature, other };

struct RowOrigin;

struct Dimension {
  Role role = Role::other;
  Int size = dynamic;
  std::string name{};                         // ragged axes of one name have the same lengths
  bool is_dim = false;                        // the name is that of a Dim object, which matches no other
  std::string root{};                         // the data's axis whose lengths these follow from, if that is known
  std::shared_ptr<const RowOrigin> origin{};  // of a batch whose rows are not the input's sequences

  bool is_fixed() const { return size != dynamic; }
  bool is_ragged() const { return size == dynamic && role != Role::batch; }
  bool is_one() const { return size == 1; }

  Dimension as(Role other) const {
    Dimension changed = *this;
    changed.role = other;
    return changed;
  }
};

inline Dimension fixed(Int size, Role role = Role::other) {
  constexpr Int largest = (Int{1} << 31) - 1;  // so that a product of two cannot overflow
  if (size < 0 || size > largest) fail<ShapeError>("an axis cannot have the size ", size);
  return {.role = role, .size = size};
}

inline Dimension dimension_of(const NamedDim& dim, Role role = Role::other) {
  return {.role = role, .size = dim.size, .name = dim.name, .is_dim = true};
}

/// Labels, integers and truth values are held as numbers too.
struct Layout {
  List<Dimension> dims{};
  Int classes = 0;          // if it holds labels
  bool time_major = false;  // in RETURNN, which makes the axis numbers 0 and 1 ambiguous

  int rank() const { return static_cast<int>(dims.size()); }
  const Dimension& operator[](int axis) const { return dims[axis]; }
  Axes all() const { return Axes::range(0, rank()); }

  /// -1 if there is none.
  int find(Role role) const {
    const auto* found = std::ranges::find(dims, role, &Dimension::role);
    return found == dims.end() ? -1 : static_cast<int>(found - dims.begin());
  }
  bool has(Role role) const { return find(role) >= 0; }
  int axis(Role role) const {
    constexpr const char* names[] = {"batch", "time", "feature"};
    if (!has(role)) fail("its input ", described(), " has no ", names[static_cast<int>(role)], " axis");
    return find(role);
  }
  const Dimension& operator[](Role role) const { return dims[axis(role)]; }
  std::shared_ptr<const RowOrigin> origin() const { return has(Role::batch) ? dims[0].origin : nullptr; }

  /// RETURNN's `dim`: the features, or the classes, or else 0.
  Int dim() const { return classes > 0 ? classes : has(Role::feature) ? larger((*this)[Role::feature].size, 0) : 0; }
  /// As `dim`, for a layer that needs them.
  Int width() const {
    if (classes == 0 && !(*this)[Role::feature].is_fixed())
      fail("the features of ", described(), " have no fixed size");
    return dim();
  }

  /// For example "[B, T, 40]", or "[B, T] of 10".
  std::string described() const {
    std::string out;
    for (const Dimension& each : dims) {
      out += out.empty() ? "" : ", ";
      if (each.is_fixed()) append(out, each.size);
      else out += each.role == Role::batch ? "B" : each.role == Role::time ? "T" : "?";
    }
    return text("[", out, "]", classes > 0 ? text(" of ", classes) : "");
  }

  /// Labels have no features. Numbers without them get the last fixed axis that has no role.
  Layout settled() const {
    if (rank() > max_rank) fail<ShapeError>("a value may have ", max_rank, " axes");
    Layout y = classes > 0 ? without_role(Role::feature) : *this;
    for (int i = rank() - 1; i >= 0 && classes == 0 && !y.has(Role::feature); --i) {
      if (dims[i].role == Role::other && dims[i].is_fixed()) y.dims[i].role = Role::feature;
    }
    return y;
  }

  /// Without a time, the first ragged axis that has no role gets it.
  Layout with_default_time() const {
    const Axes free = axes_where([](const Dimension& each) { return each.is_ragged() && each.role == Role::other; });
    return has(Role::time) || free.empty() ? *this : with_role(free[0], Role::time);
  }

  Layout pick(const Axes& picked) const {
    Layout y{.classes = classes, .time_major = time_major};
    for (const int i : picked) y.dims.push_back(dims[i]);
    return y;
  }
  Layout without(const Axes& dropped) const { return pick(all() - dropped); }

  Layout without_role(Role role) const {
    Layout y = *this;
    if (role != Role::other && has(role)) y.dims[find(role)].role = Role::other;
    return y;
  }
  Layout with_role(int axis, Role role) const { return with(axis, dims[axis].as(role)); }

  /// A role that the new axis has is taken from any other.
  Layout with(int axis, const Dimension& replacement) const {
    Layout y = without_role(replacement.role);
    y.dims[axis] = replacement;
    return y;
  }
  Layout inserted(int position, const Dimension& added) const {
    if (rank() == max_rank) fail<ShapeError>("a value may have ", max_rank, " axes");
    Layout y = without_role(added.role);
    y.dims.insert(y.dims.begin() + position, added);
    return y;
  }
  Layout appended(const Dimension& added) const { return inserted(rank(), added); }

  Layout with_classes(Int count) const { return {.dims = dims, .classes = count, .time_major = time_major}; }
  Layout dense() const { return with_classes(0); }

  /// Those other than the batch for which `wanted(dimension)` holds.
  template <class F>
  Axes axes_where(const F& wanted) const {
    Axes found;
    for (const int i : all()) {
      if (dims[i].role != Role::batch && wanted(dims[i])) found.push_back(i);
    }
    return found;
  }
  Axes ragged() const { return axes_where(std::mem_fn(&Dimension::is_ragged)); }
  Axes fixed_axes() const { return axes_where(std::mem_fn(&Dimension::is_fixed)); }
  Axes spatial() const {
    return axes_where([](const Dimension& each) { return each.role != Role::feature || each.is_ragged(); });
  }
  /// The axis of that role, or none.
  Axes of_role(Role role) const { return has(role) ? Axes{find(role)} : Axes{}; }

  /// The batch, the time, and the rest.
  Axes standard_order() const {
    const Axes front = of_role(Role::batch) + of_role(Role::time);
    return front + (all() - front);
  }

  List<Int> sizes(const Axes& of) const {
    List<Int> each;
    for (const int i : of) {
      if (!dims[i].is_fixed()) fail("axis ", i, " of ", described(), " has no fixed size");
      each.push_back(dims[i].size);
    }
    return each;
  }

  /// RETURNN's descriptions of axes.
  Axes axes(const Json& description) const {
    Axes found;
    for (const Json& part : description.is_null() ? Json::array() : as_list(description))
      found = found + (axes_of_part(part) - found);
    return found;
  }
  int single_axis(const Json& description) const {
    const Axes found = axes(description);
    if (found.size() != 1)
      fail(shown(description), " names ", found.size(), " axes of ", described(), ", but must name one");
    return found[0];
  }
  int inner_axis(const Json& description) const {
    const int found = single_axis(description);
    if (dims[found].role == Role::batch) fail("it cannot work along the batch axis");
    return found;
  }

 private:
  Axes axes_of_part(const Json& part) const {
    if (part.is_number()) return {numbered(as_integer(part, "an axis"))};
    if (const auto dim = as_dim(part)) return {of_dim(*dim)};
    return named(lower_case(as_word(part, "an axis")));
  }

  int numbered(Int number) const {
    const Int axis = number < 0 ? number + rank() : number;
    if (axis < 0 || axis >= rank()) fail(described(), " has no axis ", number);
    if (time_major && has(Role::time) && axis < 2)
      fail("after a recurrent layer, the axis ", number, R"( could be the batch or the time; write "B" or "T")");
    return static_cast<int>(axis);
  }

  /// A Dim that RETURNN derives, such as a product, is on no axis here. It is the one other axis of its size.
  int of_dim(const NamedDim& dim) const {
    Axes found = axes_where([&](const Dimension& each) { return each.name == dim.name; });
    if (found.empty()) found = axes_where([&](const Dimension& each) { return !each.is_dim && each.size == dim.size; });
    if (found.size() != 1) fail(described(), " has ", found.size(), " axes of the Dim '", dim.name, "'");
    return found[0];
  }

  Axes named(const std::string& name) const {
    const std::size_t colon = name.find(':');
    if (colon == std::string::npos) return group(name);
    const std::string kind = name.substr(0, colon);
    const std::string rest = name.substr(colon + 1);
    if (kind == "stag" || kind == "tag")
      return axes_where([&](const Dimension& each) { return lower_case(each.name).find(rest) != std::string::npos; });
    int number = 0;
    const char* const end = rest.data() + rest.size();
    if (rest.empty() || std::from_chars(rest.data(), end, number).ptr != end)
      fail("the axis '", name, "' needs a number after its colon");
    if (kind == "dim") return axes_where([&](const Dimension& each) { return each.is_fixed() && each.size == number; });
    const Axes among = group(kind);
    if (number < -among.size() || number >= among.size()) fail(described(), " has no axis '", name, "'");
    return {among[number < 0 ? number + among.size() : number]};
  }

  Axes group(const std::string& name) const {
    const Axes time = of_role(Role::time);
    const Axes unbatched = all() - of_role(Role::batch);
    if (name == "b" || name == "batch") return {axis(Role::batch)};
    if (name == "t" || name == "time") return {axis(Role::time)};
    if (name == "t?") return time;
    if (name == "f" || name == "feature" || name == "non_spatial") return of_role(Role::feature);
    if (name == "s" || name == "spatial") return spatial();
    if (name == "spatial_except_time") return spatial() - time;
    if (name == "except_time") return unbatched - time;
    if (name == "except_batch") return unbatched;
    if (name == "*") return all();
    if (name == "static") return fixed_axes();
    if (name == "d" || name == "dyn" || name == "dynamic") return ragged();
    if (name.find_first_not_of("btf") != std::string::npos) {
      const auto known =
          words_of("batch time feature spatial spatial_except_time except_time except_batch static dynamic");
      fail("there is no axis '", name, "'", suggestion(name, known));
    }
    Axes each;
    for (const char letter : name) each = each + (group({letter}) - each);
    return each;
  }
};

inline Layout layout_of(const List<Int>& sizes) {
  Layout layout;
  for (const Int size : sizes) layout = layout.appended(fixed(size));
  return layout.settled();
}

inline Layout layout_of(const std::string& name, const DataKey& key) {
  Layout layout{.classes = key.classes};
  if (key.has_batch) layout.dims.push_back({.role = Role::batch});
  const int first = layout.rank();
  for (std::size_t i = 0; i < key.shape.size(); ++i) {
    Dimension axis{.size = key.shape[i]};
    const std::string kind = layout.ragged().empty() ? "time" : text("spatial", i + 1);
    if (axis.is_ragged()) axis.root = axis.name = text(kind, ":var:extern_data:", name);
    layout = layout.appended(key.names.empty() ? axis : dimension_of({key.names[i], key.shape[i]}));
  }
  const auto place = [&](Int axis) { return first + static_cast<int>(axis); };
  if (key.feature_axis.value_or(-1) >= 0) layout = layout.with_role(place(*key.feature_axis), Role::feature);
  if (!key.time_axis) layout = layout.with_default_time();
  else if (*key.time_axis >= 0) layout = layout.with_role(place(*key.time_axis), Role::time);
  return layout.settled();
}

inline Shape shape_of(const List<Int>& sizes) {
  List<Axis> axes;
  for (const Int size : sizes) axes.push_back({{}, size});
  return Shape(std::move(axes));
}

/// For an array that comes from outside. Its ragged axes have no names yet.
inline Layout layout_of(const Shape& shape, bool has_batch, Int classes) {
  Layout layout{.classes = classes};
  for (const Axis& axis : shape.axes()) layout.dims.push_back({.size = axis.ragged() ? dynamic : axis.size});
  if (has_batch) layout.dims[0] = {.role = Role::batch};
  return layout.with_default_time().settled();
}

}  // namespace RAGTAG_NAMESPACE::detail::net
