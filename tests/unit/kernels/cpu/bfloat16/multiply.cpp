#include "bfloat16.hpp"

using namespace cpu_kernels;

TEST_CASE("floats round to the nearest bfloat16, in rows of any length") {
  const std::vector<float> special{1.00390625F, 1.01171875F, -1.005F,
                                   0,           3.4e38F,     -std::numeric_limits<float>::infinity()};
  const Values nearest{1, 1.015625, -1.0078125, 0, inf, -inf};  // the first two are ties
  rt::Rng rng{seed};
  for (const core::Rounding<float> kernels : roundings()) {
    const auto there_and_back = [&](const core::Memory<float>& x, Int rows, Int columns) {
      return listed(core::FrameMatrix<float>(x.storage, rows, columns, kernels).restored(), rows * columns);
    };
    CHECK(there_and_back(core::upload<float>(special.data(), 6), 1, 6) == nearest);
    CHECK(std::isnan(there_and_back(core::filled<float>(1, nan_value), 1, 1)[0]));
    for (Int columns = 0; columns < 70; ++columns) {
      const auto x = noise<float>(3 * columns, rng);
      Values expected;
      for (Int i = 0; i < 3 * columns; ++i) expected.push_back(rounded(x.read()[i]));
      CHECK(there_and_back(x, 3, columns) == expected);
    }
  }
}

TEST_CASE("a product in mixed precision is that of the rounded factors") {
  rt::Rng rng{seed};
  for (const core::Rounding<float> kernels : roundings()) {
    for (int trial = 0; trial < 48; ++trial) {
      const Int rows = 1 + rng.below(110);
      const Int columns = 1 + rng.below(140);
      const Int depth = rng.below(trial % 5 == 0 ? 2300 : 40);
      const auto a = noise<float>(rows * depth, rng);
      const auto b = noise<float>(depth * columns, rng);
      const auto bias = noise<float>(columns, rng);
      const bool turns_a = trial % 2 == 1;
      const bool turns_b = trial / 2 % 2 == 1;
      const core::Rounding<float> beforehand = trial / 4 % 2 == 1 ? kernels : nullptr;
      const core::FrameMatrix<float> left(a.storage, turns_a ? depth : rows, turns_a ? rows : depth, beforehand);
      const core::FrameMatrix<float> right(b.storage, turns_b ? columns : depth, turns_b ? depth : columns, beforehand);
      core::Memory<float> c(rows * columns);
      core::Product<float> product{.rows = rows,
                                   .columns = columns,
                                   .depth = depth,
                                   .a = left.factor(),
                                   .b = right.factor(),
                                   .c = c.write(),
                                   .bias = bias.read(),
                                   .rounding = kernels};
      product.a.transposed = turns_a;
      product.b.transposed = turns_b;
      core::multiply(product);

      Values x = listed(a, rows * depth);
      Values y = listed(b, depth * columns);
      for (Values* factor : {&x, &y}) {
        for (double& value : *factor) value = rounded(static_cast<float>(value));
      }
      Values expected;
      for (Int i = 0; i < rows * columns; ++i) {
        const Int row = i / columns;
        const Int column = i % columns;
        double sum = bias.read()[column];
        for (Int k = 0; k < depth; ++k)
          sum += x.data()[turns_a ? k * rows + row : row * depth + k] *
                 y.data()[turns_b ? column * depth + k : k * columns + column];
        expected.push_back(sum);
      }
      CAPTURE(trial);
      check_near(listed(c, rows * columns), expected, tolerance<float>);
    }
  }
}
