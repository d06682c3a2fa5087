// A transposed convolution as ordinary ones, none of which multiplies by the zeros that a stride would insert (Shi and
// others, 2016). Pixels that are a stride apart lie under the same taps, and are one phase. With a stride of 2 and the
// taps a, b, c:
//
//   position 0    a b c              phase of a and c:  pixels 0, 2, 4    a convolution with the taps c, a
//   position 1        a b c          phase of b:        pixels 1, 3       a convolution with the tap b
//   pixel         0 1 2 3 4
#pragma once

#include "ragtag/kernels/cpu/convolution/patches.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct Phase {
  Patches patches{};    // its pixels are the whole convolution's positions, and its positions some of that one's pixels
  List<Int> taps{0};    // which of the whole kernel's each of its taps is
  List<Box> scatter{};  // from its results to where they belong
};

/// So many taps further on, a tap is in the same phase again.
inline Int tap_period(const KernelAxis& axis) { return axis.stride / std::gcd(axis.stride, axis.dilation); }

/// Along each axis, the phases that have a tap. If there are fewer than the stride, some pixels lie under none.
inline Coordinates phase_counts(const Patches& whole) {
  Coordinates counts{};
  for (std::size_t i = 0; i < image_axes; ++i) counts[i] = smaller(tap_period(whole.axes[i]), whole.axes[i].taps);
  return counts;
}

/// The phase with these first taps. Each pixel has so many channels.
RAGTAG_CORE Phase phase_of(const Patches& whole, const Coordinates& first_taps, Int channels) {
  Phase phase;
  Coordinates last_taps{};
  for (std::size_t i = 0; i < image_axes; ++i) {
    const KernelAxis& axis = whole.axes[i];
    const Int period = tap_period(axis);
    const Int count = ceil_div(axis.taps - first_taps[i], period);
    last_taps[i] = first_taps[i] + (count - 1) * period;
    phase.patches.axes[i] = {.taps = count, .stride = 1, .dilation = axis.dilation / (axis.stride / period)};
    List<Int> taps;
    for (const Int outer : phase.taps) {
      for (Int tap = last_taps[i]; tap >= 0; tap -= period) taps.push_back(outer * axis.taps + tap);
    }
    phase.taps = std::move(taps);
  }
  for (const Image& image : whole.images) {
    Image own{.pixels = image.positions};
    Box box{.from = phase.patches.positions * channels, .to = image.first_pixel * channels};
    Coordinates first_pixels{};
    for (std::size_t i = 0; i < image_axes; ++i) {
      const KernelAxis& axis = whole.axes[i];
      const Int under_last_tap = last_taps[i] * axis.dilation - image.front[i];
      first_pixels[i] = (under_last_tap % axis.stride + axis.stride) % axis.stride;
      own.positions[i] = ceil_div(larger(image.pixels[i] - first_pixels[i], 0), axis.stride);
      own.front[i] = (under_last_tap - first_pixels[i]) / axis.stride;
    }
    phase.patches.add(own);
    if (volume(own.positions) == 0) continue;
    Int from_stride = volume(own.positions) * channels;
    Int to_stride = volume(image.pixels) * channels;
    for (std::size_t i = 0; i < image_axes; ++i) {
      from_stride /= own.positions[i];
      to_stride /= image.pixels[i];
      box.to += first_pixels[i] * to_stride;
      box.add({.extent = own.positions[i], .from_stride = from_stride, .to_stride = whole.axes[i].stride * to_stride});
    }
    box.add({.extent = channels, .from_stride = 1, .to_stride = 1});
    phase.scatter.push_back(box);
  }
  return phase;
}

}  // namespace RAGTAG_NAMESPACE::detail
