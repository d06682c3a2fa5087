// A layer with a derived dim.
#pragma once

#include <ragtag/ragtag.hpp>

namespace rt = ragtag;

/// The SwiGLU block (Shazeer, 2020): down(silu(a) * b), where a and b are the halves of up(x).
template <class D, class E = float>
struct GatedFeedForward {
  using Input = D;
  using Output = D;
  static constexpr bool frame_wise = true;

  struct Inner : rt::Times<D, 2> {};
  struct Halves : rt::Times<Inner, 2> {};

  rt::Linear<D, Halves, E> up;
  rt::Linear<Inner, D, E> down;
  RAGTAG_MODULE(up, down);

  template <rt::AnyTensor X>
  typename rt::FeatureRule<D, D, E, X>::Result operator()(const X& x) const {
    return down(rt::glu<Inner, Halves>(up(x), rt::silu, rt::identity));
  }
  template <rt::AnyTensor X>
  typename rt::FeatureRule<D, D, E, X>::Error operator()(const X&) const;
};
