#include <numeric>

#include "pytorch.hpp"

TEST_CASE_TEMPLATE("permute agrees with PyTorch", E, TEST_ELEMENTS) {
  agrees(
      "permute", [](const auto& x) { return rt::permute<Batch, Keys, Time, A>(x); },
      input<E, Batch, Time, A, Keys>(times(), keys()));
}

#ifndef TEST_ON_DEVICE

TEST_CASE("permutations convert implicitly, labels too") {
  const Tensor<float, A, C> x = Tensor<float, C, A>{1, 2, 3, 4, 5, 6};
  CHECK(values_of(x) == Values{1, 4, 2, 5, 3, 6});
  const Tensor<rt::Index<B>, A, C> labels = Tensor<rt::Index<B>, C, A>{0, 1, 2, 3, 3, 3};
  CHECK(values_of(labels) == Values{0, 3, 1, 3, 2, 3});
  CHECK(rt::size<B>(labels) == 4);
}

#endif

TEST_CASE("a transpose is right in its whole tiles and at their edges, in both directions") {
  using rt::detail::Int;
  for (const auto& [rows, columns] : {std::pair<Int, Int>{16, 16}, {15, 40}, {37, 50}, {64, 17}}) {
    std::vector<float> values(static_cast<std::size_t>(rows * columns));
    std::iota(values.begin(), values.end(), 0.0F);
    rt::detail::Box box;
    box.add({.extent = columns, .from_stride = 1, .to_stride = rows});
    box.add({.extent = rows, .from_stride = columns, .to_stride = 1});
    std::vector<float> turned(values.size());
    std::vector<float> expected(values.size());
    for (Int i = 0; i < rows * columns; ++i) expected.data()[i % columns * rows + i / columns] = values.data()[i];
    copy_boxes(rt::detail::Backend<float>{}, {box}, values.data(), turned.data());
    CHECK(turned == expected);
    copy_boxes(rt::detail::Backend<float>{}, rt::detail::reversed({box}), expected.data(), turned.data());
    CHECK(turned == values);
  }
}
