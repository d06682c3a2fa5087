#include "cpu_kernels.hpp"

using namespace cpu_kernels;

TEST_CASE("power spectra are those of the discrete Fourier transform") {
  rt::Rng rng{seed};
  for (const Int size : {4, 6, 8, 14, 60, 400, 512}) {
    CAPTURE(size);
    REQUIRE(core::has_fast_transform(size));
    const Int length = size - size / 5;
    const Int bins = size / 2 + 1;
    const Int count = size < 100 ? 70 : 3;
    core::List<double> window(length);
    for (double& value : window) value = rng.uniform() / std::sqrt(static_cast<double>(length));
    const auto frames = noise<float>(count * length, rng);

    Values actual(static_cast<std::size_t>(count * bins));
    core::PowerSpectrum<float>(window, size)
        .for_each_block(frames.read(), count, [&](Int first, Int rows, const core::Factor<float>& powers) {
          for (Int i = 0; i < rows * bins; ++i)
            actual.data()[first * bins + i] = *core::view_of(powers).from(i / bins, i % bins).data;
        });
    Values expected;
    for (Int i = 0; i < count * bins; ++i) {
      double real = 0;
      double imaginary = 0;
      for (Int t = 0; t < length; ++t) {
        const double angle = 2 * std::numbers::pi * static_cast<double>(i % bins * t) / static_cast<double>(size);
        real += window[t] * frames.read()[i / bins * length + t] * std::cos(angle);
        imaginary += window[t] * frames.read()[i / bins * length + t] * std::sin(angle);
      }
      expected.push_back(real * real + imaginary * imaginary);
    }
    check_close(actual, expected, tolerance<float>);
  }
  for (const Int size : {1, 2, 17, 22}) CHECK(!core::has_fast_transform(size));
}
