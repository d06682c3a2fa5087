// Pooling and sliding windows over one to three dims. Pooling looks at real values only, never at padding.
#pragma once

#include <optional>

#include "ragtag/expr/map.hpp"
#include "ragtag/ops/convolution/im2col.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of pooling. Each is one number, or one for each dim.
struct PoolOptions {
  PerDim kernel = 2;               ///< the size of the window
  std::optional<PerDim> stride{};  ///< by default the kernel
  PerDim dilation = 1;             ///< positions from one tap to the next
  Padding padding = valid;         ///< lengthens the result, but takes no part in a maximum or a mean
};

namespace detail {

template <class E>
Array<E> max_of_taps(const Array<E>& x, Taps taps, Int width, const Shape& shape) {
  const TimedOp timed("pool");
  const auto to_x = gradient_edge(x);
  Array<E> y(shape);
  Array<E> argmax = to_x ? Array<E>(shape) : Array<E>();
  const UploadedTaps<E> forward(taps, width);
  for_each(forward.grid,
           MaxPoolForward<E>{.table = forward.table(), .x = x.read(), .y = y.write(), .argmax = argmax.write()});
  if (!to_x) return y;
  record(y, [to_x, width, argmax, taps = std::move(taps), before = x.shape](const Array<E>& dy) {
    Array<E> dx(before);
    const UploadedTaps<E> backward(taps.inverse(), width);
    for_each(backward.grid,
             MaxPoolBackward<E>{.table = backward.table(), .dy = dy.read(), .argmax = argmax.read(), .dx = dx.write()});
    to_x.add(std::move(dx));
  });
  return y;
}

template <bool is_max, class E>
Array<E> pool_last(const char* op, const Array<E>& x, int first, int dim_count, const PoolOptions& options) {
  const List<SlidingWindow> dims = sliding_windows(
      op, dim_count, options.kernel, options.stride.value_or(options.kernel), options.dilation, options.padding);
  const Shape shape = output_shape(x.shape, first, dims);
  const Int width = shape.product(first + dim_count, shape.rank());
  Taps taps(x.shape, shape, first, dims);
  if constexpr (is_max) {
    return max_of_taps(x, std::move(taps), width, shape);
  } else {
    List<Int> counts(taps.outputs);
    for (Int i = 0; i < taps.reads.size(); ++i) counts[i / taps.count] += taps.reads[i] < 0 ? 0 : 1;
    for (Int& count : counts) count = larger(count, 1);
    const Axes positions = Axes::range(0, first + dim_count);
    const Array<E> divisors = from_values<E>(shape.pick(positions), counts);
    const Array<E> sums = sum_taps<E>(x, std::move(taps), width, {}, {}, shape);
    return map(op, Argument<0>{} / Argument<1>{},
               Operands<E, 2>{Operand<E>{&sums, shape.all(), true}, {&divisors, positions}});
  }
}

template <class X, class... Spatial>
using PoolRule = DimRule<TensorOf<ElementOf<X>, typename Changed<DimsOf<X>, Spatial...>::Type>, Numbers<ElementOf<X>>,
                         ResizeRule<X, Spatial...>>;

template <bool is_max, class... Spatial, class X>
ResultOf<PoolRule<X, Spatial...>> pool(const char* op, const X& x, const PoolOptions& options) {
  using Features = typename TrailingDims<DimsOf<X>, Spatial...>::Type;
  using Layout = SlidingLayout<X, Features, Spatial...>;
  const typename Layout::Input& ordered = x;
  return typed<typename Layout::template Output<Features>>(
      op, pool_last<is_max>(op, array_of(ordered), Layout::first, sizeof...(Spatial), options));
}

template <class Window, class D, class X>
struct WindowRules {
  using Features = typename TrailingDims<DimsOf<X>, D>::Type;
  using Layout = SlidingLayout<X, Features, D>;
  using Output = typename Layout::template Output<Join<Types<Window>, Features>>;
  using Type = Gives<ElementOf<X>, Join<typename Layout::Front, Types<ToDim<D>, Window>, Features>, PoolRule<X, D>,
                     NotRagged<Window>>;
};

}  // namespace detail

/// The maximum of each window over one to three dims: `rt::max_pool(x, rt::over<Time>, {.kernel = 3})`. The dims stay,
/// and shrink; one of a fixed size is written `rt::To<Mel, Mel2>`. The gradient goes to the first of equal maxima.
template <class... Spatial, AnyTensor X>
typename detail::PoolRule<X, Spatial...>::Result max_pool(const X& x, Over<Spatial...>,
                                                          const PoolOptions& options = {}) {
  return detail::pool<true, Spatial...>("max_pool", x, options);
}
template <class... Spatial, AnyTensor X>
typename detail::PoolRule<X, Spatial...>::Error max_pool(const X&, Over<Spatial...>, const PoolOptions& = {});

/// The mean of the real values in each window, with dims as for `rt::max_pool`.
template <class... Spatial, AnyTensor X>
typename detail::PoolRule<X, Spatial...>::Result mean_pool(const X& x, Over<Spatial...>,
                                                           const PoolOptions& options = {}) {
  return detail::pool<false, Spatial...>("mean_pool", x, options);
}
template <class... Spatial, AnyTensor X>
typename detail::PoolRule<X, Spatial...>::Error mean_pool(const X&, Over<Spatial...>, const PoolOptions& = {});

/// The options of `rt::windows`.
struct WindowOptions {
  std::int64_t size = dynamic;  ///< by default that of the window's dim
  std::int64_t stride = 1;      ///< positions from one window to the next
  Padding padding = same;       ///< zeros around each sequence
};

namespace detail {

template <class Window>
SlidingWindow window_of(const WindowOptions& options) {
  const Int size = options.size == dynamic ? Window::extent : options.size;
  check_size_given<Window>("windows", size);
  check_positive("windows", "the size", size);
  return sliding_windows("windows", 1, size, options.stride, 1, options.padding)[0];
}

template <class E>
Array<E> windows_along(const Array<E>& x, int axis, const SlidingWindow& window) {
  const Shape shape = output_shape(x.shape, axis, {window});
  return im2col(x, Taps(x.shape, shape, axis, {window}), shape.product(axis + 1, shape.rank()),
                shape.spliced(axis + 1, axis + 1, {{{}, window.kernel}}));
}

}  // namespace detail

/// Adds the dim `Window` after `D`: the entries around each position, with zeros outside the sequence.
template <class Window, class D, AnyTensor X>
typename detail::WindowRules<Window, D, X>::Type::Result windows(const X& x, Over<D>,
                                                                 const WindowOptions& options = {}) {
  using Rules = detail::WindowRules<Window, D, X>;
  const typename Rules::Layout::Input& ordered = x;
  return detail::typed<typename Rules::Output>(
      "windows",
      detail::windows_along(detail::array_of(ordered), Rules::Layout::first, detail::window_of<Window>(options)));
}
template <class Window, class D, AnyTensor X>
typename detail::WindowRules<Window, D, X>::Type::Error windows(const X&, Over<D>, const WindowOptions& = {});

}  // namespace RAGTAG_NAMESPACE
