#include "ulps.hpp"

using namespace ulps;

// MinGW's sine of a long double reduces its angle with 66 bits of pi, and so is no reference for doubles.
#ifdef __MINGW32__
#define WITH_A_REFERENCE float
#else
#define WITH_A_REFERENCE float, double
#endif

TEST_CASE_TEMPLATE("sin and cos are within their bounds, at any angle and near their zeros", T, WITH_A_REFERENCE) {
  Values quarter_turns(sample_count);
  for (std::size_t i = 0; i < quarter_turns.size(); ++i) quarter_turns[i] = static_cast<double>(i) * std::acos(0.0);
  for (const Values& points : {up_to(7), up_to(7e3), up_to(2e8), up_to(1e30), quarter_turns}) {
    CHECK(worst_ulps<T>(rt::sin, [](Exact x) { return std::sin(x); }, points) < 3);
    CHECK(worst_ulps<T>(rt::cos, [](Exact x) { return std::cos(x); }, points) < 3);
  }
  check_close(rt::sin(tensor_of<T>({0, inf, nan_value})), {0, nan_value, nan_value}, 0);
  check_close(rt::cos(tensor_of<T>({0, -inf, nan_value})), {1, nan_value, nan_value}, 0);
}
