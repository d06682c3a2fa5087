// `Dataset<B>`: sequences that are loaded a batch at a time. `B` is a tensor with Batch, or a state of such.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "ragtag/ops/indexing/take_sequences.hpp"

namespace RAGTAG_NAMESPACE {

/// What a data set knows of a sequence without loading it.
struct SequenceInfo {
  std::string name;     ///< for messages
  std::int64_t frames;  ///< its length, for `BatchOptions::frames` and `bucket`
};

namespace detail {

inline const SequenceInfo& info_of(const std::vector<SequenceInfo>& sequences, Int row) {
  if (row < 0 || row >= std::ssize(sequences))
    fail<ShapeError>("there is no sequence ", row, " in a data set of ", sequences.size());
  return sequences.data()[row];
}

template <class B>
Int batch_size(const B& batch) {
  Int size = -1;
  for_each_tensor(batch, [&]<class X>(const X& x) {
    if constexpr (X::Dims::template has<Batch>) {
      if (size < 0) size = array_of(x).shape[axis_of<Batch, DimsOf<X>>].size;
    }
  });
  if (size < 0) fail("a batch needs a tensor with the dim Batch");
  return size;
}

/// The product of a sequence's lengths.
inline Int frames_in(const Shape& shape, Int sequence) {
  Int frames = 1;
  for (const Axis& axis : shape.axes()) frames *= axis.ragged() ? axis.extent(sequence) : 1;
  return frames;
}

/// A sequence's frames are those of the first ragged tensor, or 1.
template <class B>
std::vector<SequenceInfo> sequences_of(const B& batch) {
  const Int count = batch_size(batch);
  check_batch_of_state("Dataset", batch, count);
  Shape first(List<Axis>{});
  for_each_tensor(batch, [&](const auto& x) {
    if (!first.ragged()) first = array_of(x).shape;
  });
  std::vector<SequenceInfo> sequences;
  for (Int i = 0; i < count; ++i) sequences.push_back({.name = text("sequence ", i), .frames = frames_in(first, i)});
  return sequences;
}

template <class B>
B joined_batches(std::span<const B> parts) {
  if (parts.size() == 1) return parts[0];
  const std::size_t half = parts.size() / 2;
  B first = joined_batches(parts.first(half));
  B second = joined_batches(parts.subspan(half));
  const Int first_count = batch_size(first);
  const Int second_count = batch_size(second);
  return joined_states(std::move(first), first_count, std::move(second), second_count);
}

}  // namespace detail

/// Joins one batch or more along Batch, as a collate function does. `B` is a tensor with Batch, or a state of such.
template <class B>
B concat_batches(const std::vector<B>& parts) {
  if (parts.empty()) detail::fail("concat_batches: there is no batch");
  return detail::joined_batches<B>(parts);
}

/// Sequences that are loaded a batch at a time, so that they need not fit in memory. `B` is the type of a batch: a
/// tensor with Batch, or a state of such. Copies are cheap, and the methods that transform it return a new data set.
/// The trainer loads on a background thread, so batches are made of host tensors.
template <class B>
class Dataset {
 public:
  /// Sequences, by their positions in the data set.
  using Rows = std::vector<std::int64_t>;
  /// Loads the given rows as one batch. It must take an empty list too, and draw all its randomness from the generator.
  using Loader = std::function<B(const Rows&, Rng&)>;

  /// A data set of your own: a name and a length for each sequence, and the function that loads them.
  Dataset(std::vector<SequenceInfo> sequences, Loader loader)
      : sequences_(std::make_shared<const std::vector<SequenceInfo>>(std::move(sequences))),
        loader_(std::make_shared<const Loader>(std::move(loader))) {}

  /// The sequences of a batch that is in memory.
  explicit Dataset(const B& all)
      : Dataset(detail::sequences_of(all), [all](const Rows& rows, Rng&) { return take(all, rows); }) {}

  /// The number of sequences.
  std::int64_t size() const { return std::ssize(*sequences_); }
  /// The name and length of each sequence.
  const std::vector<SequenceInfo>& sequences() const { return *sequences_; }

  /// One batch with these rows, in this order. `rng` serves augmentation. Throws `ShapeError` for a row out of range.
  B load(const Rows& rows, Rng& rng) const {
    for (const std::int64_t row : rows) info(row);
    return (*loader_)(rows, rng);
  }
  /// The same, with the same random draws at every call.
  B load(const Rows& rows) const {
    Rng rng{Seed{}};
    return load(rows, rng);
  }

  /// A data set of these rows, in this order.
  Dataset subset(const Rows& kept) const {
    std::vector<SequenceInfo> sequences;
    for (const std::int64_t row : kept) sequences.push_back(info(row));
    auto loader = [*this, kept](Rows rows, Rng& rng) {
      for (std::int64_t& row : rows) row = kept[static_cast<std::size_t>(row)];
      return load(rows, rng);
    };
    return {std::move(sequences), std::move(loader)};
  }

  /// A data set whose batches are `f(batch)` or `f(batch, rng)`, which may have another type. `f` runs whenever a
  /// batch is loaded, so it suits features and augmentation.
  template <class F>
  auto map(F f) const {
    auto loader = [*this, f = std::move(f)](const Rows& rows, Rng& rng) {
      if constexpr (std::is_invocable_v<const F&, B, Rng&>) return f(load(rows, rng), rng);
      else return f(load(rows, rng));
    };
    return Dataset<std::invoke_result_t<decltype(loader), Rows, Rng&>>(sequences(), std::move(loader));
  }

  /// The same batches, but `sequences()` gives `f(frames)` as each length. Use it after a `map` that changes lengths.
  template <class F>
  Dataset with_frames(const F& f) const {
    std::vector<SequenceInfo> changed = sequences();
    for (SequenceInfo& sequence : changed) sequence.frames = f(sequence.frames);
    return {std::move(changed), *loader_};
  }

  /// Keeps sequences in memory as they are first loaded, until they fill `bytes`. Random draws before
  /// this are the same in every epoch.
  Dataset cached(std::int64_t bytes) const {
    auto loader = [*this, bytes, cache = std::make_shared<Cache>()](const Rows& rows, Rng&) {
      if (rows.empty()) return load(rows);
      const std::scoped_lock lock(cache->mutex);
      std::vector<B> parts;
      for (const std::int64_t row : rows) parts.push_back(load_through(*cache, row, bytes));
      return concat_batches(parts);
    };
    return {sequences(), std::move(loader)};
  }

  /// A data set of the sequences' chunks: at most `length` frames of `Time`, one every `step` frames. Tensors without
  /// `Time` are repeated.
  template <RaggedDim Time>
  Dataset chunked(std::int64_t length, std::int64_t step) const {
    check_positive("chunked", "the length", length);
    check_positive("chunked", "the step", step);
    std::vector<SequenceInfo> chunks;
    detail::List<Chunk> places;
    for (std::int64_t row = 0; row < size(); ++row) {
      const auto& [name, frames] = info(row);
      for (std::int64_t start = 0; start < frames && (start == 0 || start - step + length < frames); start += step) {
        chunks.push_back(
            {.name = detail::text(name, " from frame ", start), .frames = std::min(length, frames - start)});
        places.push_back({.row = row, .start = start});
      }
    }
    auto loader = [*this, places, length](const Rows& rows, Rng& rng) {
      Rows whole;
      Rows starts;
      for (const std::int64_t row : rows) {
        whole.push_back(places[row].row);
        starts.push_back(places[row].start);
      }
      B pieces = load(whole, rng);
      for_each_tensor(pieces, [&]<class X>(X& x) {
        if constexpr (X::Dims::template has<Time>)
          x = X(cut(detail::array_of(x), detail::axis_of<Time, DimsOf<X>>, whole, starts, length));
      });
      return pieces;
    };
    return {std::move(chunks), std::move(loader)};
  }

 private:
  struct Cache {
    std::mutex mutex;
    std::map<std::int64_t, B> kept;
    std::int64_t bytes = 0;
  };

  /// Where a chunk lies in this data set.
  struct Chunk {
    std::int64_t row;
    std::int64_t start;
  };

  const SequenceInfo& info(std::int64_t row) const { return detail::info_of(sequences(), row); }

  B load_through(Cache& cache, std::int64_t row, std::int64_t budget) const {
    if (const auto found = cache.kept.find(row); found != cache.kept.end()) return found->second;
    Rng rng{Seed(static_cast<std::uint64_t>(row))};
    B sequence = load({row}, rng);
    if (cache.bytes < budget) {
      cache.kept.emplace(row, sequence);
      for_each_tensor(sequence, [&](const auto& x) { cache.bytes += std::ssize(std::as_bytes(x.values())); });
    }
    return sequence;
  }

  template <class E>
  detail::Array<E> cut(const detail::Array<E>& x, int axis, const Rows& rows, const Rows& starts,
                       std::int64_t length) const {
    detail::List<detail::Int> lengths;
    for (const std::int64_t row : rows) {
      const auto& [name, frames] = info(row);
      const detail::Int own = x.shape[axis].extent(lengths.size());
      if (own != frames)
        detail::fail<ShapeError>("chunked: ", name, " has ", frames, " frames, but ", own, " along ",
                                 x.shape[axis].name);
      lengths.push_back(std::min(length, frames - starts.data()[lengths.size()]));
    }
    return detail::sparse_map_along(
        x, axis, {x.shape[axis].name, 0, detail::share(std::move(lengths))},
        [&](const detail::OutputEntry& entry) { entry.take(starts.data()[entry.sequence] + entry.position); });
  }

  std::shared_ptr<const std::vector<SequenceInfo>> sequences_;
  std::shared_ptr<const Loader> loader_;
};

}  // namespace RAGTAG_NAMESPACE
