// Lengthens a dim at each sequence's own ends.
#pragma once

#include "ragtag/ops/indexing/sparse_map.hpp"

namespace RAGTAG_NAMESPACE {

/// What `rt::pad` puts beyond a sequence's ends.
enum class PadMode : std::uint8_t {
  constant,   ///< the option `value`
  reflect,    ///< c b | a b c | b a
  symmetric,  ///< b a | a b c | c b
};

/// The options of `rt::pad`.
struct PadOptions {
  std::int64_t left = 0, right = 0;  ///< entries before and after each sequence
  PadMode mode = PadMode::constant;  ///< what they hold
  double value = 0;                  ///< also the padding of an empty sequence, in any mode
};

namespace detail {

/// Mirrors as often as it takes to land inside.
inline Int mirrored(Int position, Int length, bool repeats_edge) {
  const Int period = larger(1, 2 * length - (repeats_edge ? 0 : 2));
  const Int phase = (position % period + period) % period;
  return phase < length ? phase : period - phase - (repeats_edge ? 1 : 0);
}

template <class E>
Array<E> pad_along(const Array<E>& x, int axis, const PadOptions& options) {
  check_not_negative("pad", "left", options.left);
  check_not_negative("pad", "right", options.right);
  const auto plan = [&](const OutputEntry& entry) {
    const Int position = entry.position - options.left;
    entry.take(options.mode == PadMode::constant
                   ? position
                   : mirrored(position, entry.length, options.mode == PadMode::symmetric));
  };
  return sparse_map_along(x, axis,
                          x.shape[axis].resized([&](Int length) { return options.left + length + options.right; }),
                          plan, options.value);
}

}  // namespace detail

/// Lengthens the dim `D` at each sequence's own ends. The dims stay; one of a fixed size is written `rt::To<D,
/// Result>`.
template <class D, AnyTensor X>
typename detail::ResizeRule<X, D>::Result pad(const X& x, const PadOptions& options) {
  return detail::resized<D>("pad", x,
                            [&](const auto& array, int axis) { return detail::pad_along(array, axis, options); });
}
template <class D, AnyTensor X>
typename detail::ResizeRule<X, D>::Error pad(const X&, const PadOptions&);

}  // namespace RAGTAG_NAMESPACE
