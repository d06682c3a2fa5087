#include <ragtag/speech.hpp>

#include "support.hpp"

TEST_CASE("an attention decoder's loss is that of decoding one label after the other") {
  using Decoder = rt::AttentionDecoder<A, B, C, A, double>;
  const auto decoder = rt::make(Decoder{1}, seed);
  rt::Rng rng{seed};
  const auto memory = rt::randn<double, Batch, Time, B>(rng, rt::Lengths<Time>{4, 2});
  const Transcripts said{{2, 0, 0}, {}};
  Values expected;
  for (std::vector<int> labels : said) {
    const auto own = rt::take(memory, std::array{expected.size()});
    auto state = decoder.layers[0].initial_state(rt::add_sinusoidal_positions<B>(own, rt::over<Time>), rt::over<Time>);
    labels.push_back(3);
    expected.push_back(0);
    for (int position = 0, last = 3; const int label : labels) {
      const auto embedded = decoder.embedding(transcripts<Decoder::Classes>({{std::exchange(last, label)}}));
      const auto x = rt::add_sinusoidal_positions<B>(embedded, rt::over<Words>, 10000, position++);
      const auto logits = decoder.output(decoder.norm(decoder.layers[0](x, rt::over<Words>, state)));
      expected.back() -= values_of(rt::log_softmax<Decoder::Classes>(logits)).data()[label];
    }
  }
  const auto labels = transcripts<A>(said);
  check_close(rt::sum<Words>(rt::cross_entropy(decoder(memory, labels), Decoder::targets(labels))), expected);
}
