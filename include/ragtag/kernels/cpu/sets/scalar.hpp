// The set whose vectors are single numbers: for integers, for processors that have no set of their own, and under nvcc.
// It shows what every set provides, beyond the arithmetic in vector.hpp.
#pragma once

#include <bit>

#include "ragtag/kernels/cpu/sets/vector.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The rows and the vectors across of a tile of sums that a product keeps in registers.
struct RegisterTile {
  int rows, vectors;
};

struct ScalarSet {
  static constexpr const char* name = "scalar";
  static constexpr int registers = 16;
  /// The second-level cache that a core with this set has at least.
  static constexpr Int cache_bytes = 512 << 10;
  /// Whether it has `widen` and `narrow`, which load and store half-precision numbers.
  static constexpr bool has_halves = false;

  template <class T>
  using V = T;
  template <class T>
  static constexpr int width = 1;

  RAGTAG_DETAIL_KERNEL_ENTRY()

  template <class T> RAGTAG_FORMULA static T load(const T* from) { return *from; }
  template <class T> RAGTAG_FORMULA static void store(T* to, T x) { *to = x; }

  /// The first `count` lanes only: memory beyond them is not touched, and the other lanes load as zero.
  template <class T> RAGTAG_FORMULA static T load(const T* from, int /*count*/) { return *from; }
  template <class T> RAGTAG_FORMULA static void store(T* to, T x, int /*count*/) { *to = x; }

  /// These take the bits as an unsigned integer.
  template <int count> static std::int32_t shift_left(std::int32_t x) {
    return static_cast<std::int32_t>(static_cast<std::uint32_t>(x) << count);
  }
  template <int count> static std::int32_t shift_right(std::int32_t x) {
    return static_cast<std::int32_t>(static_cast<std::uint32_t>(x) >> count);
  }

  /// The integer's value, and the float that has its bits.
  static float to_floats(std::int32_t x) { return static_cast<float>(x); }
  static float as_floats(std::int32_t x) { return std::bit_cast<float>(x); }

  /// Adds the four products of a's and b's bytes to each 32-bit lane of `sum`, exactly. Both factors lie in
  /// [-127, 127], and a's are stored plus `byte_offset`.
  static std::int32_t add_byte_products(std::int32_t sum, std::int32_t a, std::int32_t b) {
    for (int shift = 0; shift < 32; shift += 8)
      sum += static_cast<std::int8_t>(a >> shift) * static_cast<std::int8_t>(b >> shift);
    return sum;
  }
  static constexpr int byte_offset = 0;
  static constexpr RegisterTile byte_tile{.rows = 2, .vectors = 4};
};

}  // namespace RAGTAG_NAMESPACE::detail
