// Rotary positions (RoPE; Su and others, 2021): each entry of a head's first half and the same entry of its second half
// are a point in the plane, which is turned by an angle that grows with the frame's position.
#pragma once

#include "ragtag/kernels/attention/arguments.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Rows are the heads of each frame, and columns the pairs. `x` and `y` may be the same.
template <class E>
struct RotatePairs {
  Angles<E> angles;
  Int heads, rotated_heads;  // the others are copied
  double direction;
  Columns<In<E>> x;
  Columns<Out<E>> y;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    const Int pairs = angles.pairs;
    const Int frame = at.row / heads;
    const Int head = at.row % heads;
    const Int from = frame * x.stride + head * 2 * pairs + at.column;
    const Int to = frame * y.stride + head * 2 * pairs + at.column;
    const Int angle = angles.rows[frame] * 2 * pairs + at.column;
    const auto a = at.load(x.data + from);
    const auto b = at.load(x.data + (from + pairs));
    const auto cosine = at.load(angles.table + angle);
    const auto sine = at.load(angles.table + (angle + pairs)) * math::all<typename At::Value>(direction);
    at.store(y.data + to, head < rotated_heads ? a * cosine - b * sine : a);
    at.store(y.data + (to + pairs), head < rotated_heads ? b * cosine + a * sine : b);
  }
};

/// A rotated copy of so many heads of the frames that `angles` covers.
template <class E>
Memory<E> rotated_copy(const Angles<E>& angles, Int heads, Columns<In<E>> x) {
  const Int width = heads * 2 * angles.pairs;
  Memory<E> y(angles.frames * width);
  for_each(
      Grid<E>{angles.frames * heads, angles.pairs},
      RotatePairs<E>{
          .angles = angles, .heads = heads, .rotated_heads = heads, .direction = 1, .x = x, .y = {y.write(), width}});
  return y;
}

/// Turns the gradient of such a copy into that of the original.
template <class E>
void rotate_back(const Angles<E>& angles, Int heads, Columns<Out<E>> gradient) {
  for_each(Grid<E>{angles.frames * heads, angles.pairs}, RotatePairs<E>{.angles = angles,
                                                                        .heads = heads,
                                                                        .rotated_heads = heads,
                                                                        .direction = -1,
                                                                        .x = {gradient.data, gradient.stride},
                                                                        .y = gradient});
}

}  // namespace RAGTAG_NAMESPACE::detail
