// `SpecAugment<Mel>`: in training, zeroes random spans of time and bands of Mel in each sequence
// (Park and others, 2019). Features should have mean zero.
#pragma once

#include "ragtag/expr/fuse.hpp"
#include "ragtag/module/module.hpp"
#include "ragtag/module/param.hpp"
#include "ragtag/module/profiled_call.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::SpecAugment`.
struct SpecAugmentOptions {
  std::int64_t time_masks = 2;       ///< in each sequence
  std::int64_t max_frames = 40;      ///< the greatest width of a time mask
  double max_share = 0.2;            ///< the greatest share of its sequence that one time mask covers
  std::int64_t frequency_masks = 2;  ///< in each sequence
  std::int64_t max_bands = 8;        ///< the greatest width of a frequency mask
};

namespace detail {

inline void check_spec_augment(const SpecAugmentOptions& options) {
  if (options.time_masks < 0 || options.max_frames < 0 || options.frequency_masks < 0 || options.max_bands < 0) {
    fail("SpecAugment: counts and widths must not be negative, but are ", options.time_masks, ", ", options.max_frames,
         ", ", options.frequency_masks, " and ", options.max_bands);
  }
  check_probability("SpecAugment", "max_share", options.max_share);
}

/// Ones, but for `masks` random spans of zeros in each row.
template <class E>
Array<E> span_mask(const Shape& shape, Int masks, Int max_width, double max_share, Rng& rng) {
  List<Scalar<E>> keep(shape.size(), 1);
  const List<Int> starts = shape.row_starts(shape.rank() - 1, shape.rank());
  for (Int row = 0; row + 1 < starts.size(); ++row) {
    const Int length = starts[row + 1] - starts[row];
    for (Int mask = 0; mask < masks; ++mask) {
      const Int widest = smaller(max_width, static_cast<Int>(max_share * static_cast<double>(length)));
      const Int width = rng.below(widest + 1);
      const Int start = rng.below(length - width + 1);
      std::fill_n(keep.begin() + starts[row] + start, width, 0);
    }
  }
  return {shape, upload<E>(keep)};
}

/// The last two axes are time and frequency.
template <class E>
Array<E> spec_augment(const Array<E>& x, const SpecAugmentOptions& options, Rng rng) {
  const int rank = x.shape.rank();
  const Axes frames = x.shape.all() - Axes{rank - 1};
  const Axes bands = x.shape.all() - Axes{rank - 2};
  const Array<E> keep_frame =
      span_mask<E>(x.shape.pick(frames), options.time_masks, options.max_frames, options.max_share, rng);
  const Array<E> keep_band = span_mask<E>(x.shape.pick(bands), options.frequency_masks, options.max_bands, 1, rng);
  return map("SpecAugment", Argument<0>{} * Argument<1>{} * Argument<2>{},
             Operands<E, 3>{whole(x), {&keep_frame, frames}, {&keep_band, bands}});
}

}  // namespace detail

/// SpecAugment (Park and others, 2019), without time warping: in training, zeroes random spans of time and bands of
/// `Mel` in each sequence. Features should have mean zero. Options: `SpecAugmentOptions`.
template <class Mel>
struct SpecAugment {
  using Input = Mel;
  using Output = Mel;

  SpecAugmentOptions options;
  RandomKey key;
  RAGTAG_MODULE(options, key);

  SpecAugment() = default;

  /// With options, which go in braces: `rt::SpecAugment<Mel>{{.time_masks = 4}}`.
  SpecAugment(SpecAugmentOptions chosen) : options(chosen) { detail::check_spec_augment(options); }

  template <class X, class Time>
  using Rule = FeatureRule<Mel, Mel, ElementOf<X>, X, detail::Numbers<ElementOf<X>>, RunsOver<Time, DimsOf<X>, Mel>>;

  /// `..., Time, Mel` to the same dims. Outside training it returns `x`.
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& x, Over<Time>) const {
    const ProfiledCall call(*this);
    if (!is_training()) return x;
    detail::check_spec_augment(options);
    return detail::moved_back<PlainTensor<X>, Time, Mel>(
        detail::spec_augment(detail::array_of(detail::moved_last<Time, Mel>(x)), options, key.draw()));
  }
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>) const;

  /// A call without `over<...>` is a compile error.
  template <AnyTensor X>
  NeedsOver<X> operator()(const X&) const;
};

}  // namespace RAGTAG_NAMESPACE
