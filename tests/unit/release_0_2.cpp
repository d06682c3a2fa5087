// The kinds of file that are new in 0.2 must load for ever. Those in tests/fixtures/release_0_2 are never written anew.
#include <ragtag/small.hpp>

#include "support.hpp"

TEST_CASE("quantised models of 0.2 keep their weights, in whichever instruction set they are read") {
  // They were saved with AVX-512. Beside each is what `rt::save` wrote of the same model.
  for (const std::string name : {"int8", "int8_blocks", "int4"}) {
    CAPTURE(name);
    const auto layer = rt::make_small(rt::Linear<Wide, B>{}, fixture_file("release_0_2/" + name + ".safetensors"),
                                      rt::Weights::compact);
    CHECK(rt::is_quantized(layer.weight));
    check_close(layer(rt::zeros<float, Wide>()), Values(4, 0.5));
    check_close(layer.weight, fixture_values("release_0_2/plain_" + name + ".safetensors", "weight"), 0);
  }
}
