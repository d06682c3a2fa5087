#include "support.hpp"

TEST_CASE_TEMPLATE("tensors become a ragged batch, and get their gradients", E, TEST_BACKENDS) {
  using Sequence = Tensor<E, Any, C>;
  rt::Tape tape;
  const std::vector<Sequence> sequences{tape.watch(Sequence{{1, 2, 3, 4}, rt::Size<Any>{2}}),
                                        rt::zeros<E, Any, C>(rt::Size<Any>{0}),
                                        tape.watch(Sequence{{5, 6}, rt::Size<Any>{1}})};
  const auto x = rt::from_sequences<E, Batch, Time, C>(sequences);
  CHECK(rt::to_string(x) == "[Batch 3, Time {2, 0, 1}, C 2] {1, 2, 3, 4, 5, 6}");
  const auto gradients = tape.gradients(rt::sum(x * x));
  CHECK(values_of(gradients[sequences[0]]) == Values{2, 4, 6, 8});
  CHECK(values_of(gradients[sequences[2]]) == Values{10, 12});
}

TEST_CASE_TEMPLATE("vectors become a ragged batch", E, TEST_BACKENDS) {
  const std::vector<Values> sequences{{1, 2, 3, 4}, {}, {5, 6}};
  CHECK(rt::to_string(rt::from_sequences<E, Batch, Time, Any>(sequences, rt::Size<Any>{2})) ==
        "[Batch 3, Time {2, 0, 1}, Any 2] {1, 2, 3, 4, 5, 6}");
}

#ifndef TEST_ON_DEVICE
TEST_CASE("sequences may be spans, labels, of one size, or none") {
  const float values[]{1, 2, 3, 4};
  const std::array spans{std::span<const float>(values, 2), std::span<const float>(values + 2, 2)};
  CHECK(rt::to_string(rt::from_sequences<float, Batch, C>(spans)) == "[Batch 2, C 2] {1, 2, 3, 4}");
  CHECK(rt::to_string(rt::from_sequences<float, Batch, Time, C>(std::vector<Values>{})) ==
        "[Batch 0, Time {}, C 2] {}");

  const auto words = rt::from_sequences<rt::Index<Any>, Batch, Words>(Transcripts{{3, 1}, {4}}, rt::Size<Any>{5});
  CHECK(lists_of(words) == Transcripts{{3, 1}, {4}});
  CHECK(rt::size<Any>(words) == 5);

  using Labels = Tensor<rt::Index<Any>, C>;
  std::vector<Labels> labels{Labels{{0, 1}, rt::Size<Any>{2}}};
  CHECK(rt::size<Any>(rt::from_sequences<rt::Index<Any>, Batch, Words>(labels)) == 2);
  labels.push_back(Labels{{0, 6}, rt::Size<Any>{7}});
  CHECK_FAILS(rt::ShapeError, "Any has size 2, but 7 in sequence 1",
              rt::from_sequences<rt::Index<Any>, Batch, Words>(labels));
}

TEST_CASE("a sequence that does not fit is named") {
  const std::vector<Values> sequences{{1, 2}, {3, 4, 5}};
  CHECK_FAILS(rt::ShapeError, "sequence 1 has 3 values, which do not make whole frames of [C 2]",
              rt::from_sequences<float, Batch, Time, C>(sequences));
  CHECK_FAILS(rt::ShapeError, "sequence 1 has 3 values, which do not make one [C 2]",
              rt::from_sequences<float, Batch, C>(sequences));
  CHECK_FAILS(rt::ShapeError, "Batch has size 4, but got 2 sequences",
              rt::from_sequences<float, Batch, Time>(sequences, batch));
  CHECK_FAILS(rt::ShapeError, "label 4 at position 2 is outside B",
              rt::from_sequences<rt::Index<B>, Batch, Words>(Transcripts{{3, 1}, {4}}));
}
#endif
