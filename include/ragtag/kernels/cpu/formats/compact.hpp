// The formats in which a model may hold its weights [outputs, inputs].
#pragma once

#include "ragtag/kernels/cpu/formats/blocks.hpp"
#include "ragtag/kernels/cpu/formats/half.hpp"
#include "ragtag/kernels/cpu/formats/int8.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
bool all_rows_fit(const WeightRows<T>& weights, bool (*fits)(const T* values, Int count)) {
  List<T> values(weights.inputs);
  for (Int row = 0; row < weights.outputs; ++row) {
    weights.read(row, values.data());
    if (!fits(values.data(), values.size())) return false;
  }
  return true;
}

inline namespace RAGTAG_CPU {

/// The smallest that changes no weight.
template <class T>
std::unique_ptr<CompactForm> lossless_form(const WeightRows<T>& weights) {
  if constexpr (std::is_same_v<T, float>) {
    if (all_rows_fit(weights, &fits_bfloats)) return std::make_unique<BfloatWeights<T>>(bfloat_tiles<T>(), weights);
    const HalfKernels<T>* const halves = half_kernels<T>();
    if (halves != nullptr && all_rows_fit(weights, halves->fits))
      return std::make_unique<HalfWeights<T>>(*halves, weights);
  }
  return std::make_unique<PackedWeights<T>>(product_kernels<T>(), weights);
}

template <class T>
std::unique_ptr<CompactForm> int8_form(const WeightRows<T>& weights) {
  return std::make_unique<Int8Weights<T>>(byte_kernels<T>(), weights);
}

template <class T>
std::unique_ptr<CompactForm> block_form(const WeightRows<T>& weights, int bits) {
  if constexpr (std::is_same_v<T, float>) return std::make_unique<BlockWeights<T>>(block_kernels<T>(bits), weights);
  else fail("weights in blocks are only for models of float");
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
