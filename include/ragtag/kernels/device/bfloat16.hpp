// Mixed precision on a device. Rounded matrices have the CPU's layout (kernels/cpu/bfloat16/table.hpp): a pair of
// bfloat16s in the place of each float, which to cuBLAS is a bfloat16 matrix with twice the stride.
#pragma once

#include "ragtag/kernels/cpu/bfloat16/table.hpp"
#include "ragtag/kernels/device/float_bits.hpp"
#include "ragtag/kernels/device/for_each.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// To the nearest, and a tie to the even one.
RAGTAG_FORMULA std::uint32_t bfloat16_bits(float value) {
  const std::uint32_t bits = bits_of_float(value);
  return value != value ? 0x7fc0U : (bits + 0x7fffU + (bits >> 16U & 1U)) >> 16U;
}

/// The grid has a column for each pair.
template <class E>
struct RoundToPairs {
  In<E> from;
  Int stride, columns;
  Out<E, std::uint32_t> pairs;

  RAGTAG_FORMULA void operator()(const Cell<float>& at) const {
    const In<E> two = from + (at.row * stride + 2 * at.column);
    pairs[at.index] = bfloat16_bits(two[0]) | bfloat16_bits(2 * at.column + 1 < columns ? two[1] : 0) << 16U;
  }
};

template <class E>
struct WidenPairs {
  In<E, std::uint32_t> pairs;
  Int columns;
  Out<E> to;

  RAGTAG_FORMULA void operator()(const Cell<float>& at) const {
    const std::uint32_t pair = pairs[at.index];
    const Out<E> two = to + (at.row * columns + 2 * at.column);
    two[0] = float_of_bits(pair << 16U);
    if (2 * at.column + 1 < columns) two[1] = float_of_bits(pair & 0xffff0000U);
  }
};

template <DeviceElement E>
struct Bfloat16Kernels<E> {
  /// Null if the device has no bfloat16.
  static const Bfloat16Kernels* of_device() {
    static constexpr Bfloat16Kernels kernels;
    return SystemOf<E>::has_bfloat16() ? &kernels : nullptr;
  }

  static Memory<E> rounded_copy(In<E> from, Int stride, Int rows, Int columns) {
    Memory<E, std::uint32_t> pairs(rows * pairs_for(columns));
    for_each(Grid<E>{rows, pairs_for(columns)},
             RoundToPairs<E>{.from = from, .stride = stride, .columns = columns, .pairs = pairs.write()});
    return Memory<E>(pairs.storage);
  }

  /// With `is_kept`, the floats keep their rounded copy until they change.
  static Memory<E> rounded_storage(const Storage& floats, Int rows, Int columns, bool is_kept) {
    const Storage::Layout layout{.kind = Storage::Layout::Kind::rounded_rows, .rows = rows, .columns = columns};
    if (const Storage* kept = floats.derived(layout)) return Memory<E>(*kept);
    Memory<E> pairs = rounded_copy(Memory<E>(floats).read(), columns, rows, columns);
    if (is_kept) floats.keep_derived(layout, pairs.storage);
    return pairs;
  }

  /// While a tape records, all ops that need the copy for their backward pass share one.
  static Memory<E> rounded(const Bfloat16Kernels&, const Storage& floats, Int rows, Int columns) {
    return rounded_storage(floats, rows, columns, Scoped<void, ScopeKind::recording>::current() != nullptr);
  }

  static Memory<E> widened(const Bfloat16Kernels&, const Storage& pairs, Int rows, Int columns) {
    Memory<E> floats(rows * columns);
    for_each(Grid<E>{rows, pairs_for(columns)},
             WidenPairs<E>{.pairs = Memory<E, std::uint32_t>(pairs).read(), .columns = columns, .to = floats.write()});
    return floats;
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
