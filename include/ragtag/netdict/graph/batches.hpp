// Nodes that give a value other rows than its sequences: merged axes, and chunks.
#pragma once

#include "ragtag/netdict/graph/shapes.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// The origin of rows that replace those of `x`, where `count(shape, row)` says how many each one becomes.
inline std::shared_ptr<const RowOrigin> origin_of_parts(const Var& x, std::function<Int(const Shape&, Int)> count) {
  const bool is_merged = x->origin() && !is_beam(*x);
  if (is_merged && x->origin()->counts == no_slot) return std::make_shared<const RowOrigin>(RowOrigin{.unmerged = x});
  const auto compute = [count = std::move(count)](const HostCall& call) {
    const Shape shape = call.shape(0);
    List<double> totals;
    Int row = 0;
    for (const Int earlier : call.has(1) ? call.integers(1) : List<Int>(shape[0].size, 1)) {
      double& total = totals.emplace_back(0);
      for (Int i = 0; i < earlier; ++i) total += static_cast<double>(count(shape, row++));
    }
    return HostArray{shape_of({totals.size()}), totals};
  };
  Graph& graph = x.graph();
  const Var before = is_merged ? graph.var(x->origin()->counts) : Var();
  const Var counts =
      on_host(graph, {.dims = {graph.new_axis(Role::other)}}, {x, before}, compute, {.has_own_rows = true});
  return std::make_shared<const RowOrigin>(RowOrigin{.counts = counts.slot(), .unmerged = x});
}

inline Layout with_origin(Layout layout, std::shared_ptr<const RowOrigin> origin) {
  layout.dims[0].origin = std::move(origin);
  return layout;
}

/// The first `count` axes as the batch.
inline Var merged_into_batch(const Var& x, int count) {
  if (count == 1) return x;
  const Layout rest = x->without(Axes::range(1, count));
  if (!rest.ragged().empty()) fail("the batch can only be merged together with all ragged axes");
  const auto origin = origin_of_parts(x, [count](const Shape& shape, Int row) { return shape.product(1, count, row); });
  const auto shape = [count](const HostCall& call) { return merged(call.shape(0), 0, count); };
  return x.graph().add(op::Reshape{shape}, {x}, with_origin(rest, origin), {.has_own_rows = true});
}

/// Takes the frames of [batch, time, ...] to rows with all first frames, then all second ones, and so on.
inline CsrMatrix frames_by_time(const Shape& shape) {
  const List<Int> starts = shape.row_starts(1, 2);
  CsrMatrix map;
  for (Int time = 0; time < shape[1].longest(); ++time) {
    for (Int sequence = 0; sequence < shape[0].size; ++sequence) {
      if (time >= shape[1].extent(sequence)) continue;
      map.terms.push_back({starts[sequence] + time, 1});
      map.end_row();
    }
  }
  return map;
}

inline Var merged_into_batch_by_time(const Var& x) {
  const auto origin = std::make_shared<const RowOrigin>(RowOrigin{.unmerged = x, .is_time_major = true});
  const auto plan = [](const HostCall& call) {
    return RowMap{.terms = frames_by_time(call.shape(0)),
                  .input_axes = 2,
                  .shape = merged(call.shape(0), 0, 2),
                  .output_axes = 1};
  };
  return x.graph().add(op::MapRows{plan}, {x}, with_origin(*merged_into_batch(x, 2), origin), {.has_own_rows = true});
}

/// The batch of `x` as the first two axes of `base`.
inline Var split_from_batch(const Var& x, const Var& base, bool is_time_major = false) {
  if (!x->ragged().empty()) fail("its input must have no ragged axis");
  if (x->axis(Role::batch) != base->axis(Role::batch) || base->rank() < 2)
    fail(base->described(), " has no axis to split off");
  const Layout layout = x->with(0, (*base)[0]).inserted(1, (*base)[1].as(Role::time));
  const auto shape = [](const HostCall& call) {
    return split_axis(call.shape(0), 0, {call.shape(1)[0], call.shape(1)[1]});
  };
  if (!is_time_major) return x.graph().add(op::Reshape{shape}, {x, base}, layout, {.has_own_rows = true});
  const auto plan = [shape](const HostCall& call) {
    const Shape whole = shape(call);
    return RowMap{
        .terms = frames_by_time(whole).transposed(whole.rows(2)), .input_axes = 1, .shape = whole, .output_axes = 2};
  };
  return x.graph().add(op::MapRows{plan}, {x, base}, layout, {.has_own_rows = true});
}

/// Cuts each sequence of [batch, time, ...] into chunks, up to the first that reaches its end.
struct Chunking {
  Var whole;
  Int size;
  Int step;

  Var chunks() const {
    Graph& graph = whole.graph();
    const Layout rest = whole->without({1});
    if (!rest.ragged().empty()) fail("its input must have no other ragged axis");
    const auto origin = origin_of_parts(whole, [size = size, step = step](const Shape& shape, Int row) {
      return count(shape[1].extent(row), size, step);
    });
    const auto plan = [size = size, step = step](const HostCall& call) {
      const Shape before = call.shape(0);
      auto [terms, time] = cut(before, size, step);
      const Shape shape = before.spliced(0, 2, {{"the chunks", time.lengths->size()}, time});
      return RowMap{.terms = std::move(terms), .input_axes = 2, .shape = shape, .output_axes = 2};
    };
    return graph.add(op::MapRows{plan}, {whole}, with_origin(whole->with(1, graph.new_axis(Role::time)), origin),
                     {.has_own_rows = true});
  }

  /// Where chunks overlap, their mean.
  Var joined_again(const Var& x) const {
    if (x->axis(Role::time) != 1 || x->ragged() != Axes{1}) fail("it needs chunks, but got ", x->described());
    const auto plan = [size = size, step = step](const HostCall& call) {
      const Shape before = call.shape(1);
      const auto [cuts, time] = cut(before, size, step);
      check_same("its chunks", call.shape(0)[1], time);
      CsrMatrix terms = cuts.transposed(before.rows(2));
      for (Int row = 0; row + 1 < terms.starts.size(); ++row) {
        const Int overlap = terms.starts[row + 1] - terms.starts[row];
        for (Int i = 0; i < overlap; ++i) terms.terms[terms.starts[row] + i].weight = 1 / static_cast<double>(overlap);
      }
      return RowMap{.terms = std::move(terms),
                    .input_axes = 2,
                    .shape = call.shape(0).spliced(0, 2, {before[0], before[1]}),
                    .output_axes = 2};
    };
    const Layout layout = x->with(0, (*whole)[0]).with(1, (*whole)[1].as(Role::time));
    return x.graph().add(op::MapRows{plan}, {x, whole}, layout, {.has_own_rows = true});
  }

 private:
  static Int count(Int length, Int size, Int step) { return 1 + ceil_div(larger(length - size, 0), step); }

  static std::pair<CsrMatrix, Axis> cut(const Shape& shape, Int size, Int step) {
    const List<Int> starts = shape.row_starts(1, 2);
    CsrMatrix terms;
    List<Int> lengths;
    for (Int sequence = 0; sequence < shape[0].size; ++sequence) {
      const Int length = shape[1].extent(sequence);
      for (Int first = 0; first < count(length, size, step) * step; first += step) {
        lengths.push_back(std::clamp(length - first, Int{0}, size));
        for (Int i = 0; i < lengths.back(); ++i) {
          terms.terms.push_back({starts[sequence] + first + i, 1});
          terms.end_row();
        }
      }
    }
    return {std::move(terms), ragged_axis(std::move(lengths))};
  }
};

}  // namespace RAGTAG_NAMESPACE::detail::net
