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

  /// They count the frames that were dropped too.
  List<Int> lengths() const {
    List<Int> each;
    for (Int i = 0; i < ranges_.size(); ++i) each.push_back(ranges_[i].length + (dropped_.empty() ? 0 : dropped_[i]));
    return each;
  }

  /// Starts an empty cache with a sequence for each of the chunk's.
  void expect(const char* op, const Axis& batch, Int width) {
    if (!frames_) *this = CachedFrames(Array<E>(Shape({batch, {{}, 0}, {{}, 2 * width}})));
    check_batch(op, batch);
    if (key_features().size != width)
      fail<ShapeError>(op, ": the cache has keys of size ", key_features().size, ", but the new ones have size ",
                       width);
  }

  void keep_last(Int count) {
    dropped_.resize(ranges_.size());
    for (Int i = 0; i < ranges_.size(); ++i) {
      const Int excess = larger(ranges_[i].length - count, 0);
      if (count > 0) ranges_[i].start += excess;  // an empty range must not move on into the next slot
      ranges_[i].length -= excess;
      dropped_[i] += excess;
    }
  }

  /// In place, unless a tape needs the frames as they were.
  void append(const Array<E>& pairs) {
    const CachedFrames more(pairs);
    if (gradient_edge(frames_) || gradient_edge(pairs)) return repack(&more);
    Int needed = 1;
    bool has_room = capacity_ > 0;
    for (Int i = 0; i < ranges_.size(); ++i) {
      const Int length = ranges_[i].length + more.ranges_[i].length;
      needed = larger(needed, length);
      has_room = has_room && ranges_[i].start % capacity_ + length <= capacity_;
    }
    if (!has_room || !frames_.storage.unique() || !separate_slots()) grow(2 * needed);
    List<Box> boxes;
    for (Int i = 0; i < ranges_.size(); ++i) {
      boxes.push_back(box(more.ranges_[i], ranges_[i].start + ranges_[i].length));
      ranges_[i].length += more.ranges_[i].length;
    }
    copy_boxes(Backend<E>{}, boxes, pairs.read(), frames_.write());
  }

  /// The queries are the first `width` columns of [batch, time, features].
  Array<E> attend_from(const char* op, const Array<E>& queries, Int width, const Array<E>& relative,
                       const AttendOptions& options, const RandomKey& key, const ScoreTerms<E>& terms = {}) const {
    check_batch(op, queries.shape[0]);
    check_key_width(op, options, {queries.shape[2].name, width}, key_features());
    // The backward pass writes each sequence's gradient at once, so no two may share their frames.
    if (RecordingScope::current() != nullptr && shares_frames()) {
      CachedFrames apart = *this;
      apart.repack();
      return apart.attend_from(op, queries, width, relative, options, key, terms);
    }
    AttentionInputs<E> inputs{.arrays = {queries, frames_},
                              .queries = {.array = 0},
                              .keys = {.array = 1},
                              .values = {.array = 1, .first_column = key_features().size},
                              .width = width,
                              .cached = ranges_,
                              .dropped = dropped_,
                              .terms = terms};
    return attend<E>(op, std::move(inputs), relative, options, key);
  }

  void take(const List<Int>& rows) {
    if (frames_) ranges_ = picked(ranges_, rows);
    if (!dropped_.empty()) dropped_ = picked(dropped_, rows);
  }

  void join(Int count, CachedFrames other, Int other_count) {
    ranges_.resize(count);
    other.ranges_.resize(other_count);
    dropped_.resize(count);
    other.dropped_.resize(other_count);
    dropped_.append(other.dropped_.begin(), other.dropped_.end());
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
  Axis key_features() const { return {"a key in the cache", frames_.shape[1].size / 2}; }

  void check_batch(const char* op, const Axis& batch) const {
    if (!frames_) fail(op, ": the cache is empty; fill it with the layer's `remember`, or from keys and values");
    check_same(op, batch, Axis{{}, ranges_.size()});
  }

  Box box(const KeyRange& from, Int to) const {
    const Int width = frames_.shape[1].size;
    Box rows{from.start * width, to * width};
    rows.add({.extent = from.length * width, .from_stride = 1, .to_stride = 1});
    return rows;
  }

  bool shares_frames() const {
    List<KeyRange> used;
    for (const KeyRange& range : ranges_) {
      if (range.length > 0) used.push_back(range);
    }
    sort_stably(used.data(), used.size(), [](const KeyRange& a, const KeyRange& b) { return a.start < b.start; });
    const auto overlap = [](const KeyRange& a, const KeyRange& b) { return a.start + a.length > b.start; };
    return std::adjacent_find(used.begin(), used.end(), overlap) != used.end();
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
  List<Int> dropped_;  // by `keep_last`, from each sequence; or empty
  Int capacity_ = 0;   // the rows in each sequence's slot, or 0 if there are no slots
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

  /// Forgets all but each sequence's last `count` frames, so that a stream with a sliding window needs no more memory
  /// as it goes on. A `window` of n needs n - 1 from before the next chunk.
  void keep_last(std::int64_t count) {
    check_not_negative("keep_last", "the count", count);
    frames_.keep_last(count);
  }

  /// How many keys each sequence has been given, which is the position of its next. An empty cache gives an empty list.
  std::vector<std::int64_t> lengths() const { return frames_.lengths(); }

  friend detail::CachedFrames<E>& store_of(KeyValueCache& cache) { return cache.frames_; }
  friend const detail::CachedFrames<E>& store_of(const KeyValueCache& cache) { return cache.frames_; }

 private:
  detail::CachedFrames<E> frames_;
};

namespace detail {

template <class D, class Along, class E, class Q, class... Terms>
using AttendCacheRule =
    DimRule<PlainTensor<Q>, DimIsNamed<D, Q>, typename Along::Check, CachedRule<D, typename Along::Time, E, Q>,
            typename Along::template Scores<Q, D>::template Check<E, Terms...>>;

}  // namespace detail

/// Attention from queries over Batch, `Time` and `D` to the keys and values of a cache. For a mask or a bias that
/// varies by query and by key, `rt::over<Time, Keys>` gives the cache's frames a tag.
template <class D = void, AnyTensor Q, class E, class... Along, AnyTensor... Terms>
typename detail::AttendCacheRule<D, detail::AttendsOver<Along...>, E, Q, Terms...>::Result attend(
    const Q& queries, const KeyValueCache<E>& cache, Over<Along...>, const AttendOptions& options = {},
    const Terms&... mask_and_bias) {
  using Dims = detail::AttendsOver<Along...>;
  using Ordered = Tensor<E, Batch, typename Dims::Time, D>;
  const Ordered& ordered = queries;
  const auto& array = detail::array_of(ordered);
  const auto terms = Dims::template Scores<Q, D>::template terms<E>(mask_and_bias...);
  return Ordered(store_of(cache).attend_from("attend", array, array.shape[2].size, {}, options, {}, terms));
}
template <class D = void, AnyTensor Q, class E, class... Along, AnyTensor... Terms>
typename detail::AttendCacheRule<D, detail::AttendsOver<Along...>, E, Q, Terms...>::Error attend(
    const Q&, const KeyValueCache<E>&, Over<Along...>, const AttendOptions& = {}, const Terms&...);

/// Likewise from one query for each sequence.
template <class E, class D>
Tensor<E, Batch, D> attend(const Tensor<E, Batch, D>& query, const KeyValueCache<E>& cache,
                           const AttendOptions& options = {}) {
  const auto& array = detail::array_of(query);
  const auto chunk = detail::reshape(array, array.shape.spliced(1, 1, {{{}, 1}}));
  return Tensor<E, Batch, D>(
      detail::reshape(store_of(cache).attend_from("attend", chunk, array.shape[1].size, {}, options, {}), array.shape));
}

/// With a dim for time, a call without `over<...>` is a compile error.
template <class D = void, AnyTensor Q, class E>
  requires(Q::rank != 2)
NeedsOver<Q> attend(const Q&, const KeyValueCache<E>&, const AttendOptions& = {});

}  // namespace RAGTAG_NAMESPACE
