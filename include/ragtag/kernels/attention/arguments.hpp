// What the kernels of scaled dot-product attention are told. Sequences are packed, and heads lie side by side in each
// frame.
#pragma once

#include "ragtag/kernels/dense/softmax_normalizer.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Some columns of a matrix with a row for each frame.
template <class Pointer>
struct Columns {
  Pointer data{};
  Int stride = 0;

  RAGTAG_FORMULA Pointer row(Int frame) const { return data + frame * stride; }
  RAGTAG_FORMULA Columns from(Int frame, Int column) const { return {row(frame) + column, stride}; }
};

/// The angles by which rotary positions turn some frames.
template <class E>
struct Angles {
  Int frames = 0, pairs = 0;
  In<E, Int> rows{};  // for each frame, its row of the table
  In<E> table{};      // a row has the cosines of all pairs, and then their sines

  explicit operator bool() const { return pairs > 0; }
  Angles part(Int first, Int count) const {
    return {.frames = count, .pairs = pairs, .rows = rows + first, .table = table};
  }
};

/// A row of scores: one head of one query.
struct ScoreRow {
  Int position;  // of the query among the keys
  Int number;    // frame * heads + head
};

/// Learned scores for each clipped distance: [frame, head, 2 max_distance + 1].
struct RelativeWindow {
  Int max_distance = 0;

  RAGTAG_FORMULA Int width() const { return 2 * max_distance + 1; }
  RAGTAG_FORMULA Int index(const ScoreRow& row, Int key) const {
    return row.number * width() + smaller(larger(key - row.position, -max_distance), max_distance) + max_distance;
  }
};

/// The frames that hold one sequence's keys.
struct KeyRange {
  Int start = 0, length = 0;
};

/// Each weight has its own place in the noise, so that every backend drops the same ones.
struct AttentionDropout {
  double rate = 0;
  std::uint64_t key = 0;
  Int heads = 1, frames = 0;

  RAGTAG_FORMULA Int index(Int frame, Int head, Int position) const {
    return (position * heads + head) * frames + frame;
  }
  template <class V> RAGTAG_FORMULA V factor(V bits) const {
    return math::keep_if(bits >= math::all<V>(rate * 0x1p24), math::all<V>(rate < 1 ? 1 / (1 - rate) : 0));
  }
};

/// The keys that a query sees, by their distance from its own position. The last query stands at the last key.
struct VisibleKeys {
  static constexpr Int all = Int{1} << 56;

  Int before = all, after = all;

  /// Of `keys` keys, those that the queries from `first` to `last` (inclusive) see between them.
  RAGTAG_FORMULA KeyRange of(Int first, Int last, Int keys) const {
    const Int start = smaller(larger(first - before, 0), keys);
    return {.start = start, .length = larger(smaller(last + after + 1, keys) - start, 0)};
  }
};

/// Where one sequence's mask or bias lies. The stride is 0 along an axis that it lacks.
struct ScoreStrides {
  Int start = 0, head = 0, query = 0, key = 0;

  RAGTAG_FORMULA Int at(Int which_head, Int which_query, Int which_key) const {
    return start + which_head * head + which_query * query + which_key * key;
  }
};

struct AttentionPlan {
  Int heads = 1, head_size = 0;
  Int group = 1;  // so many neighbouring heads share one head of keys and values
  double scale = 1;
  VisibleKeys visible{};
  RelativeWindow window{};
  List<Int> query_starts{};
  List<KeyRange> keys{};
  List<ScoreStrides> mask_strides{}, bias_strides{};  // for each sequence, if there is a mask or a bias
  AttentionDropout dropout{};
  bool has_int8_scores = false;  // on the CPU, without a backward pass
};

/// scores = scale (q k' + relative) + bias, and minus infinity where the mask is 0. The last three may be null.
template <class E>
struct AttentionCall {
  const AttentionPlan& plan;
  Columns<In<E>> queries, keys, values;
  In<E> relative{}, mask{}, bias{};
  Angles<E> query_angles{}, key_angles{};  // with rotary positions
  Rounding<E> rounding = nullptr;          // if set on the CPU, the values are rounded already, and so are the queries
                                           // and keys unless they are to be rotated or to go to eight bits
};

/// They start as zeros. The last two may be null. A bias that gets a gradient has a value for every score.
template <class E>
struct AttentionGradients {
  Columns<Out<E>> queries, keys, values;
  Out<E> relative{}, bias{};
};

/// The CPU's kernel is `FusedAttention`. This one comes with device.hpp.
template <class E>
class DeviceAttention;

}  // namespace RAGTAG_NAMESPACE::detail
