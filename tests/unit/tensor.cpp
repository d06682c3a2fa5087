#include <sstream>

#include "support.hpp"

TEST_CASE("a tensor knows its sizes, lengths and sequences") {
  const std::vector<int> values{1, 2, 3, 4, 5, 6};
  const Tensor<float, Batch, Time, Any> x{values, rt::Lengths<Time>{std::vector<std::size_t>{2, 0, 1}},
                                          rt::Size<Any>{2}};
  CHECK(rt::size<Batch>(x) == 3);
  CHECK(rt::size<Any>(x) == 2);
  CHECK(rt::lengths<Time>(x)[2] == 1);
  CHECK(rt::lengths<Time>(x).total() == 3);
  CHECK(x.values(1).empty());
  CHECK(x.values(2)[1] == 6);
  CHECK(rt::item(Tensor<double>{2.5}) == 2.5);
  CHECK(rt::size<rt::WithBlank<Any>>(rt::zeros<float, rt::WithBlank<Any>>(rt::Size<Any>{10})) == 11);
  std::ostringstream out;
  out << x;
  CHECK(out.str() == "[Batch 3, Time {2, 0, 1}, Any 2] {1, 2, 3, 4, 5, 6}");
}

TEST_CASE("bad values, sizes and labels are refused with their cause") {
  CHECK_FAILS(rt::ShapeError, "[A 3] holds 3 values, but 2 were given", Tensor<float, A>{1, 2});
  CHECK_FAILS(rt::ShapeError, "Time of sequence 1 has the negative length -1", rt::Lengths<Time>{2, -1});
  CHECK_FAILS(rt::ShapeError, "Any cannot have the negative size -2", rt::zeros<float, Any>(rt::Size<Any>{-2}));
  CHECK_FAILS(rt::ShapeError, "A has the fixed size 3, not 4", rt::zeros<float, A>(rt::Size<A>{4}));
  CHECK_FAILS(rt::ShapeError, "Keys has lengths for 1 sequences, but the batch has 4",
              rt::zeros<float, Batch, Time, Keys>(times(), rt::Lengths<Keys>{1}));
  CHECK_FAILS(rt::ShapeError, "too large",
              rt::zeros<float, Batch, Any>(rt::Size<Batch>{1LL << 40}, rt::Size<Any>{1LL << 40}));
  CHECK_FAILS(rt::ShapeError, "label 4 at position 1 is outside B, which has 4 classes", Tensor<rt::Index<B>, C>{0, 4});
  CHECK_FAILS(rt::ShapeError, "label -1 at", Tensor<rt::Index<B>, C>{std::vector<std::int8_t>{-1, 0}});
  CHECK_FAILS(rt::ShapeError, "label 4294967296 at", Tensor<rt::Index<B>, C>{std::vector<std::int64_t>{1LL << 32, 0}});
  CHECK_FAILS(rt::ShapeError, "no sequence 4 in a batch of 4", rt::zeros<float, Batch, Time>(times()).values(4));
  CHECK_FAILS(rt::Error, "a tensor has no values", rt::sum(Tensor<float, A>{}));
}

TEST_CASE("a copy shares its values until it is edited") {
  const Tensor<float, A> x{1, 2, 3};
  auto y = x;
  CHECK(y.values().data() == x.values().data());
  CHECK(rt::rename<A, Any>(x).values().data() == x.values().data());
  y.edit()[0] = 9;
  CHECK(values_of(x) == Values{1, 2, 3});
  CHECK(values_of(y) == Values{9, 2, 3});
}

TEST_CASE("an operator takes the buffer of a temporary, but never a shared one") {
  const Tensor<float, A> x{1, 2, 3};
  auto temporary = x + x;
  const float* buffer = temporary.values().data();
  auto y = rt::relu(2 * (x + std::move(temporary)));
  y += x;
  CHECK(values_of(y) == Values{7, 14, 21});
  CHECK(y.values().data() == buffer);
  CHECK(values_of(Tensor<float, A>(x) + 1) == Values{2, 3, 4});
  CHECK(values_of(x) == Values{1, 2, 3});
}

TEST_CASE("permutations convert implicitly, labels too") {
  const Tensor<float, A, C> x = Tensor<float, C, A>{1, 2, 3, 4, 5, 6};
  CHECK(values_of(x) == Values{1, 4, 2, 5, 3, 6});
  const Tensor<rt::Index<B>, A, C> labels = Tensor<rt::Index<B>, C, A>{0, 1, 2, 3, 3, 3};
  CHECK(values_of(labels) == Values{0, 3, 1, 3, 2, 3});
  CHECK(rt::size<B>(labels) == 4);
}

TEST_CASE("labels pad, join and become numbers") {
  const Tensor<rt::Index<B>, Batch, Time> labels{{1, 2, 3}, rt::Lengths<Time>{1, 2}};
  CHECK(values_of(rt::to_padded<Time, Any>(labels, 3)) == Values{1, 3, 2, 3});
  CHECK_FAILS(rt::ShapeError, "the padding 4 is no label", rt::to_padded<Time, Any>(labels, 4));
  CHECK(values_of(rt::concat<Words, Time, Time>(labels, labels)) == Values{1, 1, 2, 3, 2, 3});
  CHECK(values_of(rt::to<float>(labels) / 2) == Values{0.5, 1, 1.5});
}

TEST_CASE("offsets go beyond 32 bits") {
  const std::vector<int> frames(33, 256), labels(33, 64);
  const auto shape = rt::detail::Extents(rt::Lengths<Time>{frames}, rt::Lengths<Words>{labels}, rt::Size<Any>{4096})
                         .shape<Batch, Time, Words, Any>();
  CHECK(shape.start(33) == 2'214'592'512);
  CHECK(shape.row_starts(2, 4).back() == 2'214'592'512);
  CHECK(rt::detail::block_of(shape, 0, 32).start == 2'147'483'648);
}

TEST_CASE("random numbers have the right moments, and shuffling is a permutation") {
  rt::Rng rng{seed};
  const auto normal = rt::randn<double, Any>(rng, rt::Size<Any>{40'000}),
             uniform = rt::rand<double, Any>(rng, rt::Size<Any>{40'000});
  check_close({rt::item(rt::mean(normal)), rt::item(rt::mean(normal * normal))}, {0, 1}, 0.03);
  check_close({rt::item(rt::mean(uniform)), rt::item(rt::mean(uniform * uniform))}, {0.5, 1.0 / 3}, 0.006);
  const std::vector<int> sorted{1, 2, 3, 4, 5, 6, 7, 8};
  auto shuffled = sorted;
  rt::shuffle(shuffled, rng);
  CHECK(shuffled != sorted);
  CHECK(std::ranges::is_permutation(shuffled, sorted));
  rt::Rng resumed{rng.seed(), rng.draws()};
  CHECK(resumed() == rng());
}
