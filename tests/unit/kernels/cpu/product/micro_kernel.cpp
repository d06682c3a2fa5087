// The tiles at a product's edges, in both ways of storing them, on any processor.
#include "cpu_kernels.hpp"

using namespace cpu_kernels;

namespace {

/// Takes AVX-512's path, with the partial loads and stores that every set has.
template <class Set>
struct WithMasks : Set {
  static constexpr bool has_mask_registers = true;
};

/// Small integers, whose products and sums are exact.
core::Memory<float> integers(Int count, rt::Rng& rng) {
  auto memory = noise<float>(count, rng);
  for (Int i = 0; i < count; ++i) memory.write()[i] = std::round(4 * memory.read()[i]);
  return memory;
}

void check_tiles(const core::MicroKernels<float>& kernels, Int rows, Int columns, rt::Rng& rng) {
  constexpr Int depth = 3;
  constexpr float untouched = 0.5F;
  const Int panel = kernels.panel, stride = 2 * panel;
  const auto a = integers(rows * depth, rng), panels = integers(2 * depth * panel, rng);
  const auto initial = integers(rows * columns, rng);
  auto c = core::filled<float>(rows * stride, untouched);
  kernels.multiply({.rows = rows,
                    .columns = columns,
                    .depth = depth,
                    .a = {.data = a.read(), .row_stride = depth},
                    .b = {.data = panels.read(), .step = depth * panel},
                    .initial = {.data = initial.read(), .row_stride = columns},
                    .c = {.data = c.write(), .row_stride = stride}});
  Values expected;
  for (Int i = 0; i < rows; ++i) {
    for (Int j = 0; j < stride; ++j) {
      float sum = j < columns ? initial.read()[i * columns + j] : untouched;
      for (Int k = 0; k < depth && j < columns; ++k)
        sum += a.read()[i * depth + k] * panels.read()[(j / panel * depth + k) * panel + j % panel];
      expected.push_back(sum);
    }
  }
  CHECK(listed(c, rows * stride) == expected);
}

}  // namespace

TEST_CASE("tiles of every size write their own columns and no others") {
  rt::Rng rng{seed};
  const auto both = core::choose<float>([]<class Set>(Set) {
    return std::array{core::micro_kernels_for<Set, float>(), core::micro_kernels_for<WithMasks<Set>, float>()};
  });
  for (const auto& kernels : both) {
    for (Int rows = 1; rows <= 2 * core::tile_rows; ++rows) {
      for (Int columns = 1; columns <= 2 * kernels.panel; ++columns) check_tiles(kernels, rows, columns, rng);
    }
  }
}
