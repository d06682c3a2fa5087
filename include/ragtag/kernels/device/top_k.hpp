// The k largest values of each row, in one launch, with a block for each row. The block finds the k-th largest value
// bit by bit, by counting (a radix select), and then gathers all that reach it, by a prefix sum.
#pragma once

#include "ragtag/kernels/backend/kernels.hpp"
#include "ragtag/kernels/device/rows.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
struct SelectLargest {
  using T = Scalar<E>;
  using Key = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  static constexpr Key highest_bit = Key{1} << (8 * sizeof(Key) - 1);

  Grid<E> grid;
  In<E> values;
  int k;
  Int always;  // a column that counts as the largest, or -1
  Out<E, Chosen<T>> out;

  /// An integer that is ordered as the values are, with NaN above all, and one key for both zeros.
  RAGTAG_FORMULA static Key key_of(T value) {
    if (value != value) return ~Key{1};
    if (value == 0) return highest_bit;
    const auto bits = with_same_bits<Key>(value);
    return (bits & highest_bit) != 0 ? ~bits : bits | highest_bit;
  }

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    const In<E> row = values + grid.start(block.number());
    const Int length = grid.length(block.number());
    const auto key_at = [&](Int i) { return i == always ? ~Key{0} : key_of(row[i]); };
    const auto count_from = [&](Key least) {
      const auto reaches = [&](Int i) { return key_at(i) >= least ? 1 : 0; };
      return block.reduce(reduce_strided<int>(block.thread(), length, block.size(), Add{}, reaches), Add{});
    };

    Key threshold = 0;
    int above = 0;  // as far as is known; it matters only if ties keep the count from being k
    for (Key bit = highest_bit; bit != 0; bit >>= 1U) {
      const int count = count_from(threshold | bit);
      if (count >= k) threshold |= bit;
      else above = count;
      if (count != k) continue;
      above = 0;
      break;
    }

    // Each thread takes a stretch of the row, so that the first of equal values win.
    const Int stretch = ceil_div(length, block.size());
    const Int first = smaller(block.thread() * stretch, length);
    const Int end = smaller(first + stretch, length);
    int own_above = 0;
    int own_ties = 0;
    for (Int i = first; i < end; ++i) {
      own_above += key_at(i) > threshold ? 1 : 0;
      own_ties += key_at(i) == threshold ? 1 : 0;
    }
    int ties_wanted = k - above - block.prefix_sum(own_ties).before;
    const int taken = own_above + static_cast<int>(larger(smaller(own_ties, ties_wanted), 0));
    Int place = block.number() * k + block.prefix_sum(taken).before;
    for (Int i = first; i < end && taken > 0; ++i) {
      const Key key = key_at(i);
      if (key > threshold || (key == threshold && ties_wanted-- > 0))
        out[place++] = Chosen<T>{row[i], static_cast<std::int32_t>(i)};
    }
  }
};

/// Each row's `k` largest, in the order of their columns. NaN is larger than any number. No row is shorter than `k`.
template <DeviceElement E>
List<Chosen<Scalar<E>>> select_largest(const Grid<E>& grid, In<E> values, Int k, Int always) {
  Memory<E, Chosen<Scalar<E>>> chosen(grid.rows * k);
  launch_blocks<E>(
      k > 0 ? grid.rows : 0, threads_for_rows(grid),
      SelectLargest<E>{
          .grid = grid, .values = values, .k = static_cast<int>(k), .always = always, .out = chosen.write()});
  return download<E, Chosen<Scalar<E>>>(chosen.storage, grid.rows * k);
}

}  // namespace RAGTAG_NAMESPACE::detail
