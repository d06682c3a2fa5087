// The matrix product on the CPU. A few rows of a stay in the first-level cache while a block of packed b
// streams past from the second. Each result is summed in one order, whatever the thread count.
#pragma once

#include "ragtag/kernels/cpu/for_each.hpp"
#include "ragtag/kernels/cpu/matmul_pack.hpp"
#include "ragtag/kernels/cpu/matvec.hpp"

namespace ragtag::detail {
inline namespace RAGTAG_ISA {

template <class T>
class BlockedProduct {
  static constexpr Int panel = Blocking<T>::panel;
  /// A transposed a is copied in bands of this many rows: whole tiles, and whole cache lines.
  static constexpr Int band = 48;

 public:
  BlockedProduct(const Product<T>& product, const T* packed_b, FunctionRef<Tile> epilogue)
      : p_(product), packed_b_(packed_b), epilogue_(epilogue) {}

  void run(const Tile& part) const {
    const Int passes = larger(1, ceil_div(p_.depth, Blocking<T>::depth));
    const Int depth = ceil_div(p_.depth, passes);
    const Int block = larger(1, Blocking<T>::block_bytes / (larger(depth, 1) * panel * Int{sizeof(T)})) * panel;
    Memory<T> copied = p_.a.transposed ? Memory<T>(band * depth) : Memory<T>();
    for (Int column = part.first_column; column < part.last_column; column += block) {
      for (Int pass = 0; pass < passes; ++pass) {
        for (Int row = part.first_row; row < part.last_row; row += band) {
          const Tile tile{row, smaller(row + band, part.last_row), column, smaller(column + block, part.last_column)};
          run_band(tile, pass * depth, smaller(depth, p_.depth - pass * depth), copied.write());
        }
      }
    }
  }

 private:
  void run_band(const Tile& part, Int first_k, Int depth, T* copied) const {
    const Int rows = part.last_row - part.first_row;
    TileProduct<T> tile{};
    tile.depth = depth;
    tile.c_stride = p_.c_stride;
    const T* a = copied;
    if (p_.a.transposed) {
      // Read in place, each step would touch a new page and the same cache set.
      for (Int k = 0; k < depth; ++k)
        copy_padded(p_.a.data + (first_k + k) * p_.a.stride + part.first_row, rows, copied + k * band, 0);
      tile.a_row_stride = 1;
      tile.a_depth_stride = band;
    } else {
      a = p_.a.data + part.first_row * p_.a.stride + first_k;
      tile.a_row_stride = p_.a.stride;
      tile.a_depth_stride = 1;
    }
    const bool adds_to_c = p_.accumulate || first_k > 0;
    tile.initial_stride = adds_to_c ? p_.c_stride : 0;

    for (Int done = 0; done < rows;) {
      // Even tiles: 7 rows as 4 and 3 keep the multipliers busier than as 6 and 1.
      const Int count = ceil_div(rows - done, ceil_div(rows - done, Blocking<T>::rows));
      const Int row = part.first_row + done;
      tile.a = a + done * tile.a_row_stride;
      for (Int column = part.first_column; column < part.last_column; column += panel) {
        tile.b = packed_b_ + column * p_.depth + first_k * panel;
        tile.c = p_.c + row * p_.c_stride + column;
        tile.initial = adds_to_c ? tile.c : p_.bias != nullptr ? p_.bias + column : nullptr;
        tile.columns = smaller(panel, part.last_column - column);
        if (tile.columns == panel) multiply_whole_tile(count, tile);
        else multiply_edge_tile(count, tile);
      }
      if (epilogue_ && first_k + depth == p_.depth) epilogue_({row, row + count, part.first_column, part.last_column});
      done += count;
    }
  }

  const Product<T>& p_;
  const T* packed_b_;
  FunctionRef<Tile> epilogue_;
};

/// So many multiply-adds take as long as one element of a light kernel.
inline constexpr Int multiply_adds_per_element = 8;

/// Threads split the longer side, so that each reads only its share of the larger factor.
template <class T>
void split_product(const Product<T>& p, Int tile_rows, Int panel, FunctionRef<Tile> run) {
  const Int threads = threads_for(larger(p.rows, 4) * p.columns * p.depth / multiply_adds_per_element);
  const Int panels = ceil_div(p.columns, panel), strips = ceil_div(p.rows, tile_rows);
  const bool by_columns = p.columns > p.rows && (panels % threads == 0 || panels > smaller(strips, 8 * threads));
  const Int units = by_columns ? panels : strips, parts = smaller(threads, units);
  parallel_tasks(parts, [&](Int part) {
    const Int begin = units * part / parts, end = units * (part + 1) / parts;
    if (by_columns) run({0, p.rows, begin * panel, smaller(end * panel, p.columns)});
    else run({begin * tile_rows, smaller(end * tile_rows, p.rows), 0, p.columns});
  });
}

template <class T>
void multiply_packed(const Product<T>& p, const T* packed_b, FunctionRef<Tile> epilogue) {
  const BlockedProduct<T> blocked(p, packed_b, epilogue);
  split_product(p, Blocking<T>::rows, Blocking<T>::panel, [&](Tile part) { blocked.run(part); });
}

/// [outputs, inputs], which multiplies by its own transpose.
template <class T>
struct CompactWeights : CompactForm {
  CompactWeights(Int outputs, Int inputs) : CompactForm(outputs, inputs, sizeof(T)) {}
  virtual void multiply(const Product<T>& p, FunctionRef<Tile> epilogue) const = 0;
};

template <class T>
void multiply_one(const Product<T>& p, FunctionRef<Tile> epilogue) {
  if (p.rows == 0 || p.columns == 0) return;
  if (p.b.data == nullptr && p.b.weights != nullptr)
    return static_cast<const CompactWeights<T>*>(p.b.weights->compact_form())->multiply(p, epilogue);
  if (p.rows == 1 && p.b.weights == nullptr && !p.a.transposed && !p.accumulate && p.bias == nullptr && !epilogue)
    return multiply_row(p);
  Memory<T> scratch;
  multiply_packed(p, packed_form(p.b, p.depth, p.columns, scratch), epilogue);
}

/// Each on one thread if there are enough for all threads, and else one after the other on all.
inline void run_independent(Int count, FunctionRef<Int> task) {
  if (count >= 4 * Int{threads()}) return parallel_tasks(count, task);
  for (Int i = 0; i < count; ++i) task(i);
}

template <HostElement T>
void multiply(const Product<T>& product) {
  if (product.count == 1) return multiply_one(product, {});
  const Int work =
      product.count * larger(product.rows, 4) * product.columns * product.depth / multiply_adds_per_element;
  parallel_ranges(product.count, work, [&](Int begin, Int end) {
    for (Int i = begin; i < end; ++i) {
      Product<T> one = product;
      one.a.data += i * product.a_step;
      one.b.data += i * product.b_step;
      one.c += i * product.c_step;
      multiply_one(one, {});
    }
  });
}

template <HostElement T>
void multiply_all(const List<Product<T>>& products) {
  Int work = 0;
  for (const Product<T>& p : products) work += p.count * p.rows * p.columns * p.depth / multiply_adds_per_element;
  const Int threads = threads_for(work);
  if (threads > 1 && products.size() >= 2 * threads) {
    parallel_tasks(products.size(), [&](Int i) { multiply(products[i]); });
  } else {
    for (const Product<T>& product : products) multiply(product);
  }
}

/// `epilogue` runs on each strip of the result while that is still in the first-level cache.
template <HostElement T, class F>
void multiply(const Product<T>& product, const F& epilogue) {
  multiply_one(product, [&](Tile tile) { run_tile(Grid<T>{product.rows, product.columns}, tile, epilogue); });
}

}  // namespace RAGTAG_ISA
}  // namespace ragtag::detail
