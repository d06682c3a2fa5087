#include "support.hpp"

TEST_CASE("check_op finds a wrong gradient, a leak between sequences and a reliance on order") {
  check_message(rt::check_op<double, Time, A>([](const auto& x) { return x * rt::detach(x); }).message,
                "the gradient is wrong");
  check_message(rt::check_op<double, Time, A>([](const auto& x) { return x - rt::mean(x); }).message,
                "differs between NaN neighbours");
  const auto by_position = [](const auto& x) {
    return rt::cumsum<rt::detail::Last<rt::detail::DimsOf<decltype(x)>>>(x);
  };
  check_message(rt::check_op<double, Time, A>(by_position).message, "permuted dims");
  const auto by_precision = []<class E, class... Ds>(const Tensor<E, Ds...>& x) { return x * sizeof(E); };
  check_message(rt::check_op<float, Time, Any>(by_precision, {}, rt::Size<Any>{2}).message, "differs from double");
}
