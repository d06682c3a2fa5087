// The run-time side of a list of dims: sizes, lengths, and where each sequence starts.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "ragtag/core/error.hpp"
#include "ragtag/core/list.hpp"
#include "ragtag/dims/axes.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Each sequence's length, shared among the shapes that have them. It may be null.
class LengthList {
 public:
  LengthList() = default;
  RAGTAG_CORE explicit LengthList(List<Int> lengths) : list_(std::make_shared<const List<Int>>(std::move(lengths))) {}

  // Inlined with every axis, the counting of references would slow the build.
  RAGTAG_NOINLINE LengthList(const LengthList&) = default;
  LengthList(LengthList&&) noexcept = default;
  RAGTAG_NOINLINE LengthList& operator=(const LengthList&) = default;
  RAGTAG_NOINLINE LengthList& operator=(LengthList&&) noexcept = default;
  RAGTAG_NOINLINE ~LengthList() = default;

  explicit operator bool() const { return list_ != nullptr; }
  const List<Int>& operator*() const { return *list_; }
  const List<Int>* operator->() const { return list_.get(); }

  /// Whether they are the same list, and not only equal ones.
  bool operator==(const LengthList& other) const { return list_.get() == other.list_.get(); }

 private:
  std::shared_ptr<const List<Int>> list_;
};

inline LengthList share(List<Int> lengths) { return LengthList(std::move(lengths)); }

struct Axis {
  std::string_view name;
  Int size = 0;          // unless ragged
  LengthList lengths{};  // if ragged

  bool ragged() const { return static_cast<bool>(lengths); }
  Int extent(Int sequence) const { return ragged() ? (*lengths)[sequence] : size; }

  Int longest() const {
    Int most = size;
    for (Int sequence = 0; ragged() && sequence < lengths->size(); ++sequence) most = larger(most, extent(sequence));
    return most;
  }

  /// This axis with `f` applied to its size, or to each of its lengths.
  template <class F>
  Axis resized(const F& f) const {
    if (!ragged()) return {name, f(size)};
    List<Int> changed = *lengths;
    for (Int& length : changed) length = f(length);
    return {name, 0, share(std::move(changed))};
  }
};

/// Throws unless two operands agree on an axis.
RAGTAG_CORE void check_same(std::string_view op, const Axis& a, const Axis& b) {
  if (a.lengths == b.lengths && a.size == b.size) return;
  if (!a.ragged() || !b.ragged()) {
    fail<ShapeError>(op, ": ", a.name, " has size ", a.size, " on one side and ", b.size, " on the other");
  }
  if (a.lengths->size() != b.lengths->size()) {
    fail<ShapeError>(op, ": ", a.name, " has lengths for ", a.lengths->size(), " sequences on one side and ",
                     b.lengths->size(), " on the other");
  }
  for (Int sequence = 0; sequence < a.lengths->size(); ++sequence) {
    if (a.extent(sequence) != b.extent(sequence)) {
      fail<ShapeError>(op, ": ", a.name, " of sequence ", sequence, " has length ", a.extent(sequence),
                       " on one side and ", b.extent(sequence), " on the other");
    }
  }
}

/// An immutable, shared description of a packed layout. If an axis is ragged, axis 0 counts the sequences,
/// each of which is one dense row-major block. A shape without ragged axes is a single block.
class Shape {
 public:
  Shape() = default;
  explicit Shape(List<Axis> axes) : data_(lay_out(std::move(axes))) {}

  // Inlined in every op, the counting of references would slow the build.
  RAGTAG_NOINLINE Shape(const Shape&) = default;
  Shape(Shape&&) noexcept = default;
  RAGTAG_NOINLINE Shape& operator=(const Shape&) = default;
  RAGTAG_NOINLINE Shape& operator=(Shape&&) noexcept = default;
  RAGTAG_NOINLINE ~Shape() = default;

  explicit operator bool() const { return data_ != nullptr; }
  int rank() const { return static_cast<int>(data_->axes.size()); }
  const Axis& operator[](int axis) const { return data_->axes[axis]; }
  const Axis& back() const { return data_->axes.back(); }
  const List<Axis>& axes() const { return data_->axes; }
  Axes all() const { return Axes::range(0, rank()); }

  /// The number of values.
  Int size() const { return data_->size; }

  bool ragged() const { return !data_->starts.empty(); }
  bool ragged_from(int first) const {
    for (int axis = first; axis < rank(); ++axis) {
      if ((*this)[axis].ragged()) return true;
    }
    return false;
  }

  /// Where entry `sequence` of axis 0 starts.
  Int start(Int sequence) const { return ragged() ? data_->starts[sequence] : sequence * product(1, rank()); }

  /// The product of the extents of the axes from `first` up to `last` in one sequence.
  RAGTAG_CORE Int product(int first, int last, Int sequence = 0) const {
    Int count = 1;
    for (int axis = first; axis < last; ++axis) count *= (*this)[axis].extent(sequence);
    return count;
  }

  /// The number of index combinations of the first `count` axes.
  RAGTAG_CORE Int rows(int count) const {
    if (!ragged() || count < 2) return product(0, count);
    Int total = 0;
    for (Int sequence = 0; sequence < (*this)[0].size; ++sequence) total += product(1, count, sequence);
    return total;
  }

  /// Where each of those rows starts, and where the last ends, counting only the axes before `last`.
  RAGTAG_CORE List<Int> row_starts(int count, int last) const {
    if (count == 0) return {0, rows(last)};
    List<Int> starts{0};
    starts.reserve(rows(count) + 1);
    for (Int sequence = 0; sequence < (*this)[0].size; ++sequence) {
      const Int width = product(count, last, sequence);
      for (Int row = product(1, count, sequence); row > 0; --row) starts.push_back(starts.back() + width);
    }
    return starts;
  }

  RAGTAG_CORE Shape pick(const Axes& picked) const {
    if (picked == all()) return *this;
    List<Axis> axes;
    axes.reserve(picked.size());
    for (const int axis : picked) axes.push_back((*this)[axis]);
    return Shape(std::move(axes));
  }

  RAGTAG_CORE Shape with(int axis, Axis replacement) const {
    List<Axis> axes = data_->axes;
    axes[axis] = std::move(replacement);
    return Shape(std::move(axes));
  }

  Shape with_back(Axis replacement) const { return with(rank() - 1, std::move(replacement)); }

  /// With the axes from `first` up to `last` replaced by others.
  RAGTAG_CORE Shape spliced(int first, int last, const List<Axis>& middle) const {
    const List<Axis>& own = data_->axes;
    List<Axis> axes;
    axes.append(own.begin(), own.begin() + first);
    axes.append(middle.begin(), middle.end());
    axes.append(own.begin() + last, own.end());
    return Shape(std::move(axes));
  }

  RAGTAG_CORE Shape appended(Axis last) const {
    List<Axis> axes = data_->axes;
    axes.push_back(std::move(last));
    return Shape(std::move(axes));
  }

 private:
  struct Data {
    List<Axis> axes;
    List<Int> starts;
    Int size = 0;
  };

  /// Far beyond any memory, and small enough that counts of bytes cannot overflow.
  static constexpr Int max_size = Int{1} << 56;

  static Int block_size(const List<Axis>& axes, Int first, Int sequence) {
    Int size = 1;
    Int nonzero = 1;
    for (Int axis = first; axis < axes.size(); ++axis) {
      const Int extent = axes[axis].extent(sequence);
      if (extent < 0) fail<ShapeError>(axes[axis].name, " cannot have the negative size ", extent);
      if (extent > max_size / nonzero)
        fail<ShapeError>("a tensor with ", axes[axis].name, " of size ", extent, " is too large");
      nonzero *= larger(extent, 1);
      size *= extent;
    }
    return size;
  }

  RAGTAG_CORE static std::shared_ptr<const Data> lay_out(List<Axis> axes) {
    if (axes.size() > max_rank)
      fail<ShapeError>("a tensor has at most ", max_rank, " dims, but this one has ", axes.size());
    auto data = std::make_shared<Data>();
    bool ragged = false;
    for (const Axis& axis : axes) {
      if (!axis.ragged()) continue;
      ragged = true;
      if (axis.lengths->size() != axes[0].size) {
        fail<ShapeError>(axis.name, " has lengths for ", axis.lengths->size(), " sequences, but the batch has ",
                         axes[0].size);
      }
    }
    if (ragged) {
      data->starts = List<Int>(axes[0].size + 1);
      for (Int sequence = 0; sequence < axes[0].size; ++sequence) {
        data->size += block_size(axes, 1, sequence);
        if (data->size > max_size) fail<ShapeError>("a tensor with these lengths is too large");
        data->starts[sequence + 1] = data->size;
      }
    } else {
      data->size = block_size(axes, 0, 0);
    }
    data->axes = std::move(axes);
    return data;
  }

  std::shared_ptr<const Data> data_;
};

inline void check_same(std::string_view op, const Shape& a, const Shape& b) {
  for (int axis = 0; axis < a.rank(); ++axis) check_same(op, a[axis], b[axis]);
}

/// For example "[Batch 2, Time {120, 87}, Mel 40]".
RAGTAG_COLD RAGTAG_CORE std::string describe(const Shape& shape) {
  constexpr Int most_lengths = 8;
  std::string out = "[";
  for (const Axis& axis : shape.axes()) {
    out += text(out.size() > 1 ? ", " : "", axis.name, " ");
    if (!axis.ragged()) {
      append(out, axis.size);
      continue;
    }
    out += '{';
    for (Int i = 0; i < smaller(axis.lengths->size(), most_lengths); ++i)
      out += text(i > 0 ? ", " : "", axis.extent(i));
    out += axis.lengths->size() > most_lengths ? ", ...}" : "}";
  }
  return out + "]";
}

}  // namespace RAGTAG_NAMESPACE::detail
