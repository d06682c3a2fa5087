#include "support.hpp"

namespace {

/// Sequences of 5, 0 and 2 frames, each with one word.
rt::Corpus counting_corpus() {
  return {
      {"a", "b", "c"},
      {{"data", rt::stream_of(Tensor<double, Batch, Time>{Values{1, 2, 3, 4, 5, 6, 7}, rt::Lengths<Time>{5, 0, 2}})},
       {"word", rt::stream_of(Tensor<double, Batch>{Values{10, 20, 30}, rt::Size<Batch>{3}})}}};
}

std::vector<Values> arrays_of(const rt::DataStream& stream) {
  std::vector<Values> arrays;
  for (std::int64_t i = 0; i < stream.sequences; ++i)
    stream.read(i, arrays.emplace_back(stream.shape(i).empty() ? 1 : stream.shape(i)[0]));
  return arrays;
}

}  // namespace

TEST_CASE("chunks overlap, end with their sequence, and share what a sequence has only once") {
  const rt::Corpus chunks = rt::chunked(counting_corpus(), {.size = 3, .step = 2});
  CHECK(chunks.names == std::vector<std::string>{"a/0", "a/2", "a/4", "c/0"});
  CHECK(arrays_of(chunks.streams.at("data")) == std::vector<Values>{{1, 2, 3}, {3, 4, 5}, {5}, {6, 7}});
  CHECK(arrays_of(chunks.streams.at("word")) == std::vector<Values>{{10}, {10}, {10}, {30}});
  CHECK(arrays_of(rt::chunked(counting_corpus(), {.size = 3, .least = 2}).streams.at("data")) ==
        std::vector<Values>{{1, 2, 3}, {6, 7}});

  rt::Corpus uneven = counting_corpus();
  uneven.streams["word"] = rt::stream_of(rt::zeros<double, Batch, Time>(rt::Lengths<Time>{2, 0, 2}));
  CHECK_FAILS(rt::ShapeError, "'a' has 2 frames of 'word', but 5 of 'data'", rt::chunked(uneven, {.size = 3}));
}

TEST_CASE("no_longer_than leaves a long sequence out of every stream") {
  const rt::Corpus kept = rt::no_longer_than(counting_corpus(), "data", 2);
  CHECK(kept.names == std::vector<std::string>{"b", "c"});
  CHECK(arrays_of(kept.streams.at("word")) == std::vector<Values>{{20}, {30}});
}
