#include <ragtag/speech.hpp>

#include "support.hpp"

TEST_CASE_TEMPLATE("a chunked Conformer layer sees its chunk and its history, whole or streamed", E, TEST_BACKENDS) {
  using Frames = Tensor<E, Batch, Time, B>;
  const auto chunked =
      rt::make(rt::ChunkedConformerLayer<B, C, A, E>{{.frames = 3, .history = 1}, {.kernel = 3}}, seed);
  rt::Rng rng{seed};
  const Frames x = rt::randn<E, Batch, Time, B>(rng, rt::Lengths<Time>{11, 0, 2, 6});
  const Frames whole = chunked(x, rt::over<Time>);

  const auto chunk_by_chunk = [&](const Frames& h, rt::Over<Time> over) {
    Frames joined = rt::slice<Time>(h, {.end = 0});
    for (int first = 0; first < 11; first += 3) {
      const int from = std::max(first - 3, 0);
      const Frames window = chunked.layer.self_attn(rt::slice<Time>(h, {.start = from, .end = first + 3}), over);
      joined = rt::concat<Time, Time, Time>(joined, rt::slice<Time>(window, {.start = first - from}));
    }
    return joined;
  };
  const auto plain = [&](const Frames& h) {
    return chunked.layer.run(h, rt::over<Time>, chunk_by_chunk, chunked.layer.depthwise_conv);
  };
  check_close(whole, values_of(plain(x)));
  check_close(gradient_of([&](const Frames& h) { return x * chunked(h, rt::over<Time>); }, x),
              values_of(gradient_of([&](const Frames& h) { return x * plain(h); }, x)));

  for (const int step : {1, 4, 7}) {
    typename decltype(chunked)::State state;
    Frames streamed = rt::slice<Time>(x, {.end = 0});
    for (int first = 0; first < 11; first += step) {
      streamed = rt::concat<Time, Time, Time>(
          streamed, chunked(rt::slice<Time>(x, {.start = first, .end = first + step}), rt::over<Time>, state));
      CHECK(rt::lengths<Time>(streamed)[0] == std::min(first + step, 11) / 3 * 3);
    }
    const Frames rest = rt::flush(chunked, rt::slice<Time>(x, {.end = 0}), rt::over<Time>, state);
    check_close(rt::concat<Time, Time, Time>(streamed, rest), values_of(whole));
  }
}
