// The product against plain sums, at sizes that cross its blocks.
#include "cpu_kernels.hpp"

using namespace cpu_kernels;

TEST_CASE("a product is right, and the same on any number of threads, however it is cut") {
  rt::Rng rng{seed};
  for (const auto& [rows, columns, depth] : std::vector<std::array<Int, 3>>{
           {6, 16, 5}, {12, 48, 17}, {13, 97, 1100}, {2, 700, 300}, {190, 290, 530}, {1, 610, 1100}, {13, 400, 1024}}) {
    for (const bool transposed : {false, true}) {
      const auto a = noise<float>(rows * depth, rng), b = noise<float>(depth * columns, rng);
      const auto product_on = [&, m = rows, n = columns, k = depth](int count) {
        const WithThreads with(count);
        auto c = core::filled<float>(m * n, nan_value);
        core::multiply<float>({m,
                               n,
                               k,
                               {a.read(), transposed ? m : k, transposed},
                               {b.read(), transposed ? n : k, !transposed},
                               c.write()});
        return listed(c, m * n);
      };
      const Values actual = product_on(1);
      CHECK(product_on(3) == actual);
      Values sample, expected;
      for (Int cell = 0; cell < rows * columns; cell += 7) {
        const Int i = cell / columns, j = cell % columns;
        double sum = 0;
        for (Int k = 0; k < depth; ++k)
          sum += double{a.read()[transposed ? k * rows + i : i * depth + k]} *
                 b.read()[transposed ? k * columns + j : j * depth + k];
        expected.push_back(sum / std::sqrt(depth));
        sample.push_back(actual.data()[cell] / std::sqrt(depth));
      }
      check_close(sample, expected, tolerance<float>);
    }
  }
}

TEST_CASE("the parts of a tall product cover each result once") {
  constexpr Int rows = 20'003, columns = 21;
  for (const int threads : {1, 3}) {
    const WithThreads with(threads);
    core::List<int> visits(rows * columns);
    const auto visit = [&](core::Region part) {
      for (Int row = part.first_row; row < part.last_row; ++row) {
        for (Int column = part.first_column; column < part.last_column; ++column) ++visits[row * columns + column];
      }
    };
    core::split_product(
        {.rows = rows, .columns = columns, .depth = 500, .strip_rows = 6, .panel = 4, .panels_per_block = 2}, visit);
    CHECK(std::ranges::count(visits, 1) == rows * columns);
  }
}
