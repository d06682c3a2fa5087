// A Conformer block whose attention sees its own chunk of frames and some chunks before it (Chen and others, 2021), so
// that it streams with a delay of one chunk. With chunks of 2 and one chunk of history:
//
//   frames    0 1 | 2 3 | 4
//   windows   0 1 | 0 1 2 3 | 2 3 4        each is a sequence of a new batch, for plain self-attention
//   kept      0 1 |     2 3 |     4
//
// Time and memory are linear in the length, and no mask is needed. A stream runs the same windows, with the history
// from its state.
#pragma once

#include "ragtag/layers/conformer.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::ChunkedConformerLayer`.
struct ChunkOptions {
  std::int64_t frames = 16;  ///< in a chunk
  std::int64_t history = 2;  ///< the earlier chunks that attention sees
};

namespace detail {

/// Stretches of frames out of an array [batch, time, features], as the sequences of a new one.
class Stretches {
 public:
  /// Adds frames to the present sequence, by their positions in the whole array.
  void add(Int first, Int end) {
    for (Int frame = first; frame < end; ++frame) {
      map_.terms.push_back({frame, 1});
      map_.end_row();
    }
  }
  void end_sequence() { lengths_.push_back(map_.terms.size() - std::exchange(ended_, map_.terms.size())); }
  Int frames() const { return map_.terms.size(); }

  template <class E>
  Array<E> of(const Array<E>& x) const {
    const Shape shape({{x.shape[0].name, lengths_.size()}, {x.shape[1].name, 0, share(lengths_)}, x.shape[2]});
    return sparse_map(map_, x, 2, shape, 2);
  }

 private:
  CsrMatrix map_;
  List<Int> lengths_;
  Int ended_ = 0;
};

struct ChunkWindows {
  Stretches windows;  // of the frames
  Stretches kept;     // of the windows

  /// Each sequence of `all` ends in that of `fresh`, and what comes before is whole chunks of history.
  ChunkWindows(const Shape& all, const Shape& fresh, const ChunkOptions& chunks) {
    const List<Int> starts = all.row_starts(1, 2);
    for (Int i = 0; i < all[0].size; ++i) {
      const Int end = starts[i + 1];
      for (Int first = end - fresh[1].extent(i); first < end; first += chunks.frames) {
        const Int count = smaller(chunks.frames, end - first);
        windows.add(larger(starts[i], first - chunks.history * chunks.frames), first + count);
        windows.end_sequence();
        kept.add(windows.frames() - count, windows.frames());
      }
      kept.end_sequence();
    }
  }
};

}  // namespace detail

/// An `rt::ConformerLayer` for streams. A frame attends to its own chunk and to `history` chunks before it, and the
/// convolution is causal. It has the same parameters, under the same names.
template <class D, class Heads, class Inner, class E = float>
struct ChunkedConformerLayer {
  using Input = D;
  using Output = D;

  ConformerLayer<D, Heads, Inner, E> layer;
  ChunkOptions chunks;
  RAGTAG_MODULE_AS("", layer, chunks);

  /// `causal` and `window` are the chunks' to decide, and must be left as they are.
  ChunkedConformerLayer(ChunkOptions chosen = {}, ConformerOptions options = {}) : layer(options), chunks(chosen) {
    check_positive(name, "frames", chunks.frames);
    check_not_negative(name, "history", chunks.history);
    if (options.causal || options.window) detail::fail(name, ": its chunks take the place of causal and window");
    layer.depthwise_conv.options.padding = causal;
  }

  template <class X, class Time>
  using Rule = SequenceRule<D, D, E, X, Time, SameDims<Types<Batch, Time, D>, DimsOf<X>>,
                            Need<RaggedDim<Time>, dim_must_be_ragged<Time>>>;

  /// `Batch, Time, D` to the same dims.
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& input, Over<Time> over) const {
    const ProfiledCall call(*this);
    using Frames = Tensor<E, Batch, Time, D>;
    const auto attention = [&](const Frames& x, Over<Time>) { return attend_in_chunks(x, x); };
    return layer.run(Frames(input), over, attention, layer.depthwise_conv);
  }
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>) const;

  /// A call without `over<...>` is a compile error.
  template <AnyTensor X>
  NeedsOver<X> operator()(const X&) const;

  /// For streaming.
  struct State {
    StreamBuffer waiting;      ///< the frames of a chunk that is not whole yet
    StreamBuffer history;      ///< the attention's input for earlier chunks
    StreamBuffer convolution;  ///< the frames that the convolution still needs
    RAGTAG_STATE(waiting, history, convolution);
  };

  /// Streams any number of frames, and gives the results of the chunks that they complete. `rt::flush` gives the rest.
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& input, Over<Time> over, State& state) const {
    const ProfiledCall call(*this);
    using Frames = Tensor<E, Batch, Time, D>;
    const auto attention = [&](const Frames& x, Over<Time>) {
      const Frames all = state.history.prepend(x, over);
      release(state.history, all,
              [&](std::int64_t length) { return detail::larger(length - chunks.history * chunks.frames, 0); });
      return attend_in_chunks(all, x);
    };
    const Frames ready = release(state.waiting, state.waiting.prepend(Frames(input), over), [&](std::int64_t length) {
      return state.waiting.ending() ? length : length - length % chunks.frames;
    });
    return layer.run(ready, over, attention, streamed(layer.depthwise_conv, state.convolution));
  }
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>, State&) const;

 private:
  static constexpr const char* name = "ChunkedConformerLayer";

  /// Returns the first `count(length)` frames of each sequence, and leaves the rest in the buffer.
  template <class Frames>
  static Frames release(StreamBuffer& buffer, const Frames& frames, const auto& count) {
    const auto& array = detail::array_of(frames);
    detail::List<detail::Int> counts;
    for (detail::Int i = 0; i < array.shape[0].size; ++i) counts.push_back(count(array.shape[1].extent(i)));
    return Frames(store_of(buffer).release(array, 1, counts));
  }

  template <class Time>
  Tensor<E, Batch, Time, D> attend_in_chunks(const Tensor<E, Batch, Time, D>& all,
                                             const Tensor<E, Batch, Time, D>& fresh) const {
    using detail::array_of;
    using Frames = Tensor<E, Batch, Time, D>;
    const detail::ChunkWindows plan(array_of(all).shape, array_of(fresh).shape, chunks);
    const Frames attended = layer.self_attn(Frames(plan.windows.of(array_of(all))), over<Time>);
    return Frames(plan.kept.of(array_of(attended)));
  }
};

}  // namespace RAGTAG_NAMESPACE
