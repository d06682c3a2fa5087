#include "support.hpp"

namespace {

Tensor<double, A> sample() { return {1, 2, 3}; }

}  // namespace

TEST_CASE("custom_op takes the user's gradient in each of its forms") {
  const auto cube = [](const auto& x) { return x * x * x; };
  CHECK(rt::check_gradient(
      [&](const auto& x) {
        return rt::custom_op(cube, [](const auto& dy, const auto& a) { return 3 * dy * a * a; }, x);
      },
      sample()));
  CHECK(rt::check_gradient(
      [](const auto& x) {
        return rt::custom_op(rt::exp, [](const auto& dy, const auto& y, const auto&) { return dy * y; }, x);
      },
      sample()));
  check_close(
      gradient_of([](const auto& x) { return rt::custom_op(rt::identity, [](const auto& dy) { return -dy; }, x); },
                  sample()),
      {-1, -1, -1});

  const auto product = [](const auto& a, const auto& b) {
    return rt::custom_op(
        std::multiplies{},
        [](const auto& dy, const auto& left, const auto& right) { return std::tuple{dy * right, rt::sum(dy * left)}; },
        a, b);
  };
  CHECK(rt::check_gradient(product, sample(), Tensor<double>{0.5}));
}

TEST_CASE("a custom gradient of the wrong size is refused") {
  const auto wrong = [](const auto& x) {
    return rt::custom_op(rt::identity, [](const auto&) { return rt::zeros<double, Any>(rt::Size<Any>{1}); }, x);
  };
  CHECK_FAILS(rt::ShapeError, "custom_op's gradient: Any has size 3", gradient_of(wrong, rt::rename<A, Any>(sample())));
}

TEST_CASE("what a custom op writes by hand is not copied") {
  const double* written = nullptr;
  const auto doubled = [&written](const auto& x) {
    auto y = rt::full_like(x, 0);
    const auto out = y.edit();
    std::ranges::transform(x.values(), out.begin(), [](double value) { return 2 * value; });
    written = out.data();
    return y;
  };
  rt::Tape tape;
  const auto x = tape.watch(sample());
  const auto y = rt::custom_op(doubled, doubled, x);
  CHECK(y.values().data() == written);
  const auto gradients = tape.gradients(rt::sum(y));
  CHECK(gradients[x].values().data() == written);
  check_close(gradients[x], {2, 2, 2});
}
