// The arguments that cuBLAS gets, given to a column-major CBLAS.
#include <cblas.h>

#include <ragtag/device.hpp>

#include "support.hpp"

TEST_CASE("the column-major call computes the row-major product") {
  using E = rt::Omp<double>;
  using rt::detail::Int;
  rt::Rng rng{seed};
  for (int trial = 0; trial < 300; ++trial) {
    const Int rows = 1 + rng.below(6), columns = 1 + rng.below(6), depth = 1 + rng.below(6);
    const bool flip_a = rng.below(2) == 1, flip_b = rng.below(2) == 1;
    rt::detail::List<double> a(300), b(300), c(300);
    for (auto* values : {&a, &b, &c}) std::ranges::generate(*values, [&] { return rng.below(9) - 4; });
    auto expected = c;

    rt::detail::Product<E> p{rows, columns, depth};
    p.a = {rt::detail::In<E>(a.data()), (flip_a ? rows : depth) + rng.below(3), flip_a};
    p.b = {rt::detail::In<E>(b.data()), (flip_b ? depth : columns) + rng.below(3), flip_b};
    p.c = rt::detail::Out<E>(c.data());
    p.c_stride = columns + rng.below(3);
    p.accumulate = rng.below(2) == 1;
    p.count = 1 + rng.below(3);
    p.a_step = 50;
    p.b_step = 60;
    p.c_step = 70;

    const auto call = rt::detail::column_major(p);
    for (Int i = 0; i < call.count; ++i) {
      cblas_dgemm(CblasColMajor, call.transpose_a ? CblasTrans : CblasNoTrans,
                  call.transpose_b ? CblasTrans : CblasNoTrans, call.m, call.n, call.k, 1, call.a + i * call.a_step,
                  call.lda, call.b + i * call.b_step, call.ldb, call.beta, call.c + i * call.c_step, call.ldc);
    }
    const auto at = [](const rt::detail::Factor<E>& f, Int start, Int i, Int j) {
      return f.data[start + (f.transposed ? j * f.stride + i : i * f.stride + j)];
    };
    for (Int cell = 0; cell < p.count * rows * columns; ++cell) {
      const Int n = cell / (rows * columns), i = cell / columns % rows, j = cell % columns;
      double& sum = expected[n * p.c_step + i * p.c_stride + j];
      if (!p.accumulate) sum = 0;
      for (Int k = 0; k < depth; ++k) sum += at(p.a, n * p.a_step, i, k) * at(p.b, n * p.b_step, k, j);
    }
    CHECK((c == expected));
  }
  CHECK_FAILS(rt::ShapeError, "too large for cuBLAS",
              rt::detail::column_major(rt::detail::Product<E>{1LL << 31, 1, 1}));
}
