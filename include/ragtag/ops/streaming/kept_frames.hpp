// What a streaming layer remembers of each sequence between chunks. Arrays have the batch first.
#pragma once

#include "ragtag/ops/convolution/geometry.hpp"
#include "ragtag/ops/indexing/take_sequences.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The axis of `like` with a length for each sequence, which must be the same for all unless it is ragged.
inline Axis with_lengths(const Axis& like, List<Int> lengths) {
  if (like.ragged()) return {like.name, 0, share(std::move(lengths))};
  for (const Int length : lengths) {
    if (length != lengths[0])
      fail<ShapeError>("the sequences of this stream have come unequally far, so ", like.name, " must be ragged");
  }
  return {like.name, lengths.empty() ? 0 : lengths[0]};
}

/// The inside of an `rt::StreamBuffer`. It has no element type, since a stage such as `rt::residual` knows none until
/// it is called.
class KeptFrames {
 public:
  bool ending = false;  ///< the next chunk is the last

  /// How many frames each sequence had before this chunk, which is counted from now on.
  List<Int> advance(std::string_view op, const Shape& chunk, int axis) {
    if (seen_.empty()) seen_ = List<Int>(chunk[0].size);
    check_same(op, chunk[0], Axis{{}, seen_.size()});
    List<Int> before = seen_;
    for (Int i = 0; i < seen_.size(); ++i) seen_[i] += chunk[axis].extent(i);
    return before;
  }

  /// The frames that were kept, or at first `zeros` of zero, and then the chunk's.
  template <class E>
  Array<E> before(const Array<E>& chunk, int axis, Int zeros = 0) const {
    if (!frames_ && zeros == 0) return chunk;
    if (frames_ && (take_ != &take_frames<E> || frames_.shape.rank() != chunk.shape.rank()))
      fail("this state belongs to a stream of another element type or of other dims");
    const Array<E> kept =
        frames_ ? Array<E>(frames_) : filled<E>(chunk.shape.with(axis, {chunk.shape[axis].name, zeros}), 0);
    return concat_arrays(List<Array<E>>{kept, chunk}, axis);
  }

  template <class E>
  void keep_last(const Array<E>& frames, int axis, Int count) {
    keep(sparse_map_along(frames, axis, {frames.shape[axis].name, count},
                          [&](const OutputEntry& entry) { entry.take(entry.length - count + entry.position); }));
  }

  /// Gives the first `counts` frames of each sequence, and keeps the rest.
  template <class E>
  Array<E> release(const Array<E>& frames, int axis, const List<Int>& counts) {
    const Axis& time = frames.shape[axis];
    List<Int> rest(counts.size());
    for (Int i = 0; i < rest.size(); ++i) rest[i] = time.extent(i) - counts[i];
    frames_ = {};
    if (rest == List<Int>(rest.size())) return frames;
    keep(sparse_map_along(frames, axis, with_lengths(time, rest),
                          [&](const OutputEntry& entry) { entry.take(counts[entry.sequence] + entry.position); }));
    return sparse_map_along(frames, axis, with_lengths(time, counts),
                            [](const OutputEntry& entry) { entry.take(entry.position); });
  }

  /// The frames, padding included, under the windows that this chunk completes. Sliding over them without padding
  /// gives the chunk's results.
  template <class E>
  Array<E> windowed(std::string_view op, const Array<E>& chunk, int axis, const SlidingWindow& window) {
    if (window.rule == same_tensorflow && window.stride > 1)
      fail(op, ": with a stride, same_tensorflow pads by the whole length, so it cannot stream");
    const Int span = window.span();
    const Int front = window.left_padding(1);
    const auto complete = [&](Int n) {
      return smaller(window.output_length(n), ceil_div(larger(0, n + front - span), window.stride));
    };
    const List<Int> earlier = advance(op, chunk.shape, axis);
    const Array<E> frames = before(chunk, axis, span);
    keep_last(frames, axis, span);

    List<Int> firsts;
    List<Int> lengths;
    for (Int i = 0; i < earlier.size(); ++i) {
      const Int done = complete(earlier[i]);
      const Int count = (ending ? window.output_length(seen_[i]) : complete(seen_[i])) - done;
      firsts.push_back(done * window.stride - front - (earlier[i] - span));
      lengths.push_back(count > 0 ? (count - 1) * window.stride + span + 1 : 0);
    }
    return sparse_map_along(frames, axis, with_lengths(chunk.shape[axis], std::move(lengths)),
                            [&](const OutputEntry& entry) { entry.take(firsts[entry.sequence] + entry.position); });
  }

  void take(const List<Int>& rows) {
    if (!seen_.empty()) seen_ = picked(seen_, rows);
    if (frames_) frames_ = take_(frames_, rows);
  }

  void join(Int count, const KeptFrames& other, Int other_count) {
    seen_.resize(count);
    seen_.append(other.seen_.begin(), other.seen_.end());
    seen_.resize(count + other_count);
    if (other.frames_) std::tie(take_, join_) = std::tie(other.take_, other.join_);
    if (frames_ || other.frames_) frames_ = join_(frames_, count, other.frames_, other_count);
  }

 private:
  template <class E>
  static RawArray take_frames(const RawArray& frames, const List<Int>& rows) {
    return take_along(Array<E>(frames), 0, rows);
  }

  template <class E>
  void keep(Array<E> frames) {
    frames_ = std::move(frames);
    take_ = &take_frames<E>;
    join_ = [](const RawArray& a, Int a_count, const RawArray& b, Int b_count) -> RawArray {
      return join_along(Array<E>(a), a_count, Array<E>(b), b_count, 0);
    };
  }

  RawArray frames_;
  List<Int> seen_;
  RawArray (*take_)(const RawArray&, const List<Int>&) = nullptr;
  RawArray (*join_)(const RawArray&, Int, const RawArray&, Int) = nullptr;
};

inline SlidingWindow without_padding(const SlidingWindow& window) {
  return SlidingWindow{.kernel = window.kernel,
                       .stride = window.stride,
                       .dilation = window.dilation,
                       .left = 0,
                       .right = 0,
                       .rule = valid};
}

}  // namespace RAGTAG_NAMESPACE::detail
