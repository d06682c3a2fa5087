// Element-wise formulas on frames: `rt::fuse` and the operators.
#pragma once

#include "ragtag/expr/fuse.hpp"
#include "ragtag/kernels/cpu/frame.hpp"
#include "ragtag/tensor/frame.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class T, int count, class F>
struct FrameMap {
  F formula;
  const T* operands[std::size_t{count}];
  T* result;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    WithArguments<At, count> place{at, {}};
    RAGTAG_UNROLL
    for (int i = 0; i < count; ++i) place.arguments[i] = at.load(operands[i] + at.index);
    at.store(result + at.index, formula(place));
  }
};

}  // namespace detail

/// `f(x, more...)` element by element on frames of one type. It touches no heap.
template <class F, class T, class D, std::same_as<Frame<T, D>>... More>
RAGTAG_FLATTEN Frame<T, D> fuse(const F& f, const Frame<T, D>& x, const More&... more) noexcept {
  constexpr int count = 1 + sizeof...(More);
  auto formula = detail::capture(f, std::make_integer_sequence<int, count>{});
  Frame<T, D> y;
  using Map = detail::FrameMap<T, count, decltype(formula)>;
  const Map map{.formula = formula, .operands = {x.values, more.values...}, .result = y.values};
  if constexpr (sizeof y <= 16) {  // the narrowest vector holds it all, and needs no call
    detail::for_each_lane<detail::BaselineFor<T>, T, D::extent>(map);
  } else {
    detail::choose<T>(
        []<class Set>(Set) { return detail::kernel_entry<Set, &detail::for_each_lane<Set, T, D::extent, Map>>; })(map);
  }
  return y;
}

#define RAGTAG_DETAIL_FRAME_OPERATOR(symbol)                                               \
  template <class T, class D>                                                              \
  Frame<T, D> operator symbol(const Frame<T, D>& a, const Frame<T, D>& b) noexcept {       \
    return fuse([](auto x, auto y) { return x symbol y; }, a, b);                          \
  }                                                                                        \
  template <class T, class D>                                                              \
  Frame<T, D> operator symbol(const Frame<T, D>& a, detail::Number auto number) noexcept { \
    return fuse([=](auto x) { return x symbol number; }, a);                               \
  }                                                                                        \
  template <class T, class D>                                                              \
  Frame<T, D> operator symbol(detail::Number auto number, const Frame<T, D>& b) noexcept { \
    return fuse([=](auto x) { return number symbol x; }, b);                               \
  }
// NOLINTBEGIN(bugprone-macro-parentheses)
RAGTAG_DETAIL_FRAME_OPERATOR(+)
RAGTAG_DETAIL_FRAME_OPERATOR(-)
RAGTAG_DETAIL_FRAME_OPERATOR(*)
RAGTAG_DETAIL_FRAME_OPERATOR(/)
// NOLINTEND(bugprone-macro-parentheses)
#undef RAGTAG_DETAIL_FRAME_OPERATOR

}  // namespace RAGTAG_NAMESPACE
