// Sinusoidal and rotary positional encodings. Pair i of n has the frequency base^(-i / n), and positions start at 0 in
// each sequence, or at an offset.
#pragma once

#include <map>
#include <vector>

#include "ragtag/expr/fuse.hpp"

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

namespace detail {

/// A table with a row for each position that occurs in [..., time, features], and each frame's row.
template <class E>
struct PositionTable {
  Memory<E, Int> positions;
  Memory<E> values;

  /// `entry(position, column)`. A stream gives each sequence's first position.
  template <class F>
  PositionTable(const Shape& shape, const List<Int>& offsets, Int width, const F& entry) {
    const List<Int> starts = shape.row_starts(shape.rank() - 2, shape.rank() - 1);
    List<Int> each;
    List<Scalar<E>> table;
    std::map<Int, Int> row_of_position;
    for (Int line = 0; line + 1 < starts.size(); ++line) {
      for (Int frame = starts[line]; frame < starts[line + 1]; ++frame) {
        const Int position = frame - starts[line] + (offsets.empty() ? 0 : offsets[line]);
        const auto [row, fresh] = row_of_position.try_emplace(position, std::ssize(row_of_position));
        each.push_back(row->second);
        for (Int column = 0; fresh && column < width; ++column)
          table.push_back(static_cast<Scalar<E>>(entry(static_cast<double>(position), column)));
      }
    }
    positions = upload<E>(each);
    values = upload<E>(table);
  }
};

inline List<double> frequencies_for(Int width, double base) {
  List<double> frequencies;
  for (Int column = 0; column < width; column += 2)
    frequencies.push_back(std::pow(base, -static_cast<double>(column) / static_cast<double>(width)));
  return frequencies;
}

template <class E>
Array<E> add_sinusoids(const Array<E>& x, double base, const List<Int>& offsets = {}) {
  const TimedOp timed("positions");
  check_positive("add_sinusoidal_positions", "the base", base);
  const Int width = x.shape.back().size;
  const List<double> frequencies = frequencies_for(width, base);
  const PositionTable<E> table(x.shape, offsets, width, [&](double position, Int column) {
    return column % 2 == 0 ? std::sin(position * frequencies[column / 2])
                           : std::cos(position * frequencies[column / 2]);
  });
  Array<E> y(x.shape);
  assign(rows_of<E>(x.shape), y.write(),
         cells(x.read()) + GatheredRows<E>(table.values.read(), table.positions.read(), width));
  if (const auto to_x = gradient_edge(x)) record(y, [to_x](Array<E> dy) { to_x.add(std::move(dy)); });
  return y;
}

/// Rows are the heads of each frame, and columns the pairs: entry i of a head's first half with entry i of its second.
template <class E>
struct RotatePairs {
  In<E, Int> positions;
  In<E> table;  // cosines, then sines
  Int heads, rotated_heads, pairs;
  double direction;
  In<E> x;
  Out<E> y;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    const Int index = at.row * 2 * pairs + at.column;
    const Int angle = positions[at.row / heads] * 2 * pairs + at.column;
    const auto a = at.load(x + index);
    const auto b = at.load(x + (index + pairs));
    const auto cosine = at.load(table + angle);
    const auto sine = at.load(table + (angle + pairs)) * math::all<typename At::Value>(direction);
    const bool is_rotated = at.row % heads < rotated_heads;
    at.store(y + index, is_rotated ? a * cosine - b * sine : a);
    at.store(y + (index + pairs), is_rotated ? b * cosine + a * sine : b);
  }
};

/// The last axis consists of `heads` equal parts, of which the first `rotated_heads` are rotated.
template <class E>
Array<E> rotate(const char* op, const Array<E>& x, Int heads, Int rotated_heads, double base,
                const List<Int>& offsets = {}) {
  const TimedOp timed("positions");
  check_divides(op, "twice the heads", 2 * heads, x.shape.back().name, x.shape.back().size);
  const Int pairs = x.shape.back().size / heads / 2;
  const List<double> frequencies = frequencies_for(2 * pairs, base);
  const PositionTable<E> table(x.shape, offsets, 2 * pairs, [&](double position, Int column) {
    return column < pairs ? std::cos(position * frequencies[column]) : std::sin(position * frequencies[column - pairs]);
  });
  const auto rotate_pairs = [=](const Array<E>& from, double direction) {
    Array<E> rotated(from.shape);
    for_each(Grid<E>{from.shape.rows(from.shape.rank() - 1) * heads, pairs},
             RotatePairs<E>{.positions = table.positions.read(),
                            .table = table.values.read(),
                            .heads = heads,
                            .rotated_heads = rotated_heads,
                            .pairs = pairs,
                            .direction = direction,
                            .x = from.read(),
                            .y = rotated.write()});
    return rotated;
  };
  Array<E> y = rotate_pairs(x, 1);
  if (const auto to_x = gradient_edge(x))
    record(y, [to_x, rotate_pairs](const Array<E>& dy) { to_x.add(rotate_pairs(dy, -1)); });
  return y;
}

template <class D, class Time, class X>
using PositionRule =
    FeatureRule<D, D, ElementOf<X>, X, Numbers<ElementOf<X>>, NotRagged<D>, RunsOver<Time, DimsOf<X>, D>>;

}  // namespace detail

/// Adds sines of the position along `Time` to the even entries of `D`, and cosines to the odd ones (Vaswani and others,
/// 2017). Positions start at `offset`. The result has the dims of `x`.
template <class D, class Time, AnyTensor X>
typename detail::PositionRule<D, Time, X>::Result add_sinusoidal_positions(const X& x, Over<Time>, double base = 10000,
                                                                           const FirstPositions& offset = {}) {
  const auto ordered = detail::array_of(detail::moved_last<Time, D>(x));
  return detail::moved_back<PlainTensor<X>, Time, D>(
      detail::add_sinusoids(ordered, base, by_line(offset, "add_sinusoidal_positions", ordered.shape)));
}
template <class D, class Time, AnyTensor X>
typename detail::PositionRule<D, Time, X>::Error add_sinusoidal_positions(const X&, Over<Time>, double = 0,
                                                                          const FirstPositions& = {});

/// Rotary positional encoding (RoPE; Su and others, 2021): rotates each head's first half of `D` against its second, by
/// the position along `Time`. Positions start at `offset`, so that keys can be rotated once, before they join a cache.
/// The result has the dims of `x`.
template <class D, class Time, AnyTensor X>
typename detail::PositionRule<D, Time, X>::Result rotate_by_position(const X& x, Over<Time>, std::int64_t heads = 1,
                                                                     double base = 10000,
                                                                     const FirstPositions& offset = {}) {
  constexpr const char* op = "rotate_by_position";
  check_positive(op, "the base", base);
  const auto ordered = detail::array_of(detail::moved_last<Time, D>(x));
  return detail::moved_back<PlainTensor<X>, Time, D>(
      detail::rotate(op, ordered, heads, heads, base, by_line(offset, op, ordered.shape)));
}
template <class D, class Time, AnyTensor X>
typename detail::PositionRule<D, Time, X>::Error rotate_by_position(const X&, Over<Time>, std::int64_t = 1, double = 0,
                                                                    const FirstPositions& = {});

}  // namespace RAGTAG_NAMESPACE
