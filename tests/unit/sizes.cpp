// Run-time sizes and options that do not fit are refused, also where the arithmetic would go through.
#include "support.hpp"

TEST_CASE("a layer takes only the run-time size that it was made with") {
  const auto frames = [](int size) { return rt::zeros<float, Batch, Time, Any>(times(), rt::Size<Any>{size}); };
  const auto conv = rt::make(rt::Conv1d<Any, Any>{{.kernel = 3, .groups = rt::depthwise}}, seed, rt::Size<Any>{8});
  for (const int size : {0, 3, 4})
    CHECK_FAILS(rt::ShapeError, "Conv: Any has size", conv(frames(size), rt::over<Time>));
  const auto front = rt::make(rt::ConvSubsampling<Any, A>{}, seed, rt::Size<Any>{8});
  CHECK_FAILS(rt::ShapeError, "ConvSubsampling: Any has size 7", front(frames(7), rt::over<Time>));
  auto norm = rt::make(rt::GroupNorm<Any>{}, seed, rt::Size<Any>{8});
  norm.options.groups = 0;
  CHECK_FAILS(rt::ShapeError, "groups (0) must divide", norm(frames(8)));
}

TEST_CASE("a split into a ragged dim checks every sequence") {
  const auto rows = [](int count) { return rt::zeros<float, Batch, B>(rt::Size<Batch>{count}); };
  CHECK_FAILS(rt::ShapeError, "the parts of sequence 1 make 2",
              rt::split<B, Time, C>(rows(3), rt::Lengths<Time>{2, 1, 3}));
  CHECK(rt::lengths<Time>(rt::split<B, Time, C>(rows(2), rt::Lengths<Time>{2, 2})) == rt::Lengths<Time>{2, 2});
  CHECK(rt::size<Batch>(rt::split<B, Time, C>(rows(0), rt::Lengths<Time>{})) == 0);
}

TEST_CASE("a result's run-time dim needs its size") {
  const auto x = rt::zeros<float, Batch, B>(batch);
  CHECK_FAILS(rt::ShapeError, "top_k: Any has no fixed size", rt::top_k<Any, B>(x));
  CHECK_FAILS(rt::ShapeError, "slice_at: Any has no fixed size", rt::slice_at<Any, B>(x, std::array{0, 0, 0, 0}));
  CHECK_FAILS(rt::ShapeError, "windows: Any has no fixed size", rt::windows<Any>(x, rt::over<B>));
}

TEST_CASE("a list of paddings has one for each dim") {
  const auto conv = rt::make(rt::Conv2d<One, One>{{.kernel = {3, 5}, .padding = {1, 2}}}, seed);
  const auto y = conv(rt::zeros<float, Batch, Time, Keys, One>(times(), keys()), rt::over<Time, Keys>);
  CHECK((rt::lengths<Time>(y) == times() && rt::lengths<Keys>(y) == keys()));
}

TEST_CASE("log_mel's defaults follow a sample rate that is set later") {
  rt::LogMelOptions options;
  options.sample_rate = 4000;
  const auto second = rt::zeros<float, Batch, Time>(rt::Lengths<Time>{4000});
  CHECK(rt::lengths<Time>(rt::log_mel<A>(second, rt::over<Time>, options))[0] == 101);
}

TEST_CASE("a number that an integer tensor would round is refused") {
  const Tensor<std::int64_t, One> one{1};
  CHECK_FAILS(rt::Error, "below 2^53", one + 9007199254740993);
  CHECK_FAILS(rt::Error, "below 2^53", rt::where(one == 1, std::numeric_limits<std::int64_t>::max(), one));
}

TEST_CASE("weights of another size overlap as queries, keys and values") {
  const ScratchFolder folder;
  auto small = rt::make(rt::SelfAttention<One, One>{}, seed);
  small.in_proj_bias = Tensor<float, rt::detail::Times<One, 3>>{1, 2, 3};
  rt::save(small, folder / "small");
  auto grown = rt::make(rt::SelfAttention<C, One>{}, seed);
  rt::load(grown, folder / "small", {.misshapen = rt::Misshapen::overlap});
  CHECK(values_of(grown.in_proj_bias) == Values{1, 0, 2, 0, 3, 0});
}
