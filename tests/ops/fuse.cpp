#include "pytorch.hpp"

TEST_CASE_TEMPLATE("operators align by tag and agree with PyTorch", E, TEST_ELEMENTS) {
  const auto frames = input<E, Batch, Time, A>(times());
  agrees("numbers", [](const auto& x) { return (2 - x) / 4 + 3 / -x * 0.5; }, input<E, Wide>());
  agrees("add_column", std::plus{}, frames, input<E, A>());
  agrees("subtract_row", std::minus{}, input<E, Batch, Time>(times()), frames);
  agrees("multiply_sequence", std::multiplies{}, frames, input<E, Batch, A>(batch));
  agrees("divide_batch", std::divides{}, frames, input<E, Batch>(batch));
  agrees("add_permuted", std::plus{}, frames, input<E, Batch, A, Time>(times()));
  agrees("multiply_scalar", std::multiplies{}, input<E, A, B>(), input<E>());
}

TEST_CASE_TEMPLATE("fused formulas agree with PyTorch", E, TEST_ELEMENTS) {
  const auto frames = input<E, Batch, Time, A>(times());
  agrees(
      "fuse",
      [](const auto&... xs) { return rt::fuse([](auto a, auto b, auto c) { return a * rt::sigmoid(b) + c; }, xs...); },
      frames, input<E, Batch, Time>(times()), input<E, A>());
  agrees(
      "outer",
      [](const auto&... xs) { return rt::fuse(rt::outer, [](auto a, auto b) { return rt::tanh(a + b); }, xs...); },
      frames, input<E, Batch, Keys, A>(keys()));
}

TEST_CASE_TEMPLATE("a tensor used twice gets both gradients", E, TEST_ELEMENTS) {
  const auto f = [](const auto& x) {
    auto h = x + x;
    h = h + h * x;
    h -= x;
    return h;
  };
  check_close(gradient_of(f, Tensor<E, A>{1, 2, 3}), {5, 9, 13});  // of x + 2 x^2
}

TEST_CASE_TEMPLATE("operands with equal totals but other lengths are refused", E, TEST_ELEMENTS) {
  const auto a = rt::ones<E, Batch, Time>(rt::Lengths<Time>{2, 3});
  CHECK_FAILS(rt::ShapeError, "+: Time of sequence 0 has length 2 on one side and 3 on the other",
              a + rt::ones<E, Batch, Time>(rt::Lengths<Time>{3, 2}));
  check_close(a + rt::ones<E, Batch, Time>(rt::Lengths<Time>{2, 3}), Values(5, 2));
  CHECK_FAILS(rt::ShapeError, "Time of sequence 0",
              rt::ones<E, Batch, Time, Keys>(rt::Lengths<Time>{2}, rt::Lengths<Keys>{3}) +
                  rt::ones<E, Batch, Time, Keys>(rt::Lengths<Time>{3}, rt::Lengths<Keys>{2}));
  CHECK_FAILS(rt::ShapeError, "*: Batch has size 2 on one side and 1 on the other",
              a * rt::ones<E, Batch>(rt::Size<Batch>{1}));
}
