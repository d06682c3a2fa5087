// The layer classes that cut, pad, repeat and join along an axis.
#pragma once

#include <numeric>

#include "ragtag/netdict/build/call.hpp"
#include "ragtag/ops/indexing/pad.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline Output slice_layer(Call& call) {
  const Var x = call.input();
  const int axis = x->inner_axis(call.required("axis"));
  return call.named(
      sliced(x, axis,
             {call.maybe_integer("slice_start"), call.maybe_integer("slice_end"), call.integer("slice_step", 1)}),
      axis);
}

inline Output split_layer(Call& call) {
  Output y = call.input();
  const int axis = y.value->inner_axis(call.value("axis", "F"));
  const Int whole = y.value->sizes({axis})[0];
  const Json dims = call.list("out_dims");
  List<Int> sizes;
  for (const Json& size : call.has("size_splits") ? call.list("size_splits") : dims)
    sizes.push_back(as_integer(size, "size_splits", 1));
  if (const auto count = call.maybe_integer("num_splits", 1))
    sizes = List<Int>(smaller(*count, max_layers), whole / *count);
  if (std::accumulate(sizes.begin(), sizes.end(), Int{0}) != whole)
    fail<ShapeError>("parts of ", json_list(sizes), " do not make ", whole);
  for (Int first = 0; const Int size : sizes) {
    const std::size_t number = y.parts.size();
    const Var part = sliced(y.value, axis, {first, first + size});
    y.parts[std::to_string(number)] = Call::named_as(part, axis, number < dims.size() ? dims[number] : Json());
    first += size;
  }
  return y;
}

inline Output shift_axis_layer(Call& call) {
  const Var x = call.input();
  const int axis = x->inner_axis(call.required("axis"));
  const Int amount = as_integer(call.required("amount"), "amount");
  const double fill = call.number("pad_value", 0);
  const bool pads = call.flag("pad", true);
  const bool adjusts_lengths = call.flag("adjust_size_info", true);
  const bool is_ragged = (*x)[axis].is_ragged();
  if (is_ragged && !pads && !adjusts_lengths)
    fail("without pad, adjust_size_info cannot be false: the lengths would count frames that are gone");
  const bool cuts_padding_off = is_ragged && adjusts_lengths && amount < 0;
  if (!pads || cuts_padding_off) return sliced(x, axis, amount > 0 ? Slice{.end = -amount} : Slice{.start = -amount});
  return rearranged(x, axis, nullptr, [amount](Int i, Int) { return i - amount; }, fill);
}

inline Var padded(const Var& x, int axis, Int left, Int right, const std::string& mode, double fill) {
  if (left == 0 && right == 0) return x;
  const auto source = [left, mode](Int i, Int length) {
    if (mode == "replication") return smaller(larger(i - left, 0), length - 1);
    return mode == "constant" ? i - left : mirrored(i - left, length, mode == "symmetric");
  };
  return rearranged(x, axis, [added = left + right](Int length) { return length + added; }, source, fill);
}

inline Output pad_layer(Call& call) {
  Var x = call.input();
  const Axes axes = x->axes(call.required("axes"));
  if (axes.has(x->find(Role::batch))) fail("it cannot work along the batch axis");
  const std::string mode = call.one_of("mode", "constant reflect symmetric replication", "constant");
  const double fill = call.number("value", 0);
  call.without_effect({"handle_dynamic_dims"});
  const Json& given = call.required("padding");
  const bool is_by_axis = given.is_array() && !given.empty() && given[0].is_array();
  if (is_by_axis && std::ssize(given) != axes.size())
    fail("padding has ", given.size(), " pairs for ", axes.size(), " axes");
  for (std::size_t i = 0; const int axis : axes) {
    const Json pair = is_by_axis ? given[i++] : given.is_array() ? given : Json::array({given, given});
    if (!pair.is_array() || pair.size() != 2) fail("padding needs a pair of numbers, but has ", shown(pair));
    x = padded(x, axis, as_integer(pair[0], "padding", 0), as_integer(pair[1], "padding", 0), mode, fill);
  }
  return call.named(x, axes, "out_dims");
}

/// The option `key` as frames before or after the input's.
inline Var with_affix(Call& call, const char* key, bool is_in_front) {
  const Var x = call.input();
  const int axis = x->inner_axis(call.value("axis", "T"));
  const Var frame = shaped_as(call.operand(key, 0), x->without({axis}), {x});
  const Layout one = x->with(axis, fixed(1, (*x)[axis].role));
  Var affix = call.graph.add(op::Reshape{}, {frame}, one, liftable);
  if (call.value("repeat", 1).is_string()) {
    const Axes order = Axes{0, axis} + (x->all() - Axes{0, axis});
    affix = permuted(repeated_frames(permuted(affix, order), call.operand("repeat")), order.inverse());
  } else {
    affix = picked_along(affix, axis, List<Int>(call.integer("repeat", 1, 0), 0));
  }
  const Var y = joined(is_in_front ? List<Var>{affix, x} : List<Var>{x, affix}, axis);
  return call.named(y.as(y->with_classes(x->classes)), axis);
}

inline Output prefix_in_time_layer(Call& call) {
  const Var y = with_affix(call, "prefix", true);
  const Var base = call.operand("size_base");
  return base ? shaped_as(y, y->with(y->axis(Role::time), (*base)[Role::time]), {base}) : y;
}
inline Output postfix_in_time_layer(Call& call) { return with_affix(call, "postfix", false); }

inline Output resize_layer(Call& call) {
  const Var x = call.input();
  const int axis = x->inner_axis(call.required("axis"));
  using enum UpsampleMode;
  const std::string kind = call.one_of("kind", "nn nearest_neighbor linear cubic fill", "nn");
  const UpsampleMode mode = kind == "fill" ? fill : kind == "linear" ? linear : kind == "cubic" ? cubic : nearest;
  if (x->classes > 0 && (mode == linear || mode == cubic)) fail("labels cannot be interpolated");
  const UpsampleOptions options{call.size("factor"), mode, call.number("fill_value", 0),
                                call.number("fill_dropout", 0)};
  check_probability("resize", "fill_dropout", options.fill_dropout);
  if (options.fill_dropout > 0 && (mode != fill || (*x)[axis].is_fixed()))
    fail("fill_dropout needs the kind fill, and a ragged axis");
  const Dimension result = resized_axis(x, axis, [&](Int size) { return size * options.factor; });
  return call.named(call.graph.add(op::Upsample{axis, options}, {x}, x->with(axis, result), liftable), axis);
}

inline Output remove_layer(Call& call) {
  const Var x = call.source().value;
  if (x->rank() != 2 || x->inner_axis(call.value("axis", "T")) != 1 || x->classes == 0)
    fail("it needs sequences of labels, but got ", x->described());
  return call.named(repeated_frames(x, combined(Operator::not_equal, x, call.required_number("symbol"))), 1);
}

inline Var tiled(const Var& x, int axis, Int times) {
  return rearranged(x, axis, [times](Int size) { return size * times; }, [](Int i, Int size) { return i % size; });
}

inline Output tile_layer(Call& call) {
  const Var x = call.input();
  call.nested("multiples");
  const Json names = call.value("out_dims", Json::object());
  Var y = x;
  for (const auto& [description, times] : call.required("multiples").items()) {
    const int axis = x->inner_axis(description);
    y = Call::named_as(tiled(y, axis, as_integer(times, "multiples", 1)), axis, entry_of(names, description));
  }
  return y;
}

inline Output tile_features_layer(Call& call) {
  const Var x = call.input();
  return tiled(x, x->axis(Role::feature), call.integer("repetitions", 1, 1));
}

/// RETURNN moves the axis next to the batch.
inline Output repeat_layer(Call& call) {
  Var x = call.input();
  const Var counts = call.required("repetitions").is_string() ? call.operand("repetitions") : Var();
  if (counts) x = with_batch(x, counts->has(Role::batch) ? counts : call.rows());
  const Axes front = x->of_role(Role::batch) + Axes{x->inner_axis(call.value("axis", "T"))};
  const int axis = front.size() - 1;
  x = permuted(x, front + (x->all() - front));
  if (counts) return call.named(repeated_frames(x, counts), axis);
  const Int times = call.size("repetitions");
  return call.named(
      rearranged(x, axis, [times](Int size) { return size * times; }, [times](Int i, Int) { return i / times; }), axis);
}

inline Output stack_layer(Call& call) {
  const List<Var> sources = call.sources();
  const Aligned all(sources);
  const Layout common = all.layout.with_classes(sources[0]->classes).settled();
  const Axes spatial = common.spatial();
  const int usual = spatial.empty() ? common.of_role(Role::batch).size() : spatial[spatial.size() - 1] + 1;
  const Int axis = call.integer("axis", usual, common.of_role(Role::batch).size());
  if (axis > common.rank()) fail(common.described(), " cannot get an axis at ", axis);
  const int position = static_cast<int>(axis);
  List<Var> parts;
  for (const Var& source : sources) parts.push_back(with_axis(shaped_as(source, common, sources), position, fixed(1)));
  return call.named(joined(parts, position), position, "out_spatial_dim");
}

inline Output concat_layer(Call& call) {
  call.without_effect({"allow_broadcast"});
  List<Var> parts;
  int place = 0;
  for (const Json& pair : as_list(call.required("from"))) {
    if (!pair.is_array() || pair.size() != 2) fail("from needs pairs of a layer and an axis, but has ", shown(pair));
    const Var x = call.layer(as_word(pair[0], "from")).value;
    const int axis = x->inner_axis(pair[1]);
    if (parts.empty()) place = x->rank() - 1 - axis;
    parts.push_back(moved_last(x, {axis}));
  }
  if (parts.empty()) fail("it takes at least 1 sources, but has 0");
  const Var y = joined_last(parts);
  const int axis = std::max(y->rank() - 1 - place, y->of_role(Role::batch).size());
  return call.named(permuted(y, Axes::range(0, axis) + Axes{y->rank() - 1} + Axes::range(axis, y->rank() - 1)), axis);
}

inline constexpr LayerClass cutting_classes[] = {
    {"concat", "allow_broadcast", concat_layer},
    {"pad", "axes padding mode value out_dims handle_dynamic_dims", pad_layer},
    {"postfix_in_time", "axis postfix repeat", postfix_in_time_layer},
    {"prefix_in_time", "axis prefix repeat size_base", prefix_in_time_layer},
    {"remove", "symbol axis", remove_layer},
    {"repeat", "repetitions axis", repeat_layer},
    {"resize", "factor axis kind fill_value fill_dropout", resize_layer},
    {"shift_axis", "axis amount pad pad_value adjust_size_info", shift_axis_layer},
    {"slice", "axis slice_start slice_end slice_step", slice_layer},
    {"split", "axis num_splits size_splits out_dims", split_layer},
    {"stack", "axis out_spatial_dim", stack_layer},
    {"tile", "multiples out_dims", tile_layer},
    {"tile_features", "repetitions", tile_features_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
