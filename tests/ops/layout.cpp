#include "pytorch.hpp"

namespace {

struct Seven : rt::Dim<7> {};

}  // namespace

TEST_CASE_TEMPLATE("changes of layout agree with PyTorch", E, TEST_ELEMENTS) {
  const auto frames = input<E, Batch, Time, A>(times());
  agrees(
      "permute", [](const auto& x) { return rt::permute<Batch, Keys, Time, A>(x); },
      input<E, Batch, Time, A, Keys>(times(), keys()));
  agrees(
      "concat_features", [](const auto& x, const auto& y) { return rt::concat<Seven, A, B>(x, y); }, frames,
      input<E, Batch, B, Time>(times()));
  agrees(
      "concat_time", [](const auto& x, const auto& y) { return rt::concat<Words, Time, Keys>(x, y); }, frames,
      input<E, Batch, Keys, A>(keys()));
  agrees("to_padded", [](const auto& x) { return rt::to_padded<Time, Any>(x, -1); }, frames);
  agrees("from_padded", [](const auto& x) { return rt::from_padded<Six>(x, times()); }, input<E, Batch, Six, A>(batch));
  agrees("stack_frames", [](const auto& x) { return rt::stack_frames<Six, A>(x, rt::over<Time>, 2); }, frames);
}

TEST_CASE_TEMPLATE("changes of layout give the right lengths, and check sizes", E, TEST_ELEMENTS) {
  const auto frames = input<E, Batch, Time, A>(times());
  CHECK(rt::lengths<Words>(rt::concat<Words, Time, Keys>(frames, input<E, Batch, Keys, A>(keys()))) ==
        rt::Lengths<Words>{5, 2, 1, 8});
  CHECK(rt::lengths<Time>(rt::stack_frames<Any, A>(frames, rt::over<Time>, 2)) == rt::Lengths<Time>{1, 0, 0, 2});
  CHECK_FAILS(rt::ShapeError, "Time of sequence 3 has length 5, but B has size 4", rt::to_padded<Time, B>(frames));
  CHECK_FAILS(rt::ShapeError, "from_padded: Time of sequence 3",
              rt::from_padded<B>(input<E, Batch, B>(batch), times()));
  CHECK_FAILS(rt::ShapeError, "Seven has size 7, but the result needs 6",
              rt::stack_frames<Seven, A>(frames, rt::over<Time>, 2));
  CHECK_FAILS(rt::ShapeError, "B has size 4, but the result needs 5",
              rt::rename<Any, B>(input<E, Any>(rt::Size<Any>{5})));
}

TEST_CASE_TEMPLATE("rename and to pass gradients", E, TEST_ELEMENTS) {
  const auto f = [](const auto& x) { return rt::square(rt::to<double>(rt::rename<A, Any>(x))); };
  check_close(gradient_of(f, Tensor<E, A>{1, 2, 3}), {2, 4, 6});
}

TEST_CASE_TEMPLATE("log-mel features agree with torch.stft", E, TEST_ELEMENTS) {
  const auto samples = input<E, Batch, Time>(rt::Lengths<Time>{33, 0, 9, 20});
  const auto features = [](rt::LogMelOptions options) {
    return [=](const auto& x) { return rt::log_mel<Any>(x, rt::over<Time>, options, rt::Size<Any>{4}); };
  };
  agrees("log_mel", features({.sample_rate = 8000, .window = 12, .hop = 5}), samples);
  agrees("log_mel_odd", features({.sample_rate = 8000, .window = 14, .hop = 5, .fft_size = 17}), samples);
  CHECK_FAILS(rt::Error, "hop (-1)", features({.hop = -1})(samples));
  CHECK_FAILS(rt::Error, "9000 Hz", features({.high_hz = 9000})(samples));

  // Shorter than half a window, which torch.stft refuses.
  const auto tiny = rt::ones<E, Batch, Time>(rt::Lengths<Time>{1, 3});
  CHECK(rt::lengths<Time>(features({.window = 16, .hop = 2})(tiny)) == rt::Lengths<Time>{1, 2});
  CHECK(rt::check_gradient(features({.window = 16, .hop = 2, .offset = 1}), tiny));
}
