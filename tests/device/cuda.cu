// What only CUDA has.
#include <ragtag/device.hpp>

#include "support.hpp"

using Gpu = rt::Cuda<float>;

TEST_CASE("without a GPU, the first tensor is an error that says so" * doctest::test_suite("without_gpu")) {
  CHECK_FAILS(rt::Error, "there is no GPU", Tensor<Gpu, A>{1, 2, 3});
  CHECK_FAILS(rt::Error, "there is no GPU", rt::synchronize<Gpu>());
  CHECK(Tensor<float, A>{1, 2, 3}.values()[2] == 3);
  check_close(rt::dot<A>(Tensor<float, A>{1, 2, 3}, rt::exp(rt::zeros<float, A>())),
              {6});  // the CPU kernels, under nvcc
}

TEST_CASE("cuBLASLt is found, though only cuBLAS is linked" * doctest::test_suite("without_gpu")) {
  const rt::detail::LtFunctions found;
  CHECK((found.multiply && found.create_operation && found.destroy_operation && found.set_attribute &&
         found.create_layout && found.destroy_layout));
}

TEST_CASE("products keep float's precision unless TF32 is allowed") {
  const double fine = 1 + 0x1p-14;  // needs more than TF32's 10 bits
  const auto product = [&] {
    const auto x = rt::full<Gpu, Batch, Any>(fine, rt::Size<Batch>{256}, rt::Size<Any>{256});
    return rt::max(rt::dot<Any>(x, rt::ones<Gpu, Any, rt::Twin<Any>>(rt::Size<Any>{256})));
  };
  check_close(product(), {256 * fine}, 0);
  rt::allow_tf32(true);
  check_close(product(), {256 * fine}, 0x1p-10);
  rt::allow_tf32(false);
}
