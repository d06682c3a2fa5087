// Streams give what the whole sequences give.
#include "support.hpp"

namespace {

/// Feeds each sequence in chunks of its own, whose sizes `next_size()` draws.
template <class Net, class E, class D, class F>
auto in_chunks(const Net& net, const Tensor<E, Batch, Time, D>& x, const F& next_size) {
  auto state = net.initial_state();
  const auto lengths = rt::lengths<Time>(x);
  const auto position = rt::arange<E, Time>(lengths);
  std::vector<std::int64_t> done(static_cast<std::size_t>(lengths.size()));
  const auto next_chunk = [&] {
    const Tensor<E, Batch> from{done, rt::Size<Batch>{done.size()}};
    for (auto& count : done) count += next_size();
    return rt::mask_select<Time>(x,
                                 position >= from && position < Tensor<E, Batch>{done, rt::Size<Batch>{done.size()}});
  };
  const auto none = rt::slice<Time>(x, {.end = 0});
  auto y = net(none, rt::over<Time>, state);
  while (std::ranges::min(done) < std::ranges::max(lengths))
    y = rt::concat<Time, Time, Time>(y, net(next_chunk(), rt::over<Time>, state));
  return rt::concat<Time, Time, Time>(y, rt::flush(net, none, rt::over<Time>, state));
}

template <class E, class Net>
void check_streams(Net unmade) {
  const auto net = rt::make(std::move(unmade), seed);
  rt::Rng rng{seed};
  const auto x = rt::randn<E, Batch, Time, B>(rng, rt::Lengths<Time>{17, 0, 1, 9});
  const auto whole = [&](const auto& input) { return rt::sin(net(input, rt::over<Time>)); };
  for (const int size : {1, 7, -1}) {
    CAPTURE(size);
    const auto chunked = [&](const auto& input) {
      return rt::sin(in_chunks(net, input, [&] { return size > 0 ? size : rng.below(5); }));
    };
    CHECK(rt::lengths<Time>(chunked(x)) == rt::lengths<Time>(whole(x)));
    check_close(chunked(x), values_of(whole(x)));
    check_close(gradient_of(chunked, x), values_of(gradient_of(whole, x)));
  }
}

/// A layer of a user's that looks ahead: y[t] = x[t - 1] - x[t + 2].
struct Difference {
  static constexpr bool keeps_dims = true;
  using State = rt::StreamBuffer;
  RAGTAG_MODULE();

  static auto of_padded(const auto& frames) {
    return rt::slice<Time>(frames, {.end = -3}) - rt::slice<Time>(frames, {.start = 3});
  }
  auto operator()(const auto& x, rt::Over<Time>) const { return of_padded(rt::pad<Time>(x, {.left = 1, .right = 2})); }
  auto operator()(const auto& chunk, rt::Over<Time> over, State& state) const {
    return of_padded(state.with_context(chunk, over, {.before = 1, .after = 2}));
  }
};

/// Another, which keeps its own frames and counts positions: y[t] = x[t - 1] t / 16.
struct WeightedDelay {
  static constexpr bool keeps_dims = true;
  struct State {
    rt::StreamBuffer previous;
    rt::StreamBuffer position;
    RAGTAG_STATE(previous, position);
  };
  RAGTAG_MODULE();

  auto operator()(const auto& x, rt::Over<Time> over) const {
    State state;
    return (*this)(x, over, state);
  }
  template <rt::AnyTensor X>
  X operator()(const X& chunk, rt::Over<Time> over, State& state) const {
    using E = rt::ElementOf<X>;
    const X frames = state.previous.prepend(chunk, over, 1);
    state.previous.keep_last(frames, over, 1);
    const Tensor<E, Batch> first{state.position.advance(chunk, over), rt::Size<Batch>{rt::size<Batch>(chunk)}};
    return rt::slice<Time>(frames, {.end = -1}) * (rt::arange<E, Time>(rt::lengths<Time>(chunk)) + first) / 16;
  }
};

}  // namespace

TEST_CASE_TEMPLATE("users' layers and normalised weights stream, and a layer that looks ahead sees the flush", E,
                   TEST_BACKENDS) {
  check_streams<E>(rt::residual(Difference{}) |
                   rt::WeightNorm{rt::Conv1d<B, B, E>{{.kernel = 3, .padding = rt::same}}} | WeightedDelay{});
}

TEST_CASE_TEMPLATE("convolutions stream, with any padding and stride", E, TEST_BACKENDS) {
  using Conv = rt::Conv1d<B, A, E>;
  check_streams<E>(Conv{{.kernel = 3, .dilation = 2, .padding = rt::causal}});
  check_streams<E>(Conv{{.kernel = 4, .stride = 3, .padding = rt::causal}});
  check_streams<E>(Conv{{.kernel = 2, .stride = 5}});
  check_streams<E>(Conv{{.kernel = 4, .stride = 2, .padding = rt::same}});
  check_streams<E>(Conv{{.kernel = 2, .padding = rt::sides(4, 3)}});
  CHECK_FAILS(rt::Error, "cannot stream",
              check_streams<E>(Conv{{.kernel = 3, .stride = 2, .padding = rt::same_tensorflow}}));
}

TEST_CASE_TEMPLATE("expressions stream, and branches wait for each other", E, TEST_BACKENDS) {
  const auto conv = [](rt::Padding padding) { return rt::Conv1d<B, B, E>{{.kernel = 5, .padding = padding}}; };
  check_streams<E>(rt::repeat(2, rt::residual(conv(rt::same) | rt::tanh)) | rt::Gru<B, B, E>{} |
                   rt::summed(conv(rt::sides(1, 3)), rt::Cumsum{{.step = 0.5}}, rt::LayerNorm<B, E>{}) |
                   rt::Lstm<B, A, E>{} | rt::Windows<C>{{.stride = 2}});
  CHECK_FAILS(rt::Error, "a reversed layer cannot stream",
              rt::make(rt::Gru<B, B, E>{{.reverse = true}}, seed)
                  .step(rt::zeros<E, Batch, B>(batch), *std::make_unique<rt::RecurrentState<E, Batch, B>>()));
}

TEST_CASE_TEMPLATE("causal attention streams", E, TEST_BACKENDS) {
  using Attention = rt::SelfAttention<B, C, E>;
  check_streams<E>(
      Attention{{.causal = true, .positions = rt::Positions::rotary}} | rt::SinusoidalPositions<B>{} |
      rt::TransformerEncoderLayer<B, C, A, E>{{.causal = true, .positions = rt::Positions::rotary, .window = 4}} |
      rt::ConformerLayer<B, C, A, E>{{.kernel = 3, .causal = true, .max_distance = 2}});
  rt::KeyValueCache<E> cache;
  CHECK_FAILS(rt::Error, "only causal attention can stream",
              rt::make(Attention{}, seed).step(rt::zeros<E, Batch, B>(batch), cache));
}

#ifndef TEST_ON_DEVICE

TEST_CASE("a buffer knows the last chunk, in whatever it is wrapped") {
  struct Last {
    using State = rt::StreamBuffer;
    RAGTAG_MODULE();
    auto operator()(const Tensor<double, Batch, Time>& x, rt::Over<Time>, State& state) const {
      return rt::full_like(x, state.ending() ? 1 : 0);
    }
  };
  const auto net = rt::repeat(1, rt::residual(Last{}));
  const Tensor<double, Batch, Time> x{{5}, rt::Lengths<Time>{1}};
  auto state = net.initial_state();
  check_close(net(x, rt::over<Time>, state), {5});
  check_close(rt::flush(net, x, rt::over<Time>, state), {6});
  check_close(net(x, rt::over<Time>, state), {5});
}

TEST_CASE("a flush gives all frames, also as the first call on any fresh state") {
  const auto net =
      rt::make(rt::Linear<B, B>{} | rt::repeat(2, rt::Conv1d<B, B>{{.kernel = 3, .padding = rt::same}}), seed);
  rt::Rng rng{seed};
  const auto x = rt::randn<float, Batch, Time, B>(rng, times());
  for (auto state : {net.initial_state(), {}}) {
    for (int again = 0; again < 2; ++again)
      check_close(rt::flush(net, x, rt::over<Time>, state), values_of(net(x, rt::over<Time>)));
  }
}

#endif
