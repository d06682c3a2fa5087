// Keys and values that attention reads again and again: a decoder's past, or an encoder's result.
#pragma once

#include "ragtag/ops/attention/attend.hpp"
#include "ragtag/ops/indexing/take_sequences.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Rows of keys and values side by side, and a range of them for each sequence. Taking sequences only picks ranges.
template <class E>
class CachedFrames {
 public:
  CachedFrames() = default;
  /// From [batch, time, keys and values].
  explicit CachedFrames(const Array<E>& pairs)
      : frames_(reshape(pairs, Shape({{{}, pairs.shape.rows(2)}, pairs.shape[2]}))), ranges_(key_ranges(pairs.shape)) {}

  List<Int> lengths() const {
    List<Int> each;
    for (const KeyRange& range : ranges_) each.push_back(range.length);
    return each;
  }

  /// Starts an empty cache with a sequence for each of the chunk's.
  void expect(const char* op, const Axis& batch, Int width) {
    if (!frames_) *this = CachedFrames(Array<E>(Shape({batch, {{}, 0}, {{}, 2 * width}})));
    check(op, batch, width);
  }

  /// In place, unless a tape needs the frames as they were.
  void append(const Array<E>& pairs) {
    const CachedFrames more(pairs);
    if (gradient_edge(frames_) || gradient_edge(pairs)) return repack(&more);
    Int needed = 1;
    for (Int i = 0; i < ranges_.size(); ++i) needed = larger(needed, ranges_[i].length + more.ranges_[i].length);
    if (needed > capacity_ || !frames_.storage.unique() || !separate_slots()) grow(2 * needed);
    List<Box> boxes;
    for (Int i = 0; i < ranges_.size(); ++i) {
      boxes.push_back(box(more.ranges_[i], ranges_[i].start + ranges_[i].length));
      ranges_[i].length += more.ranges_[i].length;
    }
    copy_boxes(Backend<E>{}, boxes, pairs.read(), frames_.write());
  }

  /// The queries are the first `width` columns of [batch, time, features].
  Array<E> attend_from(const char* op, const Array<E>& queries, Int width, const Array<E>& relative,
                       const AttendOptions& options, const RandomKey& key) const {
    check(op, queries.shape[0], width);
    // The backward pass writes each sequence's gradient at once, so no two may share their frames.
    if (RecordingScope::current() != nullptr && shares_frames()) {
      CachedFrames apart = *this;
      apart.repack();
      return apart.attend_from(op, queries, width, relative, options, key);
    }
    AttentionInputs<E> inputs{.arrays = {queries, frames_},
                              .queries = {.array = 0},
                              .keys = {.array = 1},
                              .values = {.array = 1, .first_column = width},
                              .width = width,
                              .cached = ranges_};
    return attend<E>(op, std::move(inputs), relative, options, key);
  }

  void take(const List<Int>& rows) {
    if (frames_) ranges_ = picked(ranges_, rows);
  }

  void join(Int count, CachedFrames other, Int other_count) {
    ranges_.resize(count);
    other.ranges_.resize(other_count);
    if (!frames_) {
      frames_ = other.frames_;
      capacity_ = 0;
    } else if (other.frames_ && frames_.storage.read() != other.frames_.storage.read()) {
      repack();
      other.repack();
      for (KeyRange& range : other.ranges_) range.start += frames_.shape[0].size;
      frames_ = concat_arrays(List<Array<E>>{frames_, other.frames_}, 0);
    }
    ranges_.append(other.ranges_.begin(), other.ranges_.end());
  }

 private:
  void check(const char* op, const Axis& batch, Int width) const {
    if (!frames_) fail(op, ": the cache is empty; fill it with the layer's `remember`, or from keys and values");
    check_same(op, batch, Axis{{}, ranges_.size()});
    check_same(op, Axis{"the cache's features", 2 * width}, frames_.shape[1]);
  }

  Box box(const KeyRange& from, Int to) const {
    const Int width = frames_.shape[1].size;
    Box rows{from.start * width, to * width};
    rows.add({.extent = from.length * width, .from_stride = 1, .to_stride = 1});
    return rows;
  }

  bool shares_frames() const {
    List<Int> starts;
    for (const KeyRange& range : ranges_) {
      if (range.length > 0) starts.push_back(range.start);
    }
    sort_stably(starts.data(), starts.size(), [](Int a, Int b) { return a < b; });
    return std::adjacent_find(starts.begin(), starts.end()) != starts.end();
  }

  /// Sequences with one parent move into the slots of those that were dropped, if there are enough.
  bool separate_slots() {
    List<Int> users(frames_.shape[0].size / capacity_);
    if (users.size() < ranges_.size()) return false;
    for (const KeyRange& range : ranges_) ++users[range.start / capacity_];
    List<Box> boxes;
    Int vacant = 0;
    for (KeyRange& range : ranges_) {
      if (users[range.start / capacity_] == 1) continue;
      --users[range.start / capacity_];
      while (users[vacant] > 0) ++vacant;
      users[vacant] = 1;
      boxes.push_back(box(range, vacant * capacity_));
      range.start = vacant * capacity_;
    }
    if (!boxes.empty()) copy_boxes(Backend<E>{}, boxes, frames_.read(), frames_.write());
    return true;
  }

  void grow(Int capacity) {
    Array<E> grown(frames_.shape.with(0, {{}, ranges_.size() * capacity}));
    List<Box> boxes;
    for (Int i = 0; i < ranges_.size(); ++i) {
      boxes.push_back(box(ranges_[i], i * capacity));
      ranges_[i].start = i * capacity;
    }
    copy_boxes(Backend<E>{}, boxes, frames_.read(), grown.write());
    frames_ = std::move(grown);
    capacity_ = capacity;
  }

  /// Lays the sequences end to end, each followed by its part of `more`. Recorded.
  void repack(const CachedFrames* more = nullptr) {
    List<Int> rows;
    const auto add = [&](const KeyRange& range, Int offset) {
      for (Int i = 0; i < range.length; ++i) rows.push_back(offset + range.start + i);
    };
    for (Int i = 0; i < ranges_.size(); ++i) {
      const Int start = rows.size();
      add(ranges_[i], 0);
      if (more != nullptr) add(more->ranges_[i], frames_.shape[0].size);
      ranges_[i] = {start, rows.size() - start};
    }
    frames_ = take_along(more != nullptr ? concat_arrays(List<Array<E>>{frames_, more->frames_}, 0) : frames_, 0, rows);
    capacity_ = 0;
  }

  Array<E> frames_;
  List<KeyRange> ranges_;
  Int capacity_ = 0;  // the rows in each sequence's slot, or 0 if there are no slots
};

/// A tensor over Batch, `Time` and `D`, in any order.
template <class D, class Time, class E, class X>
using CachedRule = FeatureRule<D, D, E, X, RunsOver<Time, DimsOf<X>, D>, SameDims<Types<Batch, Time, D>, DimsOf<X>>>;

}  // namespace detail

/// Keys and values for `rt::attend` to read at every step: a decoder's past, or an encoder's result. It is a part of a
/// state, and `rt::take` reorders it without copying a frame.
template <class E = float>
class KeyValueCache {
 public:
  /// An empty cache, for `append` to fill.
  KeyValueCache() = default;

  /// From keys and values over Batch, time and features.
  template <class Keys, class D>
  KeyValueCache(const Tensor<E, Batch, Keys, D>& keys, const Tensor<E, Batch, Keys, D>& values) {
    detail::check_same("KeyValueCache", detail::array_of(keys).shape, detail::array_of(values).shape);
    frames_ = detail::CachedFrames<E>(detail::concat_arrays<E>({detail::array_of(keys), detail::array_of(values)}, 2));
  }

  /// Adds each sequence's new frames, also to an empty cache.
  template <class Keys, class D>
  void append(const Tensor<E, Batch, Keys, D>& keys, const Tensor<E, Batch, Keys, D>& values) {
    const detail::Shape& shape = detail::array_of(keys).shape;
    detail::check_same("KeyValueCache", shape, detail::array_of(values).shape);
    frames_.expect("KeyValueCache", shape[0], shape[2].size);
    frames_.append(detail::concat_arrays<E>({detail::array_of(keys), detail::array_of(values)}, 2));
  }

  /// How many keys each sequence has.
  std::vector<std::int64_t> lengths() const { return frames_.lengths(); }

  friend detail::CachedFrames<E>& store_of(KeyValueCache& cache) { return cache.frames_; }
  friend const detail::CachedFrames<E>& store_of(const KeyValueCache& cache) { return cache.frames_; }

 private:
  detail::CachedFrames<E> frames_;
};

/// Attention from queries over Batch, `Time` and `D` to the keys and values of a cache.
template <class D, class Time, AnyTensor Q, class E>
typename detail::CachedRule<D, Time, E, Q>::Result attend(const Q& queries, const KeyValueCache<E>& cache, Over<Time>,
                                                          const AttendOptions& options = {}) {
  const Tensor<E, Batch, Time, D>& ordered = queries;
  const auto& array = detail::array_of(ordered);
  return Tensor<E, Batch, Time, D>(store_of(cache).attend_from("attend", array, array.shape[2].size, {}, options, {}));
}
template <class D, class Time, AnyTensor Q, class E>
typename detail::CachedRule<D, Time, E, Q>::Error attend(const Q&, const KeyValueCache<E>&, Over<Time>,
                                                         const AttendOptions& = {});

/// Likewise from one query for each sequence.
template <class E, class D>
Tensor<E, Batch, D> attend(const Tensor<E, Batch, D>& query, const KeyValueCache<E>& cache,
                           const AttendOptions& options = {}) {
  const auto& array = detail::array_of(query);
  const auto chunk = detail::reshape(array, array.shape.spliced(1, 1, {{{}, 1}}));
  return Tensor<E, Batch, D>(
      detail::reshape(store_of(cache).attend_from("attend", chunk, array.shape[1].size, {}, options, {}), array.shape));
}

}  // namespace RAGTAG_NAMESPACE
