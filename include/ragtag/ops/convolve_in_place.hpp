// A convolution along one dim, on the CPU and off the tape. Neighbouring frames lie side by side already, so the
// product reads overlapping rows and no matrix of patches is made.
#pragma once

#include "ragtag/ops/linear.hpp"
#include "ragtag/ops/taps.hpp"

namespace ragtag::detail {

/// `x` is [..., time, in], `filters` is [group, out, tap, in], and `shape` is the result's.
template <HostElement E>
Array<E> convolve_in_place(const Sliding& dim, const Array<E>& x, const Array<E>& filters, const Array<E>& bias,
                           const Shape& shape) {
  const int time = x.shape.rank() - 2;
  const Int groups = filters.shape[0].size, out = filters.shape[1].size, in = filters.shape[3].size,
            patch = dim.kernel * in;
  const List<Int> from = x.shape.row_starts(time, time + 1), to = shape.row_starts(time, time + 1);
  Array<E> y(shape);
  E* const results = y.write();
  const auto convolve_group = [&](Int group) {
    const Memory<E> packed = pack<E>({filters.read() + group * out * patch, patch, true}, patch, out);
    const auto convolve_sequence = [&](Int i) {
      const Int length = from[i + 1] - from[i], count = to[i + 1] - to[i];
      if (count == 0) return;
      const Int front = dim.zeros_in_front(length), needed = (count - 1) * dim.stride + dim.kernel;
      const E* frames = x.read() + from[i] * groups * in + group * in;
      Memory<E> padded;
      if (groups > 1 || front > 0 || needed > length) {
        E* const copy = (padded = Memory<E>(needed * in)).write();
        std::fill_n(copy, needed * in, E{0});
        for (Int t = 0; t < smaller(length, needed - front); ++t)
          std::copy_n(frames + t * groups * in, in, copy + (front + t) * in);
        frames = copy;
      }
      Product<E> product{
          count, out, patch, {frames, dim.stride * in}, {}, results + (to[i] * groups + group) * out, groups * out};
      if (bias) product.bias = bias.read() + group * out;
      multiply_packed(product, packed.read(), {});
    };
    run_independent(from.size() - 1, convolve_sequence);
  };
  run_independent(groups, convolve_group);
  return y;
}

}  // namespace ragtag::detail
