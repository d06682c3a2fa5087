// The matrices of Winograd's F(4, 3), and the kernel that applies one to both axes of a square of pixels.
//
// Four outputs of a filter g with three taps, on six pixels d, are A' [(G g) * (B' d)], with six products in place of
// twelve. This is Toom-Cook multiplication of polynomials, transposed: G evaluates at five points and at infinity, and
// B' holds the Lagrange polynomials of those points.
#pragma once

#include "ragtag/kernels/cpu/for_each.hpp"

namespace RAGTAG_NAMESPACE::detail::winograd {

inline constexpr int taps = 3, outputs = 4, pixels = outputs + taps - 1;

/// Nearly reciprocal pairs keep the matrices' entries near 1, and so round less than the usual 0, 1, -1, 2, -2.
inline constexpr double points[pixels - 1] = {0, 0.625, -0.625, 1.5, -1.5};

template <int row_count, int column_count>
struct Matrix {
  static constexpr int rows = row_count, columns = column_count;
  double at[std::size_t{rows}][std::size_t{columns}]{};

  constexpr Matrix<columns, rows> transposed() const {
    Matrix<columns, rows> flipped;
    for (int i = 0; i < rows * columns; ++i) flipped.at[i % columns][i / columns] = at[i / columns][i % columns];
    return flipped;
  }
};

/// Each point's first `count` powers.
template <int count>
constexpr Matrix<pixels, count> powers() {
  Matrix<pixels, count> matrix;
  for (int point = 0; point < pixels - 1; ++point) {
    for (int i = 0; i < count; ++i) matrix.at[point][i] = i == 0 ? 1 : matrix.at[point][i - 1] * points[point];
  }
  matrix.at[pixels - 1][count - 1] = 1;
  return matrix;
}

/// G: the powers, over the product of the point's distances from the others.
constexpr Matrix<pixels, taps> scaled_powers() {
  auto matrix = powers<taps>();
  for (int point = 0; point < pixels - 1; ++point) {
    for (int other = 0; other < pixels - 1; ++other) {
      for (double& entry : matrix.at[point]) entry /= other == point ? 1 : points[point] - points[other];
    }
  }
  return matrix;
}

/// B': in each point's row, the coefficients of the polynomial whose roots are the other finite points.
constexpr Matrix<pixels, pixels> polynomials() {
  Matrix<pixels, pixels> matrix;
  for (int point = 0; point < pixels; ++point) {
    auto& coefficients = matrix.at[point];
    coefficients[0] = 1;
    for (int root = 0; root < pixels - 1; ++root) {
      if (root == point) continue;
      for (int i = pixels - 1; i >= 0; --i)
        coefficients[i] = (i > 0 ? coefficients[i - 1] : 0) - points[root] * coefficients[i];
    }
  }
  return matrix;
}

inline constexpr auto from_pixels = polynomials();
inline constexpr auto from_filter = scaled_powers();
inline constexpr auto to_outputs = powers<outputs>().transposed();
inline constexpr auto from_output_gradient = powers<outputs>();
inline constexpr auto to_filter_gradient = scaled_powers().transposed();

/// y = M x M' + bias. Each row of the grid is a square, whose cells are found through tables of addresses, and each
/// column is a channel.
template <class T, const auto& matrix>
struct Transform {
  static constexpr int rows = matrix.rows, columns = matrix.columns;

  const T* const* x;  // [square][columns][columns]
  T* const* y;        // [square][rows][rows]
  const T* bias = nullptr;
  /// A square's cells lie in more streams than the processor follows, so what lies this far beyond each is prefetched.
  Int x_ahead = 64 / sizeof(T), y_ahead = 64 / sizeof(T);

  template <class At>
  RAGTAG_INLINE void operator()(const At& at) const {
    using V = typename At::Value;
    V halfway[std::size_t{rows}][std::size_t{columns}];
    for (int j = 0; j < columns; ++j) {
      V column[std::size_t{columns}];
      RAGTAG_UNROLL
      for (int i = 0; i < columns; ++i) {
        const T* const from = x[(at.row * columns + i) * columns + j] + at.column;
        RAGTAG_PREFETCH(from + x_ahead);
        column[i] = at.load(from);
      }
      RAGTAG_UNROLL
      for (int i = 0; i < rows; ++i) halfway[i][j] = row_times(i, column, V(T{0}));
    }
    const V start = bias != nullptr ? at.load(bias + at.column) : V(T{0});
    for (int i = 0; i < rows; ++i) {
      RAGTAG_UNROLL
      for (int j = 0; j < rows; ++j) {
        T* const to = y[(at.row * rows + i) * rows + j] + at.column;
        RAGTAG_PREFETCH(to + y_ahead, 1);
        at.store(to, row_times(j, halfway[i], start));
      }
    }
  }

 private:
  /// Once unrolled, this has no terms for the matrix's zeros.
  template <class V>
  RAGTAG_INLINE static V row_times(int row, const V* values, V sum) {
    RAGTAG_UNROLL
    for (int i = 0; i < columns; ++i) {
      if (matrix.at[row][i] != 0) sum = math::multiply_add(V(static_cast<T>(matrix.at[row][i])), values[i], sum);
    }
    return sum;
  }
};

}  // namespace RAGTAG_NAMESPACE::detail::winograd
