// The matrix products of arguments.hpp on the CPU.
#pragma once

#include <algorithm>
#include <functional>

#include "ragtag/kernels/cpu/bfloat16/table.hpp"
#include "ragtag/kernels/cpu/product/blocking.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// All panels of b, in the layout of these kernels.
template <class T>
void pack(const ProductKernels<T>& kernels, MatrixView<const T> b, Int depth, Int columns, T* to) {
  const Int panel = kernels.tiles.panel;
  parallel_ranges(ceil_div(columns, panel), depth * columns, [&](Int begin, Int end) {
    for (Int column = begin * panel; column < end * panel; column += panel)
      kernels.pack_panel(b.from(0, column), depth, smaller(panel, columns - column), to + column * depth);
  });
}

/// Packing costs as much as three matrix-vector products, so weights keep the `size` values that `fill` writes until
/// they change. For any other factor they are written into `scratch`.
template <class T>
const T* cached_packing(const Storage* weights, const Storage::Layout& layout, Int size, Memory<T>& scratch,
                        const auto& fill) {
  if (const Storage* kept = weights != nullptr ? weights->derived(layout) : nullptr)
    return static_cast<const T*>(kept->read());
  scratch = Memory<T>(size);
  fill(scratch.write());
  if (weights != nullptr) weights->keep_derived(layout, scratch.storage);
  return scratch.read();
}

template <class T>
Storage::Layout layout_of_panels(const Product<T>& product, Int panel) {
  using Kind = Storage::Layout::Kind;
  return {.kind = product.b.transposed ? Kind::transposed_panels : Kind::panels,
          .rows = product.depth,
          .columns = product.columns,
          .panel = panel,
          .is_rounded = product.rounding != nullptr};
}

/// Weights [outputs, inputs] from anywhere, so that no format needs all of them as plain values at once.
template <class T>
struct WeightRows {
  Int outputs, inputs;
  std::function<void(Int row, T* out)> read;  // on any thread

  static WeightRows of(const T* weights, Int outputs, Int inputs) {
    return {outputs, inputs, [=](Int row, T* out) { std::copy_n(weights + row * inputs, inputs, out); }};
  }
  static WeightRows of(const CompactForm& form, Int first, Int end) {
    return {end - first, form.columns, [&form, first](Int row, T* out) { form.restore_row(first + row, out); }};
  }

  /// Calls `f(first, values)` for each `count` rows, on all threads. Zeros follow the last row.
  void for_each_panel(Int count, FunctionRef<Int, const T*> f) const {
    parallel_ranges(ceil_div(outputs, count), outputs * inputs, [&](Int begin, Int end) {
      List<T> values(count * inputs);
      for (Int first = begin * count; first < end * count; first += count) {
        for (Int i = 0; i < count; ++i) {
          if (first + i < outputs) read(first + i, values.data() + i * inputs);
          else std::fill_n(values.data() + i * inputs, inputs, T{0});
        }
        f(first, values.data());
      }
    });
  }
};

/// Weights [outputs, inputs] that are held only in the form that a product reads. It multiplies by their transpose.
template <class T>
struct CompactWeights : CompactForm {
  CompactWeights(Int outputs, Int inputs) : CompactForm(outputs, inputs, sizeof(T)) {}
  virtual void multiply(const Product<T>& product, RegionKernel<T> epilogue) const = 0;
  /// Some of the outputs, in this format.
  virtual std::unique_ptr<CompactForm> part(Int first, Int end) const = 0;
  virtual void restore_rows(Int first, Int end, T* out) const {
    for (Int row = first; row < end; ++row) restore_row(row, out + (row - first) * columns);
  }
};

inline namespace RAGTAG_CPU {

template <class T>
RAGTAG_NOINLINE void multiply_one(const Product<T>& product, RegionKernel<T> epilogue);

/// By compact weights themselves, and not by their transpose, as a backward pass must. Only a few of their rows are
/// plain at a time.
template <class T>
RAGTAG_COLD void multiply_by_restored_rows(const Product<T>& product) {
  const auto& form = *static_cast<const CompactWeights<T>*>(product.b.weights->compact_form());
  const Int most_rows = larger(256, (Int{1} << 19) / larger(product.columns, 1));
  Memory<T> scratch(smaller(most_rows, product.depth) * product.columns);
  T* const rows = scratch.write();
  for (Int first = 0; first < product.depth; first += most_rows) {
    Product<T> part = product;
    part.depth = smaller(most_rows, product.depth - first);
    part.a.data += first;
    part.b = Factor<T>{.data = rows, .stride = product.columns};
    part.accumulate = product.accumulate || first > 0;
    parallel_ranges(part.depth, part.depth * product.columns, [&](Int begin, Int end) {
      form.restore_rows(first + begin, first + end, rows + begin * product.columns);
    });
    multiply_one(part, {});
  }
}

template <class T>
void multiply_one(const Product<T>& product, RegionKernel<T> epilogue) {
  if (product.b.data == nullptr && product.b.weights != nullptr && !product.b.transposed &&
      product.b.weights->compact_form() != nullptr)
    return multiply_by_restored_rows(product);
  count_multiply_adds(product.rows * product.columns * product.depth);
  if (product.rows == 0 || product.columns == 0) return;
  if (product.rounding != nullptr) return product.rounding->multiply(product, epilogue);
  if (product.b.data == nullptr && product.b.weights != nullptr)
    return static_cast<const CompactWeights<T>*>(product.b.weights->compact_form())->multiply(product, epilogue);
  const ProductKernels<T>& kernels = product_kernels<T>();
  if (product.rows == 1 && product.b.weights == nullptr && !product.a.transposed && !product.accumulate &&
      product.bias == nullptr && !epilogue)
    return parallel_tasks(1, [&](Int) { kernels.multiply_row(product); });  // which flushes denormals
  Memory<T> scratch;
  const Int panel = kernels.tiles.panel;
  const T* const packed = cached_packing(
      product.b.weights, layout_of_panels(product, panel), round_up(product.columns, panel) * product.depth, scratch,
      [&](T* to) { pack(kernels, view_of(product.b), product.depth, product.columns, to); });
  const auto pack_band = [&](const Region& band, MatrixView<T>& to) {
    kernels.pack_band(view_of(product.a).from(band.first_row, band.first_column), band.rows(), band.columns(), to.data);
  };
  const LeftFactor<T> a =
      product.a.transposed ? LeftFactor<T>{.fetch = pack_band, .is_transposed = true} : LeftFactor<T>{};
  multiply_packed<T, T>(product, a, {packed, &kernels.tiles}, epilogue);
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
  for (const Product<T>& product : products)
    work += product.count * product.rows * product.columns * product.depth / multiply_adds_per_element;
  const Int threads = threads_for(work);
  if (threads > 1 && products.size() >= 2 * threads) {
    parallel_tasks(products.size(), [&](Int i) { multiply(products[i]); });
  } else {
    for (const Product<T>& product : products) multiply(product);
  }
}

template <HostElement T, class F>
void multiply(const Product<T>& product, const F& epilogue) {
  multiply_one(product, region_kernel<T>(epilogue));
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
