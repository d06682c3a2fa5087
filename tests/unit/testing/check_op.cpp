#include "support.hpp"

TEST_CASE("a layer in float is checked against its own conversion to double") {
  CHECK(rt::check_op<float, Time, A>(rt::make(rt::Linear<A, B>{}, seed)));
}

TEST_CASE("check_op finds a wrong gradient, a leak between sequences and a reliance on order") {
  check_message(rt::check_op<double, Time, A>([](const auto& x) { return x * rt::detach(x); }).message,
                "the gradient is wrong");
  check_message(rt::check_op<double, Time, A>([](const auto& x) { return x - rt::mean(x); }).message,
                "differs between NaN neighbours");
  const auto by_position = [](const auto& x) { return rt::cumsum<rt::detail::Last<rt::DimsOf<decltype(x)>>>(x); };
  check_message(rt::check_op<double, Time, A>(by_position).message, "permuted dims");
  const auto by_precision = []<class E, class... Ds>(const Tensor<E, Ds...>& x) { return x * sizeof(E); };
  check_message(rt::check_op<float, Time, Any>(by_precision, {}, rt::Size<Any>{2}).message, "differs from double");
}

namespace {

/// x * factor, whose backward pass gives the factor `share` of its gradient.
struct Scale {
  double share = 1;
  rt::Param<double, A> factor;
  RAGTAG_MODULE(share, factor);

  auto operator()(const auto& input) const {
    return rt::custom_op([](const auto& x, const auto& a) { return x * a; },
                         [kept = share](const auto& dy, const auto& x, const auto& a) {
                           return std::tuple{dy * a, kept * rt::sum<Batch, Time>(dy * x)};
                         },
                         input, factor);
  }
};

}  // namespace

TEST_CASE("check_op finds a wrong gradient of a parameter, in a layer or behind a function, and leaves its values") {
  Scale layer = rt::make(Scale{}, seed);
  const Values before = values_of(layer.factor);
  const auto call = [&](const auto& x) { return layer(x); };
  CHECK(rt::check_op<double, Time, A>(layer));
  layer.share = 0;
  check_message(rt::check_op<double, Time, A>(layer).message, "the gradient is wrong: factor");
  check_message(rt::check_op<double, Time, A>(call).message, "the gradient is wrong: a parameter over [A 3]");
  CHECK(values_of(layer.factor) == before);
}

TEST_CASE("check_op in float finds a gradient that is as wrong in double") {
  check_message(rt::check_op<float, Time, A>([](const auto& x) { return x * rt::detach(x); }).message,
                "the gradient is wrong");
}
