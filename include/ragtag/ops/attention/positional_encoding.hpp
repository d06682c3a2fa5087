// Sinusoidal and rotary positional encodings. Pair i of n has the frequency base^(-i / n), and positions start at 0 in
// each sequence, or at an offset.
#pragma once

#include "ragtag/expr/fuse.hpp"
#include "ragtag/ops/attention/position_table.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class E>
Array<E> add_sinusoids(const Array<E>& x, double base, const List<Int>& offsets = {}) {
  const TimedOp timed("positions");
  const Int width = x.shape.back().size;
  const PositionTable<E> table(x.shape.rows(x.shape.rank() - 1), runs_of(x.shape, offsets),
                               by_pair(Frequencies(base), "add_sinusoidal_positions", width), width,
                               PairOrder::sine_and_cosine_in_turn);
  const Angles<E> angles = table.angles();
  Array<E> y(x.shape);
  assign(rows_of<E>(x.shape), y.write(), cells(x.read()) + GatheredRows<E>(angles.table, angles.rows, width));
  if (const auto to_x = gradient_edge(x)) record(y, [to_x](Array<E> dy) { to_x.add(std::move(dy)); });
  return y;
}

/// The last axis consists of `heads` equal parts, of which the first `rotated_heads` are rotated.
template <class E>
Array<E> rotate(const char* op, const Array<E>& x, Int heads, Int rotated_heads, const Frequencies& frequencies,
                const List<Int>& offsets = {}) {
  const TimedOp timed("positions");
  const Int width = x.shape.back().size;
  check_divides(op, "twice the heads", 2 * heads, x.shape.back().name, width);
  const PositionTable<E> table(x.shape.rows(x.shape.rank() - 1), runs_of(x.shape, offsets),
                               by_pair(frequencies, op, width / heads), width / heads);
  const auto rotate_pairs = [=](const Array<E>& from, double direction) {
    const Angles<E> angles = table.angles();
    Array<E> rotated(from.shape);
    for_each(Grid<E>{angles.frames * heads, angles.pairs}, RotatePairs<E>{.angles = angles,
                                                                          .heads = heads,
                                                                          .rotated_heads = rotated_heads,
                                                                          .direction = direction,
                                                                          .x = {from.read(), width},
                                                                          .y = {rotated.write(), width}});
    return rotated;
  };
  Array<E> y = rotate_pairs(x, 1);
  if (const auto to_x = gradient_edge(x))
    record(y, [to_x, rotate_pairs](const Array<E>& dy) { to_x.add(rotate_pairs(dy, -1)); });
  return y;
}

template <class D, class Time, class X>
using PositionRule =
    FeatureRule<D, D, ElementOf<X>, X, Numbers<ElementOf<X>>, NotRagged<D>, RunsOver<Time, DimsOf<X>, D>>;

}  // namespace detail

/// Adds sines of the position along `Time` to the even entries of `D`, and cosines to the odd ones (Vaswani and others,
/// 2017). Positions start at `offset`. The result has the dims of `x`.
template <class D, class Time, AnyTensor X>
typename detail::PositionRule<D, Time, X>::Result add_sinusoidal_positions(const X& x, Over<Time>, double base = 10000,
                                                                           const FirstPositions& offset = {}) {
  const auto ordered = detail::array_of(detail::moved_last<Time, D>(x));
  return detail::moved_back<PlainTensor<X>, Time, D>(
      detail::add_sinusoids(ordered, base, by_line(offset, "add_sinusoidal_positions", ordered.shape)));
}
template <class D, class Time, AnyTensor X>
typename detail::PositionRule<D, Time, X>::Error add_sinusoidal_positions(const X&, Over<Time>, double = 0,
                                                                          const FirstPositions& = {});

/// Rotary positional encoding (RoPE; Su and others, 2021): rotates each head's first half of `D` against its second, by
/// the position along `Time`. Positions start at `offset`, so that keys can be rotated once, before they join a cache.
/// `frequencies` is their base, or a list. The result has the dims of `x`.
template <class D, class Time, AnyTensor X>
typename detail::PositionRule<D, Time, X>::Result rotate_by_position(const X& x, Over<Time>, std::int64_t heads = 1,
                                                                     const Frequencies& frequencies = {},
                                                                     const FirstPositions& offset = {}) {
  constexpr const char* op = "rotate_by_position";
  const auto ordered = detail::array_of(detail::moved_last<Time, D>(x));
  return detail::moved_back<PlainTensor<X>, Time, D>(
      detail::rotate(op, ordered, heads, heads, frequencies, by_line(offset, op, ordered.shape)));
}
template <class D, class Time, AnyTensor X>
typename detail::PositionRule<D, Time, X>::Error rotate_by_position(const X&, Over<Time>, std::int64_t = 1,
                                                                    const Frequencies& = {},
                                                                    const FirstPositions& = {});

}  // namespace RAGTAG_NAMESPACE
