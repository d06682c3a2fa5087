// The kernels of a product with weights in blocks of four or eight bits. Each block of 32 inputs has a scale for each
// output, and another for each row of the left factor, which is rounded to eight bits. So a large value, of which
// language models have a few, costs only its own block any precision. A block's sums are exact in every instruction
// set.
//
// A panel is two vectors of outputs wide, and a vector's lanes have 32 bits. In a block of eight bits, each four inputs
// have a vector for each half of the panel. In one of four bits, eight inputs share those: the first four are the low
// nibbles, and all are stored plus 8. The block's last vector holds its scales, as paired bfloat16s.
#pragma once

#include <algorithm>
#include <bit>

#include "ragtag/kernels/cpu/product/micro_kernel.hpp"

namespace RAGTAG_NAMESPACE::detail {

inline constexpr Int block_size = 32;
constexpr Int vectors_in_block(int bits) { return 2 * bits + 1; }
inline constexpr int block_tile_rows = 4;

/// Of one row of the left factor.
struct RoundedBlock {
  std::int8_t bytes[block_size];
  float scale;
  float excess;  // takes out of a sum what the weights' offset adds to it
};

/// A value that is not finite makes its block's scale NaN. The loops have a fixed length, so that compilers vectorise
/// them at -O2.
RAGTAG_INLINE void round_blocks(const float* row, Int count, int offset, RoundedBlock* out) {
  for (Int first = 0; first < count; first += block_size, ++out) {
    float values[block_size]{};
    if (count - first >= block_size) std::memcpy(values, row + first, sizeof values);
    else std::memcpy(values, row + first, bytes_for<float>(count - first));
    std::int32_t most = 0;  // magnitudes are ordered as their bits are, with NaN last
    for (const float value : values) most = std::max(most, std::bit_cast<std::int32_t>(value) & 0x7fffffff);
    const auto largest = std::bit_cast<float>(most);
    if (most >= 0x7f800000 || largest < 1e-30F) {
      *out = {.bytes = {}, .scale = most >= 0x7f800000 ? std::numeric_limits<float>::quiet_NaN() : 0, .excess = 0};
      continue;
    }
    const float factor = 127 / largest;
    RoundedBlock block;
    int sum = 0;
    for (Int i = 0; i < block_size; ++i) {
      const int rounded = static_cast<int>(values[i] * factor + 128.5F) - 128;
      block.bytes[i] = static_cast<std::int8_t>(rounded);
      sum += rounded;
    }
    block.scale = largest / 127;
    block.excess = block.scale * static_cast<float>(-offset * sum);
    *out = block;
  }
}

/// c = initial + a b, for a few rows and one panel.
struct BlockTile {
  const RoundedBlock* a;
  const std::int32_t* b;
  Int blocks, columns;
  MatrixView<const float> initial;  // if it has no data, zeros
  MatrixView<float> c;
};

template <class Set, int bits>
inline constexpr bool sums_in_halves =
    bits == 4 && Set::byte_offset == 0 && requires(VectorOf<std::int32_t, Set> x) { Set::add_halves(x); };

template <class Set, int bits, int rows>
RAGTAG_INLINE void block_micro_kernel(const BlockTile& tile) {
  using Bits = VectorOf<std::int32_t, Set>;
  using V = VectorOf<float, Set>;
  constexpr int width = Set::template width<float>;
  V totals[std::size_t{2 * rows}];
  RAGTAG_UNROLL
  for (int i = 0; i < 2 * rows; ++i) totals[i] = V(0.0F);

  const Int blocks = tile.blocks;
  const std::int32_t* b = tile.b;
  for (const RoundedBlock* a = tile.a; a != tile.a + blocks; ++a, b += vectors_in_block(bits) * width) {
    Bits sums[std::size_t{2 * rows}];
    RAGTAG_UNROLL
    for (int i = 0; i < 2 * rows; ++i) sums[i] = Bits(0);
    RAGTAG_UNROLL
    for (int four = 0; four < 8; ++four) {
      Bits weights[2];
      RAGTAG_UNROLL
      for (int j = 0; j < 2; ++j) {
        const int first = ((bits == 8 ? four : four / 2) * 2 + j) * width;
        if (first % 16 == 0 && (bits == 8 || four % 2 == 0)) RAGTAG_PREFETCH(b + first + 512);
        weights[j] = Set::load(b + first);
        if constexpr (bits == 4)
          weights[j] = (four % 2 == 0 ? weights[j] : Set::template shift_right<4>(weights[j])) & Bits(0x0f0f0f0f);
        else if constexpr (Set::byte_offset != 0) weights[j] = weights[j] ^ Bits(~0x7f7f7f7f);  // plus 128
      }
      RAGTAG_UNROLL
      for (int i = 0; i < 2 * rows; ++i) {
        std::int32_t bytes = 0;
        std::memcpy(&bytes, a[i / 2 * blocks].bytes + 4 * four, sizeof bytes);
        // The weights go first, since some sets take that factor as unsigned.
        if constexpr (sums_in_halves<Set, bits>)
          sums[i] = Set::add_nibble_products(sums[i], weights[i % 2], Bits(bytes));
        else sums[i] = Set::add_byte_products(sums[i], weights[i % 2], Bits(bytes));
      }
    }
    RAGTAG_UNROLL
    for (int i = 0; i < 2 * rows; ++i) {
      if constexpr (sums_in_halves<Set, bits>) sums[i] = Set::add_halves(sums[i]);
      const RoundedBlock& own = a[i / 2 * blocks];
      const V sum = math::multiply_add(Set::to_floats(sums[i]), V(own.scale), V(own.excess));
      totals[i] = math::multiply_add(sum, load_bfloats<Set>(b + 2 * bits * width, i % 2 == 1), totals[i]);
    }
  }

  RAGTAG_UNROLL
  for (int i = 0; i < 2 * rows; ++i) {
    const int column = i % 2 * width;
    const auto count = static_cast<int>(smaller(tile.columns - column, width));
    if (count <= 0) continue;
    const float* const initial = tile.initial.from(i / 2, column).data;
    float* const c = tile.c.row(i / 2) + column;
    if (count == width) Set::store(c, initial != nullptr ? totals[i] + Set::load(initial) : totals[i]);
    else Set::store(c, initial != nullptr ? totals[i] + Set::load(initial, count) : totals[i], count);
  }
}

/// Rounds a block of weights to whole multiples of a scale that bfloat16 holds, and returns it. In four bits, the
/// largest magnitude first becomes -8, which has no opposite, and the scale is then fitted by least squares.
template <int bits>
RAGTAG_INLINE float round_weights(const float* weights, std::int8_t* out) {
  float values[block_size];
  std::memcpy(values, weights, sizeof values);
  std::memset(out, 0, block_size);
  if (!std::all_of(values, values + block_size, [](float value) { return std::isfinite(value); }))
    return std::numeric_limits<float>::quiet_NaN();
  float extreme = 0;
  for (const float value : values) extreme = std::abs(value) > std::abs(extreme) ? value : extreme;
  if (std::abs(extreme) < 1e-30F) return 0;

  constexpr int least = bits == 4 ? -8 : -127;
  constexpr int most = bits == 4 ? 7 : 127;
  int levels[block_size];
  const auto round_by = [&](float scale) {
    for (Int i = 0; i < block_size; ++i)
      levels[i] = std::clamp(static_cast<int>(values[i] * (1 / scale) + 256.5F) - 256, least, most);
  };
  float scale = extreme / least;
  if constexpr (bits == 4) {
    round_by(scale);
    float along = 0;
    int squares = 0;
    for (Int i = 0; i < block_size; ++i)
      along += values[i] / 256 * static_cast<float>(levels[i]);  // which cannot overflow
    for (const int level : levels) squares += level * level;
    scale = along / static_cast<float>(squares) * 256;
  }
  scale = std::bit_cast<float>((std::bit_cast<std::uint32_t>(scale) + (bits == 4 ? 0x8000U : 0xffffU)) &
                               0xffff0000U);  // to the nearest, or up
  round_by(scale);
  for (Int i = 0; i < block_size; ++i) out[i] = static_cast<std::int8_t>(levels[i]);
  return scale;
}

struct BlockKernels {
  int bits;
  int offset;  // of the weights, as they are multiplied
  Int width;   // of a vector
  Int cache_bytes;
  void (*by_rows[block_tile_rows])(const BlockTile&);
  void (*round_row)(const float* row, Int count, int offset, RoundedBlock* out);
  float (*round_block)(const float* weights, std::int8_t* out);
};

template <class Set, int bits, int rows>
inline constexpr auto block_kernel_entry = kernel_entry<Set, &block_micro_kernel<Set, bits, rows>>;

/// `DotSet` is `Set`, or its extension by dot products.
template <class Set, class DotSet, int bits>
inline constexpr BlockKernels block_kernels_for{
    .bits = bits,
    .offset = bits == 4 ? 8 : DotSet::byte_offset,
    .width = Set::template width<float>,
    .cache_bytes = Set::cache_bytes,
    .by_rows = {block_kernel_entry<DotSet, bits, 1>, block_kernel_entry<DotSet, bits, 2>,
                block_kernel_entry<DotSet, bits, 3>, block_kernel_entry<DotSet, bits, 4>},
    .round_row = kernel_entry<Set, &round_blocks>,
    .round_block = kernel_entry<Set, &round_weights<bits>>};

inline namespace RAGTAG_CPU {

template <class T>
const BlockKernels& block_kernels(int bits) {
  return *choose<T>([bits]<class Set>(Set set) {
    return with_byte_dot(set, [bits]<class DotSet>(DotSet) {
      return bits == 4 ? &block_kernels_for<Set, DotSet, 4> : &block_kernels_for<Set, DotSet, 8>;
    });
  });
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
