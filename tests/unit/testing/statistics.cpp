#include <ragtag/testing/statistics.hpp>

#include "support.hpp"

TEST_CASE("a median's interval has the ranks of the sign test's table") {
  // The test's two-sided critical values at 5% are 0, 1, 5, 39 and 468. The lower bound's rank is one more.
  for (const auto& [count, rank] : {std::pair{6, 1}, {10, 2}, {20, 6}, {100, 40}, {1000, 469}}) {
    Values ranks;
    for (int i = count; i > 0; --i) ranks.push_back(i);
    const rt::detail::Median median = rt::detail::median_of(ranks);
    CHECK(median.value == (count + 1) / 2.0);
    CHECK(median.low == rank);
    CHECK(median.high == count + 1 - rank);
  }
}

TEST_CASE("a percentile is the sample of the nearest rank") {
  const Values sorted{15, 20, 35, 40, 50};
  CHECK(rt::detail::percentile(sorted, 0.3) == 20);
  CHECK(rt::detail::percentile(sorted, 0.99) == 50);
}
