#include "pytorch.hpp"

TEST_CASE_TEMPLATE("slices, padding and upsampling agree with PyTorch", E, TEST_ELEMENTS) {
  const auto frames = input<E, Batch, Time, A>(times()),
             nonempty = input<E, Batch, Time, A>(rt::Lengths<Time>{3, 2, 1, 5});
  const auto sliced = [](rt::Slice range) { return [=](const auto& x) { return rt::slice<Time>(x, range); }; };
  const auto padded = [](rt::PadOptions options) { return [=](const auto& x) { return rt::pad<Time>(x, options); }; };
  const auto finer = [](rt::UpsampleMode mode) {
    return [=](const auto& x) { return rt::upsample<rt::To<B, Any>>(x, {3, mode}); };
  };
  agrees("slice", sliced({1, -1}), frames);
  agrees("slice_back", sliced({.start = -2, .step = -2}), frames);
  agrees("shift", [](const auto& x) { return rt::shift<Time>(x, 2, 7); }, frames);
  agrees("slice_at", [](const auto& x) { return rt::slice_at<C, Time>(x, std::array{2, 0, -1, 1}); }, frames);
  agrees("pad", padded({.left = 1, .right = 2, .value = -1}), frames);
  agrees("pad_reflect", padded({2, 4, rt::PadMode::reflect}), nonempty);
  agrees("pad_symmetric", padded({2, 4, rt::PadMode::symmetric}), nonempty);
  agrees("upsample_nearest", [](const auto& x) { return rt::upsample<Time>(x, {.factor = 3}); }, frames);
  agrees("upsample_bilinear", finer(rt::UpsampleMode::linear), input<E, B, A>());
  agrees("upsample_bicubic", finer(rt::UpsampleMode::cubic), input<E, B, A>());
  CHECK_FAILS(rt::Error, "slice: the step must not be 0", sliced({.step = 0})(frames));
  CHECK_FAILS(rt::Error, "pad: left must not be negative, but is -1", padded({.left = -1})(frames));
  CHECK_FAILS(rt::ShapeError, "slice: A has size 3, but the result needs 2", rt::slice<A>(frames, {.start = 1}));
}

TEST_CASE_TEMPLATE("running sums, reshapes and selections agree with PyTorch", E, TEST_ELEMENTS) {
  const auto frames = input<E, Batch, Time, A>(times());
  const Tensor<rt::Index<A>, Batch, Time> labels{{0, 2, 2, 1, 0, 2, 1, 1, 2}, times()};
  agrees(
      "cumsum", [](const auto& x) { return rt::cumsum<Time>(x, {.step = 0.5}); }, input<E, Batch, Time, Wide>(times()));
  agrees(
      "cumsum_back", [](const auto& x) { return rt::cumsum<Time>(x, {.reverse = true}); },
      input<E, Batch, A, Time>(times()));
  agrees("merge", [](const auto& x) { return rt::merge<Words, Time, A>(x); }, input<E, Batch, A, B, Time>(times()));
  agrees("expand", [](const auto& x) { return rt::expand<C>(x); }, frames);
  agrees("take", [](const auto& x) { return rt::take(x, std::array{3, 0, 3, 1}); }, frames);
  agrees("gather", [&](const auto& x) { return rt::gather(x, labels); }, frames);
  agrees("scatter_add", [&](const auto& x) { return rt::scatter_add(x, labels); }, input<E, Batch, Time, B>(times()));
  agrees("top_k", [](const auto& x) { return rt::top_k<C, Wide>(x).values; }, input<E, Batch, Time, Wide>(times()));
  agrees(
      "mask_select",
      [](const auto& x) {
        return rt::mask_select<Words>(x, rt::squeeze<One>(rt::slice<rt::To<A, One>>(x, {0, 1})) > 0);
      },
      frames);
  agrees(
      "where", [](const auto& x, const auto& y) { return rt::where(x > y, x, 2 * y); }, frames,
      input<E, Batch, Time>(times()));
  agrees("remainder", rt::remainder, input<E, Wide>(), input<E, Wide>());
  agrees("logsumexp_two", [](const auto& x) { return rt::logsumexp<A, C>(x); }, input<E, A, B, C>());
  agrees("glu", [](const auto& x) { return rt::glu<C, B>(x); }, input<E, Batch, Time, B>(times()));
}

TEST_CASE_TEMPLATE("a backward running sum starts at each sequence's own end", E, TEST_ELEMENTS) {
  const Tensor<E, Batch, Time> x{{1, 2, 10, 20, 30}, rt::Lengths<Time>{2, 3}};
  check_close(rt::cumsum<Time>(x, {.reverse = true}), {3, 2, 60, 50, 30});
  check_close(rt::flip<Time>(x), {2, 1, 30, 20, 10});
  check_close(rt::arange<E, Time>(rt::lengths<Time>(x)), {0, 1, 0, 1, 2});
}

TEST_CASE_TEMPLATE("masks compare and combine, and a NaN in the branch not taken goes nowhere", E, TEST_ELEMENTS) {
  const Tensor<E, B> x{-1, 0, 1, nan_value};
  CHECK(values_of(x == 0) == Values{0, 1, 0, 0});
  CHECK(values_of(x != 0) == Values{1, 0, 1, 1});
  CHECK(values_of(0 <= x) == Values{0, 1, 1, 0});
  CHECK(values_of(x < 0 || x >= 1) == Values{1, 0, 1, 0});
  CHECK(values_of(!(x > -1 && x < 1)) == Values{1, 0, 1, 1});
  check_close(rt::floor(x / 2) + 10 * rt::ceil(x / 2), {-1, 0, 10, nan_value});
  check_close(gradient_of([](const auto& a) { return rt::where(a > 0, a, 0); }, x), {0, 0, 1, 0});
  const auto root = rt::elementwise([](auto a) { return rt::where(a > 0, rt::sqrt(a), 5); });
  check_close(root(x), {5, 5, 1, 5});
  check_close(gradient_of(root, x), {0, 0, 0.5, 0});
  check_close(gradient_of(rt::elementwise([](auto a) { return a * (a > 0); }), Tensor<E, C>{-2, 2}), {0, 1});
}

TEST_CASE_TEMPLATE("gradients can be scaled, clipped, masked, filtered and replaced", E, TEST_ELEMENTS) {
  const Tensor<E, Batch, C> slopes{{-3, 0.5, 1, -1}, rt::Size<Batch>{2}}, x = rt::full_like(slopes, 7);
  const auto gradient = [&](const auto& f) {
    check_close(f(x), values_of(x));
    return gradient_of([&](const auto& a) { return f(a) * slopes; }, x);
  };
  check_close(gradient(rt::scale_gradient(-2)), {6, -1, -2, 2});
  check_close(gradient(rt::clip_gradient(-1, 0.75)), {-1, 0.5, 0.75, -1});
  check_close(gradient(rt::zero_gradient_outside(-1, 0.75)), {0, 0.5, 0, -1});
  check_close(gradient([&](const auto& a) { return rt::mask_gradient(a, slopes > 0); }), {0, 0.5, 1, 0});
  check_close(gradient([](const auto& a) { return rt::filter_gradient(a, 9); }), {0, 0, 1, -1});
  const auto guess = rt::full_like(x, 1);
  check_close(gradient([&](const auto& a) { return rt::synthetic_gradient(a, guess); }), {1, 1, 1, 1});
  check_close(gradient_of([&](const auto& g) { return rt::synthetic_gradient(x, g) * slopes; }, guess),
              {2, 0.25, 0, 1});
}
