// The positions of frames, and their sines and cosines at some frequencies.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ragtag/kernels/attention/rotary.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {

/// The position of a chunk's first frame: one number for all sequences, or one for each, as `cache.lengths()` gives. An
/// empty list stands for 0.
class FirstPositions {
 public:
  /// The same for all sequences.
  FirstPositions(std::int64_t all = 0) : all_(all) {}
  /// One for each sequence.
  FirstPositions(const std::vector<std::int64_t>& each) { each_.append(each.data(), each.data() + each.size()); }

  /// One for each index combination of the axes before the last two.
  friend detail::List<detail::Int> by_line(const FirstPositions& first, const char* op, const detail::Shape& shape) {
    const int time = shape.rank() - 2;
    if (first.each_.empty()) return detail::List<detail::Int>(shape.rows(time), first.all_);
    const detail::Int sequences = time > 0 ? shape[0].size : 1;
    if (first.each_.size() != sequences)
      detail::fail<ShapeError>(op, ": there are ", first.each_.size(), " offsets for ", sequences, " sequences");
    detail::List<detail::Int> lines;
    for (detail::Int i = 0; i < sequences; ++i) lines.resize(lines.size() + shape.product(1, time, i), first.each_[i]);
    return lines;
  }

 private:
  std::int64_t all_ = 0;
  detail::List<detail::Int> each_;
};

/// The angle by which each pair of features turns from one position to the next.
class Frequencies {
 public:
  /// Pair i of n turns by base^(-i / n).
  Frequencies(double base = 10000) : base_(base) {}
  /// One for each pair, for models that rescale them to reach a longer context.
  Frequencies(const std::vector<double>& each) : each_(each) {}

  friend detail::List<double> by_pair(const Frequencies& frequencies, const char* op, detail::Int features) {
    detail::List<double> all;
    if (const auto& each = frequencies.each_) {
      if (2 * std::ssize(*each) != features)
        detail::fail<ShapeError>(op, ": there are ", each->size(), " frequencies for ", features / 2, " pairs");
      all.append(each->data(), each->data() + each->size());
      return all;
    }
    check_positive(op, "the base", frequencies.base_);
    for (detail::Int column = 0; column < features; column += 2)
      all.push_back(std::pow(frequencies.base_, -static_cast<double>(column) / static_cast<double>(features)));
    return all;
  }

 private:
  double base_ = 0;
  std::optional<std::vector<double>> each_;
};

namespace detail {

/// Frames whose positions follow one another.
struct PositionRun {
  Int first_frame, frames, first_position;
};

/// Those of [..., time, features]. Each line starts at its offset, or at 0 if there are none.
inline List<PositionRun> runs_of(const Shape& shape, const List<Int>& offsets) {
  const List<Int> starts = shape.row_starts(shape.rank() - 2, shape.rank() - 1);
  List<PositionRun> runs;
  for (Int line = 0; line + 1 < starts.size(); ++line)
    runs.push_back({starts[line], starts[line + 1] - starts[line], offsets.empty() ? 0 : offsets[line]});
  return runs;
}

enum class PairOrder : std::uint8_t { cosines_then_sines, sine_and_cosine_in_turn };

/// Appends a row for each of `count` positions. A row follows from the one before by the addition theorems, which is
/// far cheaper than sin and cos. It starts afresh so often that rounding errors cannot build up.
template <class T>
void append_sinusoids(List<T>& table, Int first, Int count, const List<double>& frequencies, Int width,
                      PairOrder order) {
  constexpr Int afresh_every = 64;
  const Int start = table.size();
  table.resize(start + count * width);
  for (Int pair = 0; pair < frequencies.size(); ++pair) {
    const bool is_in_turn = order == PairOrder::sine_and_cosine_in_turn;
    const Int sine_column = is_in_turn ? 2 * pair : frequencies.size() + pair;
    const Int cosine_column = is_in_turn ? 2 * pair + 1 : pair;
    const double step_sine = count > 1 ? std::sin(frequencies[pair]) : 0;
    const double step_cosine = count > 1 ? std::cos(frequencies[pair]) : 1;
    double sine = 0;
    double cosine = 1;
    for (Int row = 0; row < count; ++row) {
      if (row % afresh_every == 0) {
        sine = std::sin(static_cast<double>(first + row) * frequencies[pair]);
        cosine = std::cos(static_cast<double>(first + row) * frequencies[pair]);
      }
      table[start + row * width + sine_column] = static_cast<T>(sine);
      if (cosine_column < width) table[start + row * width + cosine_column] = static_cast<T>(cosine);
      const double next_sine = sine * step_cosine + cosine * step_sine;
      cosine = cosine * step_cosine - sine * step_sine;
      sine = next_sine;
    }
  }
}

/// A table with a row for each position that occurs, and each frame's row. A frame outside all runs gets any row.
template <class E>
class PositionTable {
 public:
  PositionTable() = default;
  PositionTable(Int frames, const List<PositionRun>& runs, const List<double>& frequencies, Int width,
                PairOrder order = PairOrder::cosines_then_sines)
      : frames_(frames), width_(width) {
    struct Rows {
      Int first = 0, count = 0;
    };
    std::map<Int, Rows> by_first_position;  // runs that start alike share their rows
    for (const PositionRun& run : runs) {
      Int& count = by_first_position[run.first_position].count;
      count = larger(count, larger(run.frames, 1));
    }
    List<Scalar<E>> table;
    Int row_count = 0;
    for (auto& [position, rows] : by_first_position) {
      rows.first = std::exchange(row_count, row_count + rows.count);
      append_sinusoids(table, position, rows.count, frequencies, width, order);
    }
    table.resize(larger(table.size(), width));
    List<Int> each(frames);
    for (const PositionRun& run : runs) {
      const Int first_row = by_first_position[run.first_position].first;
      for (Int i = 0; i < run.frames; ++i) each[run.first_frame + i] = first_row + i;
    }
    rows_ = upload<E>(each);
    values_ = upload<E>(table);
  }

  Angles<E> angles() const {
    return {.frames = frames_, .pairs = width_ / 2, .rows = rows_.read(), .table = values_.read()};
  }

 private:
  Int frames_ = 0, width_ = 0;
  Memory<E, Int> rows_;
  Memory<E> values_;
};

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
