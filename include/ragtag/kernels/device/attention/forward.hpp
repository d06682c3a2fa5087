// Attention's forward pass on a device, as in FlashAttention-2 (Dao, 2023). A block keeps a tile of queries, and the
// keys and values pass by. No score leaves the registers, thanks to the online softmax (Milakov and Gimelshein, 2018):
//
//   m' = max(m, scores)    p = exp(scores - m')    l' = l exp(m - m') + sum(p)    y' = y exp(m - m') + p v
#pragma once

#include "ragtag/kernels/device/attention/scores.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
struct AttendForward {
  using T = Scalar<E>;
  struct Shared {
    SharedTile<T, own_rows> queries;
    SharedTile<T, passing_rows> keys, values;
  };

  AttentionArguments<E> call;
  Columns<Out<E>> y;
  Out<E, RowSoftmax<T>> softmax;  // [frame, head]; null unless a backward pass follows

  /// Of a thread's two rows. The sums are of its own columns alone.
  struct Running {
    T max[2]{math::all<T>(-math::infinity), math::all<T>(-math::infinity)};
    T sum[2]{};
    FeatureFragment<T> y;
  };

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    auto& shared = block.template shared<Shared>();
    const TileScores<E, false> place(call, block);
    const int head = place.own_head;
    const KeyRange seen = place.passing();
    const auto end = static_cast<int>(seen.start + seen.length);
    Running running;
    for (auto first = static_cast<int>(seen.start); first < end; first += passing_rows) {
      ScoreFragment<T> scores;
      for (int chunk = 0; chunk < call.chunks(); ++chunk) {
        const int width = call.width_of(chunk);
        const Int key_frame = place.tile.first_key + first;
        const Int key_column = call.column_of(head / call.group, chunk);
        block.barrier();
        if (call.chunks() > 1 || first == seen.start)
          shared.queries.load(block, call.queries.from(place.first_own_frame(), call.column_of(head, chunk)),
                              place.own_count(), width);
        shared.keys.load(block, call.keys.from(key_frame, key_column), end - first, width);
        if (chunk == place.chunk)
          shared.values.load(block, call.values.from(key_frame, key_column), end - first, width);
        block.barrier();
        if (place.warp_has_rows()) add_scores(block, scores, shared.queries, shared.keys, width, call.is_mixed);
      }
      if (!place.warp_has_rows()) continue;
      place.finish_scores(scores, head, first);
      update_softmax(block, scores, running);
      if (call.dropout.rate > 0) scores.multiply(place.dropout_factors(head, first));
      add_weighted(block, running.y, scores, shared.values, call.width_of(place.chunk), call.is_mixed);
    }
    if (place.warp_has_rows()) finish(block, place, running);
  }

  /// Overwrites the scores with p.
  template <class Block>
  RAGTAG_FORMULA static void update_softmax(const Block& block, ScoreFragment<T>& scores, Running& running) {
    T max[2]{running.max[0], running.max[1]};
    scores.each([&](int group, int row, int i) { max[row] = math::at_least(max[row], scores.values[group][row][i]); });
    T rescale[2];
    RAGTAG_UNROLL
    for (int row = 0; row < 2; ++row) {
      max[row] = across_quad(block, max[row], Maximum{});
      rescale[row] = math::exp(MinusMax{}(running.max[row], max[row]));
      running.max[row] = max[row];
      running.sum[row] *= rescale[row];
    }
    scores.each([&](int group, int row, int i) {
      T& score = scores.values[group][row][i];
      score = math::exp(MinusMax{}(score, max[row]));
      running.sum[row] += score;
    });
    running.y.each([&](int group, int row, int i) { running.y.values[group][row][i] *= rescale[row]; });
  }

  template <class Block>
  RAGTAG_FORMULA void finish(const Block& block, const TileScores<E, false>& place, Running& running) const {
    T inverse_sum[2];
    RAGTAG_UNROLL
    for (int row = 0; row < 2; ++row) {
      inverse_sum[row] = 1 / AtLeastOne{}(across_quad(block, running.sum[row], Add{}));
      if (softmax && place.has_row(row) && place.chunk == 0 && block.thread() % 4 == 0)
        softmax[place.frame_of(row) * call.heads + place.own_head] = RowSoftmax<T>{running.max[row], inverse_sum[row]};
    }
    running.y.each([&](int group, int row, int i) { running.y.values[group][row][i] *= inverse_sum[row]; });
    place.store(running.y, y);
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
