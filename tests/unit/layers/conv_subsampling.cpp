#include "properties.hpp"
#include "pytorch.hpp"

TEST_CASE_TEMPLATE("subsampling agrees with PyTorch", E, TEST_ELEMENTS) {
  module_agrees("subsampling", rt::make(rt::ConvSubsampling<Six, A, E>{{.channels = 2}}, seed), applied_over_time,
                input<E, Batch, Time, Six>(rt::Lengths<Time>{9, 0, 1, 4}));
}

TEST_CASE_TEMPLATE("subsampling and an encoder layer keep sequences apart, in any order of dims", E, TEST_BACKENDS) {
  HOLDS(for_sequences, rt::make(rt::ConvSubsampling<B, B, T>{{2}} | rt::TransformerEncoderLayer<B, C, A, T>{}, seed)(
                           x, rt::over<Time>));
}

#ifndef TEST_ON_DEVICE

TEST_CASE("subsampling takes only the run-time size that it was made with") {
  const auto frames = [](int size) { return rt::zeros<float, Batch, Time, Any>(times(), rt::Size<Any>{size}); };
  const auto front = rt::make(rt::ConvSubsampling<Any, A>{}, seed, rt::Size<Any>{8});
  CHECK_FAILS(rt::ShapeError, "ConvSubsampling: Any has size 7", front(frames(7), rt::over<Time>));
}

TEST_CASE("subsampling gives a large batch the same in inference, one sequence at a time, as on a tape") {
  const auto layer = rt::make(rt::ConvSubsampling<Any, B>{{.channels = 16}}, seed, rt::Size<Any>{81});
  rt::Rng rng{seed};
  const auto x = rt::randn<float, Batch, Time, Any>(rng, rt::Lengths<Time>{20'001, 0, 3, 6'002}, rt::Size<Any>{81});
  const auto one_by_one = layer(x, rt::over<Time>);
  const rt::Tape tape;
  const auto at_once = layer(x, rt::over<Time>);
  CHECK(rt::lengths<Time>(one_by_one) == rt::lengths<Time>(at_once));
  CHECK((values_of(one_by_one) == values_of(at_once)));
}

#endif
