// Lengthens a dim by a whole factor. Entry i of the result lies at i / factor in the input.
#pragma once

#include "ragtag/module/param.hpp"
#include "ragtag/ops/indexing/sparse_map.hpp"

namespace RAGTAG_NAMESPACE {

/// How `rt::upsample` makes the entries in between.
enum class UpsampleMode : std::uint8_t {
  nearest,  ///< repeats each entry
  linear,   ///< beyond a sequence's ends, its first and last entries go on
  cubic,    ///< likewise, with Keys's kernel for a = -0.75
  fill,     ///< inserts `value` after each entry
};

/// The options of `rt::upsample`.
struct UpsampleOptions {
  std::int64_t factor = 2;                    ///< entries of the result for each of the input
  UpsampleMode mode = UpsampleMode::nearest;  ///< how the new ones are made
  double value = 0;                           ///< for the mode `fill`
  double fill_dropout = 0;  ///< in training, the chance that an inserted entry is left out; the dim must be ragged
};

namespace detail {

inline double cubic_weight(double distance) {
  constexpr double a = -0.75;
  const double d = std::abs(distance);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

template <class E>
Array<E> fill_with_dropout(const Array<E>& x, int axis, const UpsampleOptions& options) {
  const Axis& before = x.shape[axis];
  if (!before.ragged()) fail("upsample: fill_dropout changes lengths, so ", before.name, " must be ragged");
  Rng rng = RandomKey{}.draw();
  List<List<Int>> sources(x.shape[0].size);
  List<Int> lengths;
  for (List<Int>& own : sources) {
    for (Int i = 0; i < before.extent(lengths.size()) * options.factor; ++i) {
      if (i % options.factor == 0) own.push_back(i / options.factor);
      else if (rng.uniform() >= options.fill_dropout) own.push_back(-1);
    }
    lengths.push_back(own.size());
  }
  const auto plan = [&](const OutputEntry& entry) { entry.take(sources[entry.sequence][entry.position]); };
  return sparse_map_along(x, axis, {before.name, 0, share(std::move(lengths))}, plan, options.value);
}

template <class E>
Array<E> upsample_along(const Array<E>& x, int axis, const UpsampleOptions& options) {
  check_positive("upsample", "the factor", options.factor);
  check_probability("upsample", "fill_dropout", options.fill_dropout);
  const bool interpolates = options.mode == UpsampleMode::linear || options.mode == UpsampleMode::cubic;
  if (interpolates && !differentiable<E>) fail("upsample: labels and integers cannot be interpolated");
  if (options.fill_dropout > 0 && options.mode != UpsampleMode::fill)
    fail("upsample: fill_dropout needs the mode fill");
  if (options.fill_dropout > 0 && is_training()) return fill_with_dropout(x, axis, options);
  const auto plan = [&](const OutputEntry& entry) {
    const Int whole = entry.position / options.factor;
    const Int reach = options.mode == UpsampleMode::cubic ? 2 : 1;
    const double part = static_cast<double>(entry.position % options.factor) / static_cast<double>(options.factor);
    if (part == 0 || options.mode == UpsampleMode::nearest) return entry.take(whole);
    for (Int i = 1 - reach; interpolates && i <= reach; ++i) {
      const double distance = static_cast<double>(i) - part;
      entry.take(smaller(larger(whole + i, 0), entry.length - 1),
                 reach == 2 ? cubic_weight(distance) : 1 - std::abs(distance));
    }
  };
  return sparse_map_along(x, axis, x.shape[axis].resized([&](Int length) { return length * options.factor; }), plan,
                          options.value);
}

}  // namespace detail

/// Lengthens the dim `D` by a whole factor. Entry i of the result lies at i / factor in the input. The dims stay; one
/// of a fixed size is written `rt::To<D, Result>`.
template <class D, AnyTensor X>
typename detail::ResizeRule<X, D>::Result upsample(const X& x, const UpsampleOptions& options) {
  return detail::resized<D>("upsample", x,
                            [&](const auto& array, int axis) { return detail::upsample_along(array, axis, options); });
}
template <class D, AnyTensor X>
typename detail::ResizeRule<X, D>::Error upsample(const X&, const UpsampleOptions&);

}  // namespace RAGTAG_NAMESPACE
