#include "pytorch.hpp"

TEST_CASE_TEMPLATE("reductions agree with PyTorch", E, TEST_ELEMENTS) {
  const auto wide = input<E, Batch, Time, Wide>(times());
  const auto frames = input<E, Batch, Time, A>(times());
  const auto channels = input<E, Batch, A, Time>(times());
  agrees("sum_time", [](const auto& x) { return rt::sum<Time>(x); }, wide);
  agrees("sum_feature", [](const auto& x) { return rt::sum<Wide>(x); }, wide);
  agrees("sum_apart", [](const auto& x) { return rt::sum<C, A>(x); }, input<E, A, B, C>());
  agrees("sum_before_time", [](const auto& x) { return rt::sum<A>(x); }, channels);
  agrees("mean_time", [](const auto& x) { return rt::mean<Time>(x); }, frames);
  agrees("mean_frames", [](const auto& x) { return rt::mean<Batch, Time>(x); }, channels);
  agrees("mean_all", [](const auto& x) { return rt::mean(x); }, frames);
  agrees("max_feature", [](const auto& x) { return rt::max<A>(x); }, frames);
  agrees("min_frames", [](const auto& x) { return rt::min<Batch, Time>(x); }, frames);
}

TEST_CASE_TEMPLATE("softmax and its kin agree with PyTorch", E, TEST_ELEMENTS) {
  const auto wide = input<E, Batch, Time, Wide>(times());
  agrees("softmax", [](const auto& x) { return rt::softmax<Wide>(x); }, wide);
  agrees("softmax_time", [](const auto& x) { return rt::softmax<Time>(x); }, input<E, Batch, Time, A>(times()));
  agrees("log_softmax", [](const auto& x) { return rt::log_softmax<Wide>(x); }, wide);
  agrees(
      "log_softmax_keys", [](const auto& x) { return rt::log_softmax<Keys>(x); },
      input<E, Batch, Time, Keys>(times(), keys()));
  agrees("logsumexp", [](const auto& x) { return rt::logsumexp<Wide>(x); }, input<E, Wide, A>());
}

TEST_CASE_TEMPLATE("reductions of nothing give their neutral value", E, TEST_ELEMENTS) {
  const Tensor<E, Batch, Time> x{{-3, -1}, rt::Lengths<Time>{0, 2}};
  check_close(rt::sum<Time>(x), {0, -4});
  check_close(rt::mean<Time>(x), {0, -2});
  check_close(rt::max<Time>(x), {-inf, -1});
  check_close(rt::min<Time>(x), {inf, -3});
  const auto none = rt::zeros<E, Batch, Time, A>(rt::Lengths<Time>{});
  check_close(rt::mean<Batch, Time>(none), {0, 0, 0});
  check_close(rt::softmax<A>(none), {});
}

TEST_CASE_TEMPLATE("equal maxima share the gradient, and a NaN is the maximum", E, TEST_ELEMENTS) {
  check_close(gradient_of([](const auto& x) { return rt::max(x); }, Tensor<E, A>{2, 1, 2}), {0.5, 0, 0.5});
  check_close(rt::max(Tensor<E, A>{2, nan_value, 3}), {nan_value});
}

TEST_CASE_TEMPLATE("argmax and argmin give the first extreme", E, TEST_ELEMENTS) {
  const Tensor<E, A, B> x{1, 5, 5, 0, -inf, -inf, -inf, -inf, 3, 0, nan_value, 9};
  CHECK(values_of(rt::argmax<B>(x)) == Values{1, 0, 2});
  CHECK(values_of(rt::argmin<A>(x)) == Values{1, 1, 2, 1});
  CHECK(rt::size<B>(rt::argmax<B>(x)) == 4);
  const Tensor<E, Batch, Time> ragged{{-3, -1, 7, 9, 8}, rt::Lengths<Time>{2, 0, 3}};
  CHECK(values_of(rt::argmax<Time>(ragged)) == Values{1, 0, 1});
  CHECK_FAILS(rt::ShapeError, "gather: label 0 is outside Time, which has 0 entries there",
              rt::gather(ragged, rt::argmax<Time>(ragged)));
  const auto nonempty = rt::take(ragged, std::array{0, 2});
  check_close(rt::gather(nonempty, Tensor<rt::Index<Time>, Batch>{{1, 2}, rt::lengths<Time>(nonempty)}), {-1, 8});
  CHECK_FAILS(rt::ShapeError, "Any has 0", rt::argmax<Any>(rt::zeros<E, A, Any>(rt::Size<Any>{0})));
}

TEST_CASE_TEMPLATE("softmax holds for masked rows, infinities and large offsets", E, TEST_ELEMENTS) {
  const Tensor<E, B, C> x{-inf, -inf, 0, -inf, inf, 5, 1e6, 1e6};
  check_close(rt::softmax<C>(x), {0, 0, 1, 0, 1, 0, 0.5, 0.5});
  check_close(rt::log_softmax<C>(x), {-inf, -inf, 0, -inf, 0, -inf, -std::log(2), -std::log(2)});
  check_close(rt::logsumexp<C>(x), {-inf, 0, inf, 1e6 + std::log(2)});
  const auto weighted = [](const auto& scores) { return rt::softmax<C>(scores) * Tensor<E, C>{1, 3}; };
  check_close(gradient_of(weighted, x), {0, 0, 0, 0, 0, 0, -0.5, 0.5});
}

TEST_CASE_TEMPLATE("long sums stay accurate", E, TEST_ELEMENTS) {
  const rt::Size<Any> count{1'000'003};
  check_close(rt::mean(rt::full<E, Any>(0.1, count)), {0.1});
  check_close(rt::mean<Any>(rt::full<E, Any, C>(0.1, count)), {0.1, 0.1});
}
