#include "properties.hpp"
#include "pytorch.hpp"

TEST_CASE_TEMPLATE("sinusoidal positions agree with PyTorch", E, TEST_ELEMENTS) {
  agrees(
      "sinusoids", [](const auto& x) { return rt::add_sinusoidal_positions<Wide>(x, rt::over<Time>); },
      input<E, Batch, Time, Wide>(times()));
}

TEST_CASE_TEMPLATE("rotary positions keep sequences apart, in any order of dims", E, TEST_BACKENDS) {
  HOLDS(for_sequences, rt::rotate_by_position<B>(x, rt::over<Time>));
}

TEST_CASE("far positions follow the formula") {
  const auto x = rt::zeros<double, Batch, Time, B>(rt::Lengths<Time>{200});
  Values expected;
  for (int position = 5000; position < 5200; ++position)
    expected.insert(expected.end(),
                    {std::sin(position), std::cos(position), std::sin(position / 4.0), std::cos(position / 4.0)});
  check_close(rt::add_sinusoidal_positions<B>(x, rt::over<Time>, 16, 5000), expected);
}
