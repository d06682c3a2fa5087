// `Frame<T, D>`: one frame as a plain array, for real-time code that must not touch the heap.
#pragma once

#include "ragtag/dims/rule.hpp"

namespace RAGTAG_NAMESPACE {

/// One frame over the dim `D`, whose size must be fixed, as a plain array. It is what a real-time `step` takes and
/// gives. `+ - * /`, the activations and `rt::fuse` work on it, and none touches the heap.
template <std::floating_point T, class D>
struct Frame {
  static_assert(sizeof(Verdict<Need<(D::extent > 0), frame_needs_a_fixed_size<D>>>) > 0);

  T values[static_cast<std::size_t>(detail::larger(D::extent, 1))];

  /// The size of `D`.
  static constexpr std::size_t size() noexcept { return D::extent; }
  /// One value. The position is not checked.
  constexpr T& operator[](std::integral auto i) noexcept { return values[i]; }
  constexpr const T& operator[](std::integral auto i) const noexcept { return values[i]; }
  /// The values as a range.
  constexpr T* begin() noexcept { return values; }
  constexpr T* end() noexcept { return values + size(); }
  constexpr const T* begin() const noexcept { return values; }
  constexpr const T* end() const noexcept { return values + size(); }
  constexpr bool operator==(const Frame&) const = default;
};

/// Asks for the state of frame-by-frame steps: `net.initial_state(rt::frame)`. As an enumerator, the name is not
/// reported as shadowed by every variable called `frame`.
enum class FrameTag : std::uint8_t { frame };
using enum FrameTag;

}  // namespace RAGTAG_NAMESPACE
