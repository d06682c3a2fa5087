#include "support.hpp"

namespace {

constexpr std::int64_t next_multiple_of_8(std::int64_t size) { return (size + 7) / 8 * 8; }

struct Parts : rt::Dim<> {};
struct Rounded : rt::Derived<next_multiple_of_8, Any> {};

static_assert(rt::Times<A, 4>::extent == 12 && rt::SumOf<A, B, rt::Dim<1>>::extent == 8);
static_assert(rt::ProductOf<A, C>::extent == 6 && rt::QuotientOf<Eight, C>::extent == 4);
static_assert(rt::Derived<next_multiple_of_8, Wide>::extent == 24 && !rt::StaticDim<rt::SumOf<A, Any>>);

}  // namespace

TEST_CASE("a derived dim takes its size from the run-time dims that it follows from") {
  using Layer = rt::Linear<rt::SumOf<rt::Times<Any, 2>, A>, rt::QuotientOf<Rounded, Parts>>;
  const auto layer = rt::make(Layer{}, seed, rt::Size<Any>{5}, rt::Size<Parts>{4});
  CHECK(rt::size<Layer::Input>(layer.weight) == 13);
  CHECK(rt::size<Layer::Output>(layer.weight) == 2);
  CHECK(rt::zeros<float, Rounded>(rt::Size<Any>{9}).values().size() == 16);
  CHECK_FAILS(rt::ShapeError, "the size of Rounded must be a multiple of 3, but is 8",
              rt::make(Layer{}, seed, rt::Size<Any>{5}, rt::Size<Parts>{3}));
  CHECK_FAILS(rt::ShapeError, "must be a multiple of 0", rt::make(Layer{}, seed, rt::Size<Any>{5}, rt::Size<Parts>{0}));
}
