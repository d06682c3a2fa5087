// Loops and streams give what the whole sequences give.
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

template <class E>
struct TinyDecoder {
  rt::Embedding<A, B, E> embedding;
  rt::SinusoidalPositions<B> positions;
  rt::TransformerDecoderLayer<B, C, A, E> layer{{.positions = rt::Positions::rotary}};
  rt::Linear<B, A, E> output;
  RAGTAG_MODULE(embedding, positions, layer, output);

  using State = std::pair<rt::SinusoidalPositions<B>::State, typename rt::TransformerDecoderLayer<B, C, A, E>::State>;

  Tensor<E, Batch, A> operator()(const Tensor<rt::Index<A>, Batch>& last, State& state) const {
    return output(layer.step(positions.step(embedding(last), state.first), state.second));
  }
  auto whole(const Tensor<rt::Index<A>, Batch, Words>& labels, const Tensor<E, Batch, Keys, B>& memory) const {
    return output(layer(positions(embedding(labels), rt::over<Words>), memory, rt::over<Words, Keys>));
  }
  State start(const Tensor<E, Batch, Keys, B>& memory) const {
    return {{}, layer.initial_state(memory, rt::over<Keys>)};
  }
};

}  // namespace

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
  check_streams<E>(Attention{{.causal = true, .positions = rt::Positions::rotary}} | rt::SinusoidalPositions<B>{} |
                   rt::TransformerEncoderLayer<B, C, A, E>{{.causal = true}} |
                   rt::ConformerLayer<B, C, A, E>{{.kernel = 3, .causal = true, .max_distance = 2}});
  rt::KeyValueCache<E> cache;
  CHECK_FAILS(rt::Error, "only causal attention can stream",
              rt::make(Attention{}, seed).step(rt::zeros<E, Batch, B>(batch), cache));
}

TEST_CASE_TEMPLATE("a scan over an LSTM's step is the LSTM, in either direction", E, TEST_BACKENDS) {
  rt::Rng rng{seed};
  const auto x = rt::randn<E, Batch, Time, B>(rng, times());
  auto lstm = rt::make(rt::Lstm<B, A, E>{}, seed);
  for (const bool reverse : {false, true}) {
    const auto scanned = [&](const auto& input) {
      lstm.options.reverse = false;
      const auto [y, last] =
          rt::scan<Time>(input, lstm.initial_state(),
                         [&](const auto& frame, auto& state) { return lstm.step(frame, state); }, {reverse});
      return y + last.cell;
    };
    const auto fused = [&](const auto& input) {
      lstm.options.reverse = reverse;
      auto state = lstm.initial_state();
      const auto y = lstm.with_state(input, rt::over<Time>, state);
      return y + state.cell;
    };
    check_close(scanned(x), values_of(fused(x)));
    check_close(gradient_of(scanned, x), values_of(gradient_of(fused, x)));
  }
}

TEST_CASE_TEMPLATE("a decoder with caches scans and searches as it runs whole", E, TEST_BACKENDS) {
  rt::Rng rng{seed};
  const auto memory = rt::randn<E, Batch, Keys, B>(rng, keys());
  const auto decoder = rt::make(TinyDecoder<E>{}, seed);
  const auto labels = transcripts<A>({{0, 1, 2}, {}, {1}, {2, 2, 0, 1, 1}});
  // Rows 0 and 3 share their memory, so their gradients meet.
  const std::array rows{3, 1, 2, 3};
  const auto scanned = [&](const auto& m) {
    return rt::sin(rt::scan<Words>(labels, rt::take(decoder.start(m), rows), decoder).outputs);
  };
  const auto whole = [&](const auto& m) { return rt::sin(decoder.whole(labels, rt::take(m, rows))); };
  check_close(scanned(memory), values_of(whole(memory)));
  check_close(gradient_of(scanned, memory), values_of(gradient_of(whole, memory)));

  const Tensor<rt::Index<A>, Batch> start{{0, 0, 0, 0}, batch};
  const auto found =
      rt::beam_search<Words>(start, decoder.start(memory), decoder, {.max_length = 9, .beam = 5, .n_best = 3});
  REQUIRE(found.sources.size() == 12);
  const auto logits = decoder.whole(rt::shift<Words>(found.labels, 1), rt::take(memory, found.sources));
  check_close(-rt::sum<Words>(rt::cross_entropy(logits, found.labels)), values_of(found.scores));
}
