// Nodes that pick entries by positions that are known only as the network runs.
#pragma once

#include "ragtag/netdict/graph/arithmetic.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// The entries of `axis` at the `positions`, whose own axes take its place. Positions outside the axis give zeros.
/// Axes that both have are shared, but for the last `own_axes` of the positions.
inline Var gathered(const Var& x, int axis, const Var& given, int own_axes = 0) {
  const Var all_positions = x->has(Role::batch) ? with_batch(given, x) : given;
  const List<int> partners =
      matching_axes(*all_positions, Axes::range(0, all_positions->rank() - own_axes), *x, x->all() - Axes{axis});
  Axes common;
  Axes common_in_positions;
  for (const int i : x->all()) {
    const auto* const partner = std::ranges::find(partners, i);
    if (partner == partners.end()) continue;
    common.push_back(i);
    common_in_positions.push_back(static_cast<int>(partner - partners.begin()));
  }
  if (!x->has(Role::batch) && all_positions->has(Role::batch) && !common.empty())
    return gathered(with_batch(x, all_positions), axis + 1, all_positions, own_axes);
  const Axes rest = x->all() - common - Axes{axis};
  const Var source = permuted(x, common + Axes{axis} + rest);
  const Var positions = permuted(all_positions, common_in_positions + (all_positions->all() - common_in_positions));

  Layout layout = x->pick(common + rest);
  for (int i = common.size(); i < positions->rank(); ++i) {
    const Dimension& own = (*positions)[i];
    const bool keeps_role = own.role == Role::batch || (own.role == Role::time && !layout.has(Role::time));
    layout = layout.inserted(i, keeps_role ? own : own.as(Role::other));
  }
  const auto plan = [shared = common.size()](const HostCall& call) {
    const Shape from = call.shape(0);
    const Shape picks = call.shape(1);
    for (int i = 0; i < shared; ++i) check_same("its positions", from[i], picks[i]);
    const List<Int> lines = picks.row_starts(shared, picks.rank());
    const List<Int> entries = from.row_starts(shared, shared + 1);
    const List<Int> wanted = call.integers(1);
    RowMap map{.terms = {}, .input_axes = shared + 1, .shape = call.output_shape(), .output_axes = picks.rank()};
    for (Int line = 0; line + 1 < lines.size(); ++line) {
      for (Int i = lines[line]; i < lines[line + 1]; ++i) {
        const Int row = entries[line] + wanted[i];
        if (wanted[i] >= 0 && row < entries[line + 1]) map.terms.terms.push_back({row, 1});
        map.terms.end_row();
      }
    }
    return map;
  };
  const Var y = x.graph().add(op::MapRows{plan}, {source, positions}, layout.with_default_time());

  const Axes own = Axes::range(common.size(), positions->rank());
  const Axes new_batch = x->has(Role::batch) ? Axes{} : y->of_role(Role::batch);
  Axes order = new_batch;
  for (const int i : x->all()) {
    if (i == axis) order = order + (own - new_batch);
    else order.push_back(common.has(i) ? common.find(i) : positions->rank() + rest.find(i));
  }
  return permuted(y, order);
}

/// The entries of each row of the last axis at that row's `positions`. Positions outside it give zeros.
inline Var taken_along_last(const Var& x, const Var& positions) {
  const auto plan = [](const HostCall& call) {
    const Shape picks = call.shape(1);
    const auto starts = picks.row_starts(picks.rank() - 1, picks.rank());
    return AxisMap{picks.back(), [starts, wanted = call.integers(1)](const OutputEntry& entry) {
                     entry.take(wanted[starts[entry.line] + entry.position]);
                   }};
  };
  return mapped_along(x, x->rank() - 1, positions->dims.back(), {positions}, plan);
}

/// For each sequence, the frames of `x` [batch, time, ...] that `choose` lists, from that sequence's `numbers`.
inline Var chosen_frames(const Var& x, const Var& numbers, std::function<List<Int>(const List<Int>&)> choose) {
  const auto plan = [choose = std::move(choose)](const HostCall& call) {
    check_same("its inputs", call.shape(0)[1], call.shape(1)[1]);
    List<List<Int>> frames;
    List<Int> lengths;
    for (const List<Int>& own : call.sequences(1)) lengths.push_back(frames.emplace_back(choose(own)).size());
    return AxisMap{ragged_axis(std::move(lengths)),
                   [frames](const OutputEntry& entry) { entry.take(frames[entry.sequence][entry.position]); }};
  };
  if (!x->has(Role::batch)) fail("its input ", x->described(), " has no batch axis");
  return mapped_along(x, 1, x.graph().new_axis((*x)[1].role), {shaped_as(numbers, x->pick({0, 1}), {x})}, plan);
}

/// Each frame as often as its count says. With truth values, that leaves out the frames where they are false.
inline Var repeated_frames(const Var& x, const Var& counts) {
  return chosen_frames(x, counts, [](const List<Int>& own) {
    List<Int> frames;
    for (Int i = 0; i < own.size(); ++i) {
      if (own[i] < 0 || frames.size() + own[i] > max_size) fail("a frame cannot be repeated ", own[i], " times");
      frames.append(own[i], i);
    }
    return frames;
  });
}

}  // namespace RAGTAG_NAMESPACE::detail::net
