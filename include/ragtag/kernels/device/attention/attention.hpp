// Attention on a device: one launch forward and two backward, on packed sequences. It keeps two values for each query
// and head, so its memory grows with the length and not with its square.
#pragma once

#include "ragtag/kernels/attention/rotary.hpp"
#include "ragtag/kernels/device/attention/backward.hpp"
#include "ragtag/kernels/device/attention/forward.hpp"
#include "ragtag/kernels/device/rows.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
class DeviceAttention {
  using T = Scalar<E>;

 public:
  /// Runs the forward pass into `out`, which is the memory of `y`.
  DeviceAttention(const AttentionCall<E>& call, const Memory<E>& y, Out<E> out, bool recorded) {
    const AttentionPlan& plan = call.plan;
    List<AttentionTile> tiles;
    add_tiles(plan, &AttentionTile::queries, tiles);
    query_tiles_ = tiles.size();
    if (recorded) add_tiles(plan, &AttentionTile::keys, tiles);
    key_tiles_ = tiles.size() - query_tiles_;
    tiles_ = upload<E>(tiles);
    if (call.mask) mask_strides_ = upload<E>(plan.mask_strides);
    if (call.bias) bias_strides_ = upload<E>(plan.bias_strides);
    if (recorded) {
      y_ = y;
      softmax_ = Memory<E, RowSoftmax<T>>(plan.query_starts.back() * plan.heads);
    }
    const Rotated rotated(call);
    const AttendForward<E> forward{arguments_of(rotated.call), {out, plan.heads * plan.head_size}, softmax_.write()};
    launch_blocks<E>(query_tiles_ * plan.heads * forward.call.chunks(), tile_threads, forward);
  }

  void backward(const AttentionCall<E>& call, const Memory<E>& dy, const AttentionGradients<E>& gradients) const {
    const AttentionPlan& plan = call.plan;
    const Int width = plan.heads * plan.head_size;
    const Int key_heads = plan.heads / plan.group;
    const Rotated rotated(call);
    Memory<E> row_sums(plan.query_starts.back() * plan.heads);
    AttentionBackwardArguments<E> given{.call = arguments_of(rotated.call),
                                        .y = {y_.read(), width},
                                        .dy = {dy.read(), width},
                                        .softmax = softmax_.read(),
                                        .row_sums = row_sums.write(),
                                        .gradients = gradients};
    const Int chunks = given.call.chunks();
    launch_blocks<E>(query_tiles_ * plan.heads * chunks, tile_threads, AttendBackwardToQueries<E>{given});
    given.call.tiles = given.call.tiles + query_tiles_;
    launch_blocks<E>(key_tiles_ * key_heads * chunks, tile_threads, AttendBackwardToKeys<E>{given});
    if (!call.query_angles) return;
    rotate_back(call.query_angles, plan.heads, gradients.queries);
    rotate_back(call.key_angles, key_heads, gradients.keys);
  }

 private:
  /// Positions within a sequence, and their differences, are ints.
  static constexpr Int longest = Int{1} << 30U;

  /// The call, with rotated copies of its queries and keys if it has rotary positions.
  struct Rotated {
    AttentionCall<E> call;
    Memory<E> queries, keys;

    explicit Rotated(const AttentionCall<E>& given) : call(given) {
      if (!call.query_angles) return;
      const Int key_heads = call.plan.heads / call.plan.group;
      queries = rotated_copy(call.query_angles, call.plan.heads, call.queries);
      keys = rotated_copy(call.key_angles, key_heads, call.keys);
      call.queries = Columns<In<E>>{queries.read(), call.plan.heads * call.plan.head_size};
      call.keys = Columns<In<E>>{keys.read(), key_heads * call.plan.head_size};
    }
  };

  /// Of the queries or of the keys. The longest sequences come first, so that short ones fill the gaps at the end.
  static void add_tiles(const AttentionPlan& plan, int AttentionTile::* frames, List<AttentionTile>& tiles) {
    const auto is_longer = [&](Int a, Int b) { return plan.keys[a].length > plan.keys[b].length; };
    for (const Int i : sorted_order(plan.keys.size(), is_longer)) {
      const Int queries = plan.query_starts[i + 1] - plan.query_starts[i];
      if (larger(queries, plan.keys[i].length) >= longest)
        fail<ShapeError>("attention on a device takes sequences of fewer than ", longest, " frames");
      AttentionTile tile{.first_query = plan.query_starts[i],
                         .first_key = plan.keys[i].start,
                         .sequence = static_cast<int>(i),
                         .queries = static_cast<int>(queries),
                         .keys = static_cast<int>(plan.keys[i].length),
                         .first = 0};
      for (; tile.first < tile.*frames; tile.first += own_rows) tiles.push_back(tile);
    }
  }

  AttentionArguments<E> arguments_of(const AttentionCall<E>& call) const {
    const AttentionPlan& plan = call.plan;
    return AttentionArguments<E>{.tiles = tiles_.read(),
                                 .heads = static_cast<int>(plan.heads),
                                 .head_size = static_cast<int>(plan.head_size),
                                 .group = static_cast<int>(plan.group),
                                 .scale = static_cast<T>(plan.scale),
                                 .before = static_cast<int>(smaller(plan.visible.before, longest)),
                                 .after = static_cast<int>(smaller(plan.visible.after, longest)),
                                 .is_mixed = call.rounding != nullptr,
                                 .queries = call.queries,
                                 .keys = call.keys,
                                 .values = call.values,
                                 .window = plan.window,
                                 .dropout = plan.dropout,
                                 .relative = call.relative,
                                 .mask = call.mask,
                                 .bias = call.bias,
                                 .mask_strides = mask_strides_.read(),
                                 .bias_strides = bias_strides_.read()};
  }

  Memory<E, AttentionTile> tiles_;  // of queries, and then of keys
  Int query_tiles_ = 0, key_tiles_ = 0;
  Memory<E, ScoreStrides> mask_strides_, bias_strides_;
  Memory<E> y_;
  Memory<E, RowSoftmax<T>> softmax_;
};

}  // namespace RAGTAG_NAMESPACE::detail
