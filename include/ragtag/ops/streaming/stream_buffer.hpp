// `rt::StreamBuffer`: what a streaming layer keeps of each sequence between chunks.
#pragma once

#include <array>
#include <vector>

#include "ragtag/ops/streaming/kept_frames.hpp"

namespace RAGTAG_NAMESPACE {

/// The frames around a frame that its result depends on.
struct Context {
  std::int64_t before = 0;  ///< earlier frames
  std::int64_t after = 0;   ///< later frames: the look-ahead
};

/// A part of a layer's `State` that keeps frames from chunk to chunk, and knows when the stream ends. It has no element
/// type or dims until it gets its first chunk. Chunks have `Batch` first, and gradients pass through the kept frames.
/// Use one buffer for one purpose: for `with_context`, for `advance`, or for `prepend` and `keep_last`.
class StreamBuffer {
 public:
  /// Whether this chunk is the last, since it came through `rt::flush`.
  bool ending() const { return frames_.ending; }

  /// The frames whose context this chunk completes, with that context before and after them. Beyond a sequence's ends
  /// the context is zeros. A sequence in which n frames are ready gets `before + n + after`, or none if n is 0. The
  /// last `after` frames are ready with the flush.
  template <AnyTensor X, class Time>
  PlainTensor<X> with_context(const X& chunk, Over<Time>, Context context) {
    constexpr const char* op = "with_context";
    check_not_negative(op, "before", context.before);
    check_not_negative(op, "after", context.after);
    const detail::SlidingWindow window{.kernel = context.before + 1 + context.after,
                                       .stride = 1,
                                       .dilation = 1,
                                       .left = context.before,
                                       .right = context.after,
                                       .rule = valid};
    return detail::typed<PlainTensor<X>>(op, frames_.windowed(op, detail::array_of(chunk), axis<X, Time>(), window));
  }

  /// The position of the chunk's first frame in each sequence. The chunk is counted from then on.
  template <AnyTensor X, class Time>
  std::vector<std::int64_t> advance(const X& chunk, Over<Time>) {
    return frames_.advance("advance", detail::array_of(chunk).shape, axis<X, Time>());
  }

  /// The frames that `keep_last` kept, and then the chunk's. Until some are kept, `zeros` frames of zeros stand in.
  template <AnyTensor X, class Time>
  PlainTensor<X> prepend(const X& chunk, Over<Time>, std::int64_t zeros = 0) const {
    check_not_negative("prepend", "zeros", zeros);
    return detail::typed<PlainTensor<X>>("prepend", frames_.before(detail::array_of(chunk), axis<X, Time>(), zeros));
  }

  /// Keeps the last `count` frames of each sequence, with zeros in front of a shorter one.
  template <AnyTensor X, class Time>
  void keep_last(const X& frames, Over<Time>, std::int64_t count) {
    check_not_negative("keep_last", "the count", count);
    frames_.keep_last(detail::array_of(frames), axis<X, Time>(), count);
  }

  friend detail::KeptFrames& store_of(StreamBuffer& buffer) { return buffer.frames_; }

 private:
  template <class X, class Time>
  static constexpr int axis() {
    static_assert(sizeof(Verdict<detail::PerSequenceRule<X, Time>>) > 0);
    return detail::axis_of<Time, DimsOf<X>>;
  }

  detail::KeptFrames frames_;
};

/// For branches that look ahead by different amounts: cuts each of the chunks `ys` to the frames that all have given so
/// far. The rest wait in `queues`, one for each branch, and come first in the next call.
template <class Time, AnyTensor... Ys>
void wait_for_slowest(std::array<StreamBuffer, sizeof...(Ys)>& queues, Ys&... ys) {
  using detail::array_of;
  using detail::axis_of;
  const auto prepend_held = [&]<class Y>(StreamBuffer& queue, Y& y) {
    y = Y(store_of(queue).before(array_of(y), axis_of<Time, DimsOf<Y>>));
  };
  std::size_t branch = 0;
  (prepend_held(queues[branch++], ys), ...);
  if (queues[0].ending()) return;

  detail::List<detail::Int> ready(std::min({array_of(ys).shape[0].size...}));  // for each sequence
  for (detail::Int i = 0; i < ready.size(); ++i)
    ready[i] = std::min({array_of(ys).shape[axis_of<Time, DimsOf<Ys>>].extent(i)...});
  const auto hold_rest = [&]<class Y>(StreamBuffer& queue, Y& y) {
    y = Y(store_of(queue).release(array_of(y), axis_of<Time, DimsOf<Y>>, ready));
  };
  branch = 0;
  (hold_rest(queues[branch++], ys), ...);
}

}  // namespace RAGTAG_NAMESPACE
