// Attention on the CPU: shares the heads of all sequences among the threads.
#pragma once

#include <numeric>

#include "ragtag/kernels/cpu/attention/head.hpp"

namespace RAGTAG_NAMESPACE::detail {
inline namespace RAGTAG_CPU {

template <class T>
class FusedAttention {
 public:
  /// Runs the forward pass into `out`, which is the memory of `y`.
  FusedAttention(const AttentionCall<T>& call, const Memory<T>& y, T* out, bool recorded)
      : statistics_(call.plan.query_starts.back() * call.plan.heads) {
    const AttentionKernels<T>& kernels = attention_kernels<T>();
    const AttentionPlan& plan = call.plan;
    SoftmaxStatistics<T>* const statistics = statistics_.write();
    const Columns<T*> results{out, plan.heads * plan.head_size};
    const Int sequences = plan.keys.size();
    const Int threads = threads_for_products(plan, 2);
    // Heads are cut into parts, and a single query's heads joined into groups, to give each thread the same work.
    const Int parts = ceil_div(threads, std::gcd(threads, sequences * plan.heads));
    const Int groups = smaller(plan.heads, ceil_div(threads, larger(sequences, 1)));
    const bool is_plain =
        !call.relative && !call.mask && !call.bias && !call.query_angles && plan.dropout.rate == 0 && !call.rounding;
    const ByteKernels<T>* const bytes = plan.has_int8_scores ? &byte_kernels<T>() : nullptr;
    run_tasks(sequences * plan.heads * parts, threads, [&](Int task) {
      const Int sequence = task / parts / plan.heads;
      const Int head = task / parts % plan.heads;
      const Int part = task % parts;
      const Int queries = plan.query_starts[sequence + 1] - plan.query_starts[sequence];
      if (queries != 1 || !is_plain) {
        if (part * kernels.products->tiles.panel < queries)
          HeadAttention<T>(kernels, call, sequence, head).forward(part, parts, results, statistics, bytes);
      } else if (part == 0 && head < groups) {
        const Heads heads{.first = plan.heads * head / groups, .last = plan.heads * (head + 1) / groups};
        run_one_query(kernels, call, sequence, heads, results, statistics);
      }
    });
    if (recorded) y_ = FrameMatrix<T>(y.storage, plan.query_starts.back(), results.stride, call.rounding);
  }

  void backward(const AttentionCall<T>& call, const Memory<T>& gradient, const AttentionGradients<T>& gradients) const {
    const AttentionPlan& plan = call.plan;
    const FrameMatrix<T> frames(gradient.storage, plan.query_starts.back(), plan.heads * plan.head_size, call.rounding);
    const Factor<T> y = y_.factor();
    const Factor<T> dy = frames.factor();
    const Int key_heads = plan.heads / plan.group;
    // The heads of a group add to the same keys' gradient, so they are one task.
    run_tasks(plan.keys.size() * key_heads, threads_for_products(plan, 5), [&](Int task) {
      const Int first_head = task % key_heads * plan.group;
      for (Int head = first_head; head < first_head + plan.group; ++head) {
        HeadAttention<T>(attention_kernels<T>(), call, task / key_heads, head)
            .backward({y.data, y.stride}, {dy.data, dy.stride}, statistics_.read(), gradients);
      }
      if (call.query_angles) rotate_group_back(call, task / key_heads, task % key_heads, gradients);
    });
  }

 private:
  struct Heads {
    Int first, last;
  };

  static void rotate_group_back(const AttentionCall<T>& call, Int sequence, Int key_head,
                                const AttentionGradients<T>& gradients) {
    const AttentionPlan& plan = call.plan;
    const Int first_query = plan.query_starts[sequence];
    const KeyRange keys = plan.keys[sequence];
    rotate_back(call.query_angles.part(first_query, plan.query_starts[sequence + 1] - first_query), plan.group,
                gradients.queries.from(first_query, key_head * plan.group * plan.head_size));
    rotate_back(call.key_angles.part(keys.start, keys.length), 1,
                gradients.keys.from(keys.start, key_head * plan.head_size));
  }

  static void run_one_query(const AttentionKernels<T>& kernels, const AttentionCall<T>& call, Int sequence, Heads heads,
                            Columns<T*> y, SoftmaxStatistics<T>* statistics) {
    const AttentionPlan& plan = call.plan;
    const Int frame = plan.query_starts[sequence];
    const Int column = heads.first * plan.head_size;
    const KeyRange all_keys = plan.keys[sequence];
    const KeyRange keys = plan.visible.of(all_keys.length - 1, all_keys.length - 1, all_keys.length);
    const auto by_key = [&](Columns<const T*> all) {
      return MatrixView<const T>{.data = all.data, .row_stride = all.stride}.from(all_keys.start + keys.start);
    };
    const Int padded_keys = round_up(keys.length, kernels.products->tiles.width);
    Memory<T> weights((heads.last - heads.first) * padded_keys);
    kernels.attend_one_query({.heads = heads.last - heads.first,
                              .head_size = plan.head_size,
                              .first_head = heads.first,
                              .group = plan.group,
                              .key_count = keys.length,
                              .scale = static_cast<T>(plan.scale),
                              .query = call.queries.data + frame * call.queries.stride + column,
                              .keys = by_key(call.keys),
                              .values = by_key(call.values),
                              .weights = {.data = weights.write(), .row_stride = padded_keys},
                              .statistics = statistics + frame * plan.heads + heads.first,
                              .output = y.data + frame * y.stride + column});
  }

  static Int threads_for_products(const AttentionPlan& plan, Int products) {
    Int pairs = 0;
    Int work = 0;
    for (Int i = 0; i < plan.keys.size(); ++i) {
      const Int queries = plan.query_starts[i + 1] - plan.query_starts[i];
      const Int keys = plan.keys[i].length;
      const Int seen =
          plan.visible.of(keys - 1 - queries / 2, keys - 1 - queries / 2, keys).length;  // by the middle query
      pairs += queries * seen;
      work += (queries + 4) * smaller(keys, 2 * seen);
    }
    const Int each = products * plan.heads * plan.head_size;
    count_multiply_adds(pairs * each);
    return threads_for(work * each / multiply_adds_per_element);
  }

  FrameMatrix<T> y_;
  Memory<T, SoftmaxStatistics<T>> statistics_;
};

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
