#include "support.hpp"

TEST_CASE("a vector that is moved in keeps its address") {
  std::vector<float> values{1, 2, 3, 4, 5, 6};
  const float* const address = values.data();
  Tensor<float, Batch, Time, C> x{std::move(values), rt::Lengths<Time>{1, 2}};
  CHECK(x.values().data() == address);
  CHECK(values_of(x) == Values{1, 2, 3, 4, 5, 6});

  SUBCASE("it is edited in place") { CHECK(x.edit().data() == address); }
  SUBCASE("a copy does not see an edit") {
    const auto copy = x;
    x.edit()[0] = 9;
    CHECK(copy.values()[0] == 1);
  }
  SUBCASE("a temporary's memory takes an op's result") { CHECK((std::move(x) + 1).values().data() == address); }
}

TEST_CASE("labels are checked and adopted, and other types converted") {
  std::vector<int> ids{3, 0};
  const int* const address = ids.data();
  const Tensor<rt::Index<Any>, C> labels{std::move(ids), rt::Size<Any>{4}};
  CHECK(labels.values().data() == address);
  CHECK(rt::size<Any>(labels) == 4);
  CHECK(values_of(Tensor<float, C>{std::vector<double>{1, 2}}) == Values{1, 2});
  CHECK(rt::item(rt::sum(Tensor<float, Batch, Time>{std::vector<float>{}, rt::Lengths<Time>{0}})) == 0);
}

// NOLINTBEGIN(bugprone-use-after-move): that is what is tested
TEST_CASE("a vector that is refused keeps its values") {
  std::vector<float> values{1, 2};
  CHECK_FAILS(rt::ShapeError, "holds 3 values, but 2 were given", Tensor<float, A>{std::move(values)});
  CHECK_FAILS(rt::Error, "a mask holds only 0 and 1", Tensor<rt::Mask<float>, C>{std::move(values)});
  CHECK(values == std::vector<float>{1, 2});
  std::vector<int> ids{0, 4};
  CHECK_FAILS(rt::ShapeError, "label 4 at position 1", Tensor<rt::Index<B>, C>{std::move(ids)});
  CHECK(ids == std::vector<int>{0, 4});
}
// NOLINTEND(bugprone-use-after-move)

TEST_CASE("padded values that come with lengths are pointed to from_padded") {
  const rt::Lengths<Time> lengths{3, 1};
  CHECK_FAILS(rt::ShapeError, "rt::from_padded", Tensor<float, Batch, Time, C>{std::vector<float>(12), lengths});
  CHECK_FAILS(rt::ShapeError, "rt::from_padded", Tensor<float, Batch, Time, C>{Values(20), lengths});
  CHECK_FAILS(rt::ShapeError, "rt::from_padded", Tensor<rt::Index<B>, Batch, Time>{{1, 2, 3, 1, -1, -1}, lengths});
  const auto one_too_many = [&] { return Tensor<float, Batch, Time, C>{Values(9), lengths}; };
  CHECK(message_of(one_too_many).ends_with("holds 8 values, but 9 were given"));
}
