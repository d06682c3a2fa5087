// What the product's kernels are told.
#pragma once

#include "ragtag/kernels/backend/arguments.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// A matrix that lies in memory with any strides. A row stride of 0 repeats one row.
template <class T>
struct MatrixView {
  T* data = nullptr;
  Int row_stride = 0, column_stride = 1;

  T* row(Int i) const { return data + i * row_stride; }
  /// What lies from this row and column on. The view of no matrix stays one.
  MatrixView from(Int i, Int j = 0) const {
    return {data == nullptr ? nullptr : data + i * row_stride + j * column_stride, row_stride, column_stride};
  }
  MatrixView transposed() const { return {data, column_stride, row_stride}; }
  MatrixView<const T> to_read() const { return {data, row_stride, column_stride}; }
};

template <HostElement T>
MatrixView<const T> view_of(const Factor<T>& factor) {
  const MatrixView<const T> rows{.data = factor.data, .row_stride = factor.stride};
  return factor.transposed ? rows.transposed() : rows;
}

/// A packed right factor. It is cut into panels of as many columns as the micro-kernel takes, the last padded with
/// zeros, and each panel lies [depth][column].
template <class B>
struct Panels {
  const B* data = nullptr;
  Int step = 0;  // from one panel to the next
};

/// Memory that will be read soon, and that a product fetches into the second-level cache while it multiplies.
struct Upcoming {
  const char* data = nullptr;
  Int bytes = 0;
};

/// c = initial + a b, with values of type `T` and a right factor that is stored as `B`.
template <class T, class B = T>
struct TileProduct {
  Int rows = 0, columns = 0, depth = 0;
  MatrixView<const T> a{};
  Panels<B> b{};
  MatrixView<const T> initial{};  // if it has no data, zeros
  MatrixView<T> c{};              // its rows, like those of `initial`, are contiguous
  Int rows_beyond = 0;            // that a has in memory after these
  Upcoming upcoming{};            // each tile takes a cache line of it for each step of the depth
};

}  // namespace RAGTAG_NAMESPACE::detail
