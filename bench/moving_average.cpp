// A moving average with a learned decay: by hand, as a formula for `rt::scan`, and as a step function for it.
#include <ragtag/benchmark.hpp>

#include "common.hpp"

namespace {

using Frames = rt::Tensor<float, Batch, Time, Hidden>;
using Decay = rt::Tensor<float, Hidden>;
constexpr std::size_t width = Hidden::extent;

Frames average_by_hand(const Frames& input, const Decay& decay) {
  Frames averages = rt::full_like(input, 0);
  float* h = averages.edit().data();
  const float* x = input.values().data();
  const float* const a = decay.values().data();
  for (const std::int64_t length : rt::lengths<Time>(input)) {
    std::array<float, width> state{};
    for (std::int64_t t = 0; t < length; ++t, x += width, h += width) {
      for (std::size_t i = 0; i < width; ++i) state[i] = a[i] * state[i] + (1 - a[i]) * x[i];
      std::ranges::copy(state, h);
    }
  }
  return averages;
}

/// g[t] = dh[t] + a g[t + 1];  dx[t] = (1 - a) g[t];  da = the sum of g[t] (h[t - 1] - x[t])
auto gradients_by_hand(const Frames& d_averages, const Frames& averages, const Frames& input, const Decay& decay) {
  Frames d_input = rt::full_like(input, 0);
  float* const dx = d_input.edit().data();
  const float* const dh = d_averages.values().data();
  const float* const h = averages.values().data();
  const float* const x = input.values().data();
  const float* const a = decay.values().data();
  const std::array<float, width> zeros{};
  std::array<float, width> da{};
  std::size_t start = 0;
  for (const std::int64_t length : rt::lengths<Time>(input)) {
    std::array<float, width> g{};
    for (auto t = static_cast<std::size_t>(length); t-- > 0;) {
      const std::size_t frame = (start + t) * width;
      const float* const before = t == 0 ? zeros.data() : h + frame - width;
      std::array<float, width> row;
      for (std::size_t i = 0; i < width; ++i) {
        g[i] = dh[frame + i] + a[i] * g[i];
        row[i] = (1 - a[i]) * g[i];
        da[i] += g[i] * (before[i] - x[frame + i]);
      }
      std::ranges::copy(row, dx + frame);
    }
    start += static_cast<std::size_t>(length);
  }
  return std::tuple{std::move(d_input), Decay{da}};
}

Frames by_hand(const Frames& x, const Decay& decay) {
  return rt::custom_op(average_by_hand, gradients_by_hand, x, decay);
}

Frames by_formula(const Frames& frames, const Decay& decay) {
  return rt::scan<Time>([](auto h, auto x, auto a) { return a * h + (1 - a) * x; }, {}, frames, decay).outputs;
}

Frames by_steps(const Frames& frames, const Decay& decay) {
  using Frame = rt::Tensor<float, Batch, Hidden>;
  const auto step = [&](const Frame& frame, Frame& state) {
    state = rt::fuse([](auto h, auto x, auto a) { return a * h + (1 - a) * x; }, state, frame, decay);
    return state;
  };
  const auto start = rt::zeros<float, Batch, Hidden>(rt::Size<Batch>{rt::size<Batch>(frames)});
  return rt::scan<Time>(frames, start, step).outputs;
}

}  // namespace

void add_moving_average() {
  const Frames x = frames_of<Hidden>();
  const Decay decay = rt::full<float, Hidden>(0.9);
  rt::add_comparison(
      "MovingAverage",
      {{"by hand", &by_hand, x, decay}, {"formula", &by_formula, x, decay}, {"steps", &by_steps, x, decay}});
}
