// `rt::scan` of an element-wise formula, as one kernel forward and one backward. Each place of the grid is some
// features of one sequence, whose state stays in a register while the frames pass by.
#pragma once

#include "ragtag/expr/fuse.hpp"
#include "ragtag/ops/recurrence/scan.hpp"
#include "ragtag/ops/shape/reshape.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// What both passes read. The formula's argument 0 is the state, and `count` operands follow.
template <class E, int count>
struct ScanOperands {
  In<E, Int> starts;  // each sequence's first frame, and the end of the last
  Int width;
  Int block;  // the frames of one step of `for_each_step`
  In<E> initial;
  In<E> data[std::size_t{count}];
  Int frame_strides[std::size_t{count}];  // 0 for an operand that all frames share

  template <class At>
  RAGTAG_FORMULA auto state_before(const At& at, Int frame, In<E> states) const {
    return at.load(frame == starts[at.row] ? initial + at.index : states + ((frame - 1) * width + at.column));
  }

  template <class At>
  RAGTAG_FORMULA WithArguments<At, count + 1> operator()(const At& at, Int frame, typename At::Value state) const {
    WithArguments<At, count + 1> place{at, {}};
    place.arguments[0] = state;
    RAGTAG_UNROLL
    for (int i = 0; i < count; ++i) place.arguments[i + 1] = at.load(data[i] + (frame * frame_strides[i] + at.column));
    return place;
  }
};

template <class E, int count, class F>
struct ScanForward {
  ScanOperands<E, count> read;
  F f;
  Out<E> y;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at, Int step) const {
    const Int first = read.starts[at.row] + step * read.block;
    const Int end = smaller(first + read.block, read.starts[at.row + 1]);
    if (first >= end) return;
    auto state = read.state_before(at, first, y);
    for (Int frame = first; frame < end; ++frame) {
      state = f(read(at, frame, state));
      at.store(y + (frame * read.width + at.column), state);
    }
  }
};

template <class E, int count, class F>
struct ScanBackward {
  ScanOperands<E, count> read;
  F f;
  In<E> y, dy;
  Out<E> d_state;                        // of each sequence's state before the frames that are done
  Out<E> gradients[std::size_t{count}];  // null where none is wanted; of a shared operand, a sum for each sequence

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at, Int step) const {
    using V = typename At::Value;
    const Int end = read.starts[at.row + 1] - step * read.block;
    const Int first = larger(end - read.block, read.starts[at.row]);
    if (first >= end) return;
    V carried = at.load(d_state + at.index);
    V totals[std::size_t{count}];
    RAGTAG_UNROLL
    for (int i = 0; i < count; ++i) totals[i] = math::all<V>(0);
    for (Int frame = end - 1; frame >= first; --frame) {
      const Int cell = frame * read.width + at.column;
      V sums[std::size_t{count + 1}];
      RAGTAG_UNROLL
      for (int i = 0; i <= count; ++i) sums[i] = math::all<V>(0);
      f.backward(f.evaluate(read(at, frame, read.state_before(at, frame, y))), carried + at.load(dy + cell), sums);
      carried = sums[0];
      RAGTAG_UNROLL
      for (int i = 0; i < count; ++i) {
        totals[i] = totals[i] + sums[i + 1];
        if (gradients[i] && read.frame_strides[i] != 0) at.store(gradients[i] + cell, sums[i + 1]);
      }
    }
    at.store(d_state + at.index, carried);
    RAGTAG_UNROLL
    for (int i = 0; i < count; ++i) {
      if (gradients[i] && read.frame_strides[i] == 0)
        at.store(gradients[i] + at.index, at.load(gradients[i] + at.index) + totals[i]);
    }
  }
};

/// The operands of a scan over [batch, time, features...], each with all those axes or with just the features.
template <class E, int count>
class ScanLayout {
 public:
  ScanLayout(const Array<E>& initial, const Operands<E, count>& operands)
      : shape(joint_shape<E>("scan", operands)), state_shape(shape.spliced(1, 2, {})) {
    const Axes features = Axes::range(2, shape.rank());
    for (std::size_t i = 0; i < count; ++i) {
      const auto& [array, places, expiring] = operands[i];
      if (places == shape.all() || places == features) arrays[i] = *array;
      else if ((places - features).empty()) arrays[i] = broadcast(*array, features.find(places), shape.pick(features));
      else arrays[i] = broadcast(*array, places, shape);
    }
    if (initial) check_same("scan: the state", state_shape, initial.shape);
    first_state = initial ? initial : filled<E>(state_shape, 0);
    starts_ = upload<E>(shape.row_starts(1, 2));
  }

  Shape shape, state_shape;
  Array<E> first_state;
  std::array<Array<E>, std::size_t{count}> arrays;

  bool is_shared(std::size_t i) const { return arrays[i].shape.rank() < shape.rank(); }

  ScanOperands<E, count> reader() const {
    ScanOperands<E, count> read{.starts = starts_.read(),
                                .width = width(),
                                .block = block(),
                                .initial = first_state.read(),
                                .data = {},
                                .frame_strides = {}};
    for (std::size_t i = 0; i < count; ++i) {
      read.data[i] = arrays[i].read();
      read.frame_strides[i] = is_shared(i) ? 0 : width();
    }
    return read;
  }

  template <class Kernel>
  void run(const Kernel& kernel) const {
    const Grid<E> grid{shape[0].size, width()};
    if constexpr (HostElement<E>) for_each_step(grid, ceil_div(shape[1].longest(), block()), kernel);
    else for_each(grid, AtStep<Kernel>{kernel, 0});
  }

 private:
  Int width() const { return state_shape.product(1, state_shape.rank()); }

  /// The CPU's prefetcher follows so many frames side by side. A device takes all in one launch.
  Int block() const { return HostElement<E> ? 16 : larger(shape[1].longest(), 1); }

  Memory<E, Int> starts_;
};

/// The state after each frame. `initial` may be missing.
template <class E, std::size_t count, class F>
Array<E> scan_formula(const F& f, const Array<E>& initial, const std::array<Operand<E>, count>& operands) {
  const TimedOp timed("scan");
  ScanLayout<E, int{count}> layout(initial, operands);
  Array<E> y(layout.shape);
  layout.run(ScanForward<E, int{count}, F>{.read = layout.reader(), .f = f, .y = y.write()});

  const auto to_initial = gradient_edge(layout.first_state);
  layout.first_state = layout.first_state.detached();
  std::array<GradientEdge<E>, count> edges;
  bool recorded = static_cast<bool>(to_initial);
  for (std::size_t i = 0; i < count; ++i) {
    edges[i] = gradient_edge(layout.arrays[i]);
    layout.arrays[i] = layout.arrays[i].detached();
    recorded = recorded || edges[i];
  }
  if (!recorded) return y;
  record(y, [to_initial, edges, f, layout = std::move(layout), y = y.detached()](const Array<E>& dy) {
    Array<E> d_state = filled<E>(layout.state_shape, 0);
    ScanBackward<E, int{count}, F> kernel{
        .read = layout.reader(), .f = f, .y = y.read(), .dy = dy.read(), .d_state = d_state.write(), .gradients = {}};
    std::array<Array<E>, count> gradients;
    for (std::size_t i = 0; i < count; ++i) {
      if (edges[i]) gradients[i] = layout.is_shared(i) ? filled<E>(layout.state_shape, 0) : Array<E>(layout.shape);
      kernel.gradients[i] = gradients[i].write();
    }
    layout.run(kernel);
    to_initial.add(std::move(d_state));
    for (std::size_t i = 0; i < count; ++i) {
      if (!edges[i]) continue;
      edges[i].add(layout.is_shared(i) ? reduce_values(gradients[i], {0}, Add{}) : std::move(gradients[i]));
    }
  });
  return y;
}

/// Each sequence's last frame of `states`. An empty sequence keeps its initial state, which may be missing.
template <class E>
Array<E> last_states(const Array<E>& states, const Array<E>& initial) {
  const Axis& time = states.shape[1];
  Array<E> last =
      reshape(sparse_map_along(states, 1, {{}, 1}, [](const OutputEntry& entry) { entry.take(entry.length - 1); }),
              states.shape.spliced(1, 2, {}));
  if (!initial) return last;
  const Array<E> of_empty = sparse_map_along(initial, 0, initial.shape[0], [&](const OutputEntry& entry) {
    if (time.extent(entry.position) == 0) entry.take(entry.position);
  });
  return map("scan", Argument<0>{} + Argument<1>{}, Operands<E, 2>{whole(last), whole(of_empty)});
}

/// Empty for other operands: clang forms the signature before it checks the constraints.
template <class Time, class X, class... Xs>
struct FusedScanRules {};
template <class Time, AnyTensor X, AnyTensor... Xs>
struct FusedScanRules<Time, X, Xs...> {
  using Features = Without<DimsOf<X>, Types<Batch, Time>>;
  using Outputs = TensorOf<ElementOf<X>, Join<Types<Batch, Time>, Features>>;
  using State = TensorOf<ElementOf<X>, Join<Types<Batch>, Features>>;
  using Type = DimRule<Scanned<Outputs, State>, Alike<X, Xs...>, HasDims<DimsOf<X>, Batch>, RunsOver<Time, DimsOf<X>>,
                       Need<RaggedDims<Features>::size == 0, dim_must_not_be_ragged<First<RaggedDims<Features>>>>,
                       typename HasAll<DimsOf<X>, DimsOf<Xs>>::Type...>;
};

}  // namespace detail

/// The recurrence `state = f(state, x, more...)` along `Time`, element by element, with a formula as in `rt::fuse`:
/// `rt::scan<Time>([](auto h, auto x, auto a) { return a * h + (1 - a) * x; }, {}, x, decay)`. The other operands have
/// some of the dims of `x`. The state has its dims but `Time`, and one without values, such as `{}`, starts as zeros.
/// The outputs are the states after each frame.
template <class Time, class F, AnyTensor X, AnyTensor... Xs>
typename detail::FusedScanRules<Time, X, Xs...>::Type::Result scan(
    const F& f, const typename detail::FusedScanRules<Time, X, Xs...>::State& initial, const X& x, const Xs&... more) {
  using Rules = detail::FusedScanRules<Time, X, Xs...>;
  using Dims = DimsOf<typename Rules::Outputs>;
  using E = ElementOf<X>;
  constexpr int count = 1 + sizeof...(Xs);
  const auto& first = detail::Access::array(initial);
  auto states = detail::scan_formula(
      detail::capture(f, std::make_integer_sequence<int, count + 1>{}), first,
      detail::Operands<E, count>{detail::Operand<E>{&detail::array_of(x), detail::axes_of<DimsOf<X>, Dims>},
                                 detail::Operand<E>{&detail::array_of(more), detail::axes_of<DimsOf<Xs>, Dims>}...});
  typename Rules::State last(detail::last_states(states, first));
  return {.outputs = typename Rules::Outputs(std::move(states)), .state = std::move(last)};
}
template <class Time, AnyTensor X, AnyTensor... Xs>
typename detail::FusedScanRules<Time, X, Xs...>::Type::Error scan(
    detail::Anything, const typename detail::FusedScanRules<Time, X, Xs...>::State&, const X&, const Xs&...);

}  // namespace RAGTAG_NAMESPACE
