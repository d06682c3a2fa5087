// The losses of docs/from-returnn.md that are a line or two of other functions, and those that run on the host.
#include "support.hpp"

namespace {

using Frames = Tensor<double, Batch, Time, C>;
using Labels = Tensor<rt::Index<C>, Batch, Time>;

rt::Lengths<Time> two_and_one() { return rt::Lengths<Time>{2, 1}; }
Frames probabilities() { return {{0.2, 0.8, 0.5, 0.5, 0.9, 0.1}, two_and_one()}; }
Labels truth() { return {{1, 0, 1}, two_and_one()}; }

}  // namespace

TEST_CASE("cross-entropy takes sparse targets, a time limit, any activation, and several sources") {
  const Frames logits = rt::log(probabilities());
  const Tensor<rt::Index<Time>, Batch, Words> at{{1, 0, 0}, rt::Lengths<Words>{2, 1}, two_and_one()};
  const Tensor<double, Batch, Words> weights{{2, 3, 1}, rt::Lengths<Words>{2, 1}};
  check_close(weights * rt::cross_entropy(rt::gather(logits, at), transcripts<C>({{0, 0}, {1}})),
              {-2 * std::log(0.5), -3 * std::log(0.2), -std::log(0.1)});
  check_close(3 * rt::mean(rt::slice<Time>(rt::cross_entropy(logits, truth()), {.end = 1})), {-1.5 * std::log(0.08)});
  check_close(rt::cross_entropy(rt::log(rt::square(Tensor<double, C>{1, -3})), Tensor<rt::Index<C>>{1}),
              {-std::log(0.9)});
  check_close(rt::exp(-(rt::cross_entropy(logits, truth()) + rt::cross_entropy(-logits, truth())) / 2),
              {0.4, 0.5, 0.3});
  check_close(rt::sum<Time>(rt::softmax<C>(logits) / Tensor<double, C>{0.25, 0.75}),
              {2.8, 1.3 / 0.75, 3.6, 0.1 / 0.75});
}

TEST_CASE("sequences without labels count their entropy") {
  const Frames logits = rt::log(probabilities());
  const Tensor<rt::Mask<double>, Batch> labelled{{0, 1}, rt::Size<Batch>{2}};
  check_close(rt::where(labelled, rt::cross_entropy(logits, truth()), rt::entropy<C>(logits)),
              {-0.2 * std::log(0.2) - 0.8 * std::log(0.8), std::log(2), -std::log(0.1)});
  check_close(rt::mse_loss<C>(probabilities(), rt::one_hot<double>(truth())), {0.04, 0.25, 0.81});
}

TEST_CASE("a loss takes its error signal from an alignment, and CTC a focal factor") {
  const Frames logits = rt::log(probabilities());
  const auto words = transcripts<C>({{1}, {1}});
  const auto [alignment, value] = rt::ctc_soft_align(logits, words, {.blank = 0});
  const auto expected =
      values_of(gradient_of([&](const Frames& x) { return rt::ctc_loss(x, words, {.blank = 0}); }, logits));
  const auto via = [&, a = alignment, v = value](const Frames& x) {
    return rt::surrogate_loss(v, x, rt::softmax<C>(x) - a);
  };
  check_close(via(logits), {-std::log(0.9), -std::log(0.1)});
  check_close(gradient_of(via, logits), expected);
  check_close(rt::take(rt::cross_entropy<C>(logits, alignment, {.focal = 2}), std::array{1}), {-0.81 * std::log(0.1)});
  check_close(rt::mean<Batch, Time>(alignment), {0.5 / 2.7, 2.2 / 2.7});
}

TEST_CASE("labels are mapped before their edit distance") {
  const Tensor<rt::Index<C>, B> map{0, 0, 1, 1};
  CHECK(values_of(rt::edit_distance(rt::gather(map, transcripts<B>({{0, 2, 3}})), transcripts<C>({{0, 1, 0}}))) ==
        Values{1});
}

TEST_CASE("BLEU agrees with RETURNN, by sentence and by corpus") {
  const Transcripts said{{0, 1, 2, 3, 0, 4}, {0, 1, 2}, {0, 1}}, heard{{0, 1, 3, 0, 0, 4}, {0, 1}, {1, 0, 2}};
  Values scores = values_of(rt::bleu(transcripts<Six>(heard), transcripts<Six>(said)));
  rt::Bleu corpus;
  for (std::size_t i = 0; i < said.size(); ++i) corpus.add(heard[i], said[i]);
  scores.push_back(corpus.score());
  check_close(scores, fixture_values("returnn.safetensors", "bleu"), tolerance<float>);
  CHECK(rt::Bleu{}.score() == 0);
}

TEST_CASE("automata are read from OpenFst's text, however it was saved") {
  const auto summary = [](const rt::Automaton& automaton) {
    std::string text = std::to_string(automaton.start);
    for (const auto& arc : automaton.arcs)
      text += rt::detail::text(" ", arc.from, ">", arc.to, ":", arc.emission, "/", arc.cost);
    for (const auto& end : automaton.finals) text += rt::detail::text(" ", end.state, "/", end.cost);
    return text;
  };
  const std::string expected = "3 3>1:0/0 1>1:4/0.5 1/inf 3/0";
  const ScratchFolder folder;
  CHECK(summary(rt::parse_openfst("3\t1\t1\t7\n1\t1\t5\t0\t0.5\n1\tInfinity\n3\n")) == expected);
  CHECK(summary(rt::load_openfst(folder.write("a.txt", "\xEF\xBB\xBF 3  1 1\r\n\r\n1 1 5 5e-1 \r\n1 inf\r\n3"))) ==
        expected);
  CHECK(summary(rt::parse_openfst("3 1 a 0\n1 1 b 0.5\n1 inf\n3", {.classes = {{"a", 0}, {"b", 4}}})) == expected);
  CHECK(summary(rt::parse_openfst("0 1 1 2\n1", {.acceptor = true})) == "0 0>1:0/2 1/0");
  CHECK_FAILS(rt::FileError, ":2: this arc takes no frame", rt::parse_openfst("0 1 1\n1 2 0\n2"));
  CHECK_FAILS(rt::FileError, ":1: expected a label's number, but found 'a'", rt::parse_openfst("0 1 a\n1"));
  CHECK_FAILS(rt::FileError, ":2: expected a cost, but found '0,5'", rt::parse_openfst("0 1 1\n1 0,5"));
  CHECK_FAILS(rt::FileError, "has no final state", rt::parse_openfst(""));
}
