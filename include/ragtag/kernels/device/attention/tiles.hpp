// The two matrix products that attention is made of, on tiles in a block's shared memory. A block has four warps of 32
// threads, and each warp computes 16 rows, which stay in its registers.
//
// From Ampere on, floats go through the tensor cores. Those take TF32, with 10 bits of fraction, so each factor is
// split into a high and a low part, and three products give about float's precision (Ootomo and Yokota, 2022). In mixed
// precision the high parts are enough. Doubles and older GPUs compute the same results with plain loops.
#pragma once

#include "ragtag/kernels/attention/arguments.hpp"
#include "ragtag/kernels/device/block.hpp"

namespace RAGTAG_NAMESPACE::detail {

inline constexpr int tile_threads = 128;
/// A block keeps so many queries or keys, and the others pass by so many at a time. Four tiles of floats then take
/// 52 kB, and a T4 has 64. With more features of doubles, the kernels would spill registers.
inline constexpr int own_rows = 64;
inline constexpr int passing_rows = 32;
template <class T>
inline constexpr int tile_features = std::is_same_v<T, float> ? 64 : 16;

/// Some features of some frames. With the padding, the values that a warp reads together lie in different banks.
template <class T, int rows>
struct SharedTile {
  static constexpr int features = tile_features<T>;

  T values[std::size_t{rows}][std::size_t{features} + 4];

  /// Zeros follow the frames and features that there are.
  template <class Block>
  RAGTAG_FORMULA void load(const Block& block, Columns<DevicePointer<const T>> from, int frames, int width) {
    constexpr int rows_at_once = tile_threads / features;
    constexpr int under_way = passing_rows / rows_at_once;
    const int column = block.thread() % features;
    const int rows_to_read = column < width ? frames : 0;
    RAGTAG_UNROLL_BY(1)
    for (int first = block.thread() / features; first < rows; first += passing_rows) {
      const DevicePointer<const T> source = from.data + (first * from.stride + column);
      T loaded[std::size_t{under_way}];
      RAGTAG_UNROLL
      for (int i = 0; i < under_way; ++i)
        loaded[i] = first + i * rows_at_once < rows_to_read ? source[i * rows_at_once * from.stride] : T{0};
      RAGTAG_UNROLL
      for (int i = 0; i < under_way; ++i) values[first + i * rows_at_once][column] = loaded[i];
    }
  }
};

/// A thread's share of its warp's 16 rows, as the tensor cores lay it out: two rows, and of every eight columns two.
/// The four threads of a quad have the same rows.
template <class T, int columns>
struct Fragment {
  static constexpr int groups = columns / 8;

  T values[std::size_t{groups}][2][2]{};  // [column / 8][row][column % 2]

  RAGTAG_FORMULA static int row_of(int thread, int row) { return thread / 32 * 16 + thread % 32 / 4 + 8 * row; }
  RAGTAG_FORMULA static int column_of(int thread, int group, int i) { return 8 * group + 2 * (thread % 4) + i; }

  /// f(group, row, i) for each value.
  template <class F>
  RAGTAG_FORMULA static void each(const F& f) {
    RAGTAG_UNROLL
    for (int group = 0; group < groups; ++group) {
      f(group, 0, 0);
      f(group, 0, 1);
      f(group, 1, 0);
      f(group, 1, 1);
    }
  }

  RAGTAG_FORMULA void multiply(const Fragment& factors) {
    each([&](int group, int row, int i) { values[group][row][i] *= factors.values[group][row][i]; });
  }
  RAGTAG_FORMULA void multiply(T factor) {
    each([&](int group, int row, int i) { values[group][row][i] *= factor; });
  }
};

template <class T>
using ScoreFragment = Fragment<T, passing_rows>;
template <class T>
using FeatureFragment = Fragment<T, tile_features<T>>;

/// op over the four threads that share a row.
template <class Block, class T, class Op>
RAGTAG_FORMULA T across_quad(const Block& block, T value, Op op) {
  value = op(value, block.swap_in_quad(value, 1));
  return op(value, block.swap_in_quad(value, 2));
}

/// The tensor cores ignore the lowest 13 bits, so adding half of that rounds. NaN stays, in one part or the other.
template <bool has_low>
struct Tf32 {
  std::uint32_t high = 0, low = 0;

  Tf32() = default;
  RAGTAG_FORMULA explicit Tf32(float x) {
    constexpr std::uint32_t half = 0x1000;
    high = bits_of_float(x) + (has_low || x == x ? half : 0);
    if constexpr (has_low) low = bits_of_float(x - float_of_bits(high & ~(2 * half - 1)));
  }
};

/// The tensor cores round their sums towards zero, so the small terms can have sums of their own.
template <class Block, bool has_low>
RAGTAG_FORMULA void add_split_product(const Block& block, float (&large)[2][2], float (&small)[2][2],
                                      const Tf32<has_low> (&a)[4], Tf32<has_low> b0, Tf32<has_low> b1) {
  block.add_tf32_product(large, Tf32Factors{{a[0].high, a[1].high, a[2].high, a[3].high}, {b0.high, b1.high}});
  if constexpr (has_low) {
    block.add_tf32_product(small, Tf32Factors{{a[0].low, a[1].low, a[2].low, a[3].low}, {b0.high, b1.high}});
    block.add_tf32_product(small, Tf32Factors{{a[0].high, a[1].high, a[2].high, a[3].high}, {b0.low, b1.low}});
  }
}

template <bool has_low, class Block>
RAGTAG_FORMULA void add_scores_on_tensor_cores(const Block& block, ScoreFragment<float>& scores,
                                               const SharedTile<float, own_rows>& own,
                                               const SharedTile<float, passing_rows>& passing, int width) {
  using Part = Tf32<has_low>;
  const int thread = block.thread();
  const float* const upper = own.values[scores.row_of(thread, 0)] + thread % 4;
  const float* const lower = own.values[scores.row_of(thread, 1)] + thread % 4;
  ScoreFragment<float> small;
  RAGTAG_UNROLL_BY(2)
  for (int k = 0; k < width; k += 8) {
    const Part a[4]{Part(upper[k]), Part(lower[k]), Part(upper[k + 4]), Part(lower[k + 4])};
    RAGTAG_UNROLL
    for (int group = 0; group < ScoreFragment<float>::groups; ++group) {
      const float* const b = passing.values[8 * group + thread % 32 / 4] + thread % 4 + k;
      add_split_product(block, scores.values[group], small.values[group], a, Part(b[0]), Part(b[4]));
    }
  }
  if constexpr (has_low)
    scores.each([&](int group, int row, int i) { scores.values[group][row][i] += small.values[group][row][i]; });
}

/// The order of the terms is free. So a thread's weights serve as its share of the left factor just as they lie, if it
/// reads the rows of the right factor that go with them.
template <bool has_low, class Block>
RAGTAG_FORMULA void add_weighted_on_tensor_cores(const Block& block, FeatureFragment<float>& sums,
                                                 const ScoreFragment<float>& weights,
                                                 const SharedTile<float, passing_rows>& passing) {
  using Part = Tf32<has_low>;
  Part a[ScoreFragment<float>::groups][4];
  weights.each([&](int group, int row, int i) { a[group][row + 2 * i] = Part(weights.values[group][row][i]); });
  RAGTAG_UNROLL
  for (int group = 0; group < FeatureFragment<float>::groups; ++group) {
    const int feature = 8 * group + block.thread() % 32 / 4;
    float of_tile[2][2]{};  // added with rounding to the nearest, lest the error grow with the count of tiles
    RAGTAG_UNROLL
    for (int k = 0; k < ScoreFragment<float>::groups; ++k) {
      const int frame = weights.column_of(block.thread(), k, 0);
      add_split_product(block, has_low ? of_tile : sums.values[group], of_tile, a[k],
                        Part(passing.values[frame][feature]), Part(passing.values[frame + 1][feature]));
    }
    if constexpr (has_low) {
      RAGTAG_UNROLL
      for (int i = 0; i < 4; ++i) sums.values[group][i / 2][i % 2] += of_tile[i / 2][i % 2];
    }
  }
}

/// scores += own passing', over the first `width` features.
template <class Block, class T>
RAGTAG_FORMULA void add_scores(const Block& block, ScoreFragment<T>& scores, const SharedTile<T, own_rows>& own,
                               const SharedTile<T, passing_rows>& passing, int width, [[maybe_unused]] bool is_mixed) {
  if constexpr (std::is_same_v<T, float>) {
    if (block.has_tensor_cores() && is_mixed)
      return add_scores_on_tensor_cores<false>(block, scores, own, passing, width);
    if (block.has_tensor_cores()) return add_scores_on_tensor_cores<true>(block, scores, own, passing, width);
  }
  const int thread = block.thread();
  RAGTAG_UNROLL_BY(1)
  for (int k = 0; k < width; ++k) {
    scores.each([&](int group, int row, int i) {
      scores.values[group][row][i] +=
          own.values[scores.row_of(thread, row)][k] * passing.values[scores.column_of(thread, group, i)][k];
    });
  }
}

/// sums += weights passing, for at least the first `width` features.
template <class Block, class T>
RAGTAG_FORMULA void add_weighted(const Block& block, FeatureFragment<T>& sums, const ScoreFragment<T>& weights,
                                 const SharedTile<T, passing_rows>& passing, int width,
                                 [[maybe_unused]] bool is_mixed) {
  if constexpr (std::is_same_v<T, float>) {
    if (block.has_tensor_cores() && is_mixed) return add_weighted_on_tensor_cores<false>(block, sums, weights, passing);
    if (block.has_tensor_cores()) return add_weighted_on_tensor_cores<true>(block, sums, weights, passing);
  }
  const int thread = block.thread();
  RAGTAG_UNROLL_BY(1)
  for (int distance = 0; distance < 4; ++distance) {
    const ScoreFragment<T> theirs = block.swap_in_quad(weights, distance);
    RAGTAG_UNROLL
    for (int group = 0; group < FeatureFragment<T>::groups; ++group) {
      if (8 * group >= width) continue;
      theirs.each([&](int k, int row, int i) {
        const T* const features =
            passing.values[theirs.column_of(thread ^ distance, k, i)] + sums.column_of(thread, group, 0);
        sums.values[group][row][0] += theirs.values[k][row][i] * features[0];
        sums.values[group][row][1] += theirs.values[k][row][i] * features[1];
      });
    }
  }
}

}  // namespace RAGTAG_NAMESPACE::detail
