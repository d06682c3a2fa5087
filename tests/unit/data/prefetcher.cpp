#include "tagged_batch.hpp"

TEST_CASE("batches load on another thread, and its errors reach the reader in their turn") {
  const auto data = rt::Dataset(tagged()).map([reader = std::this_thread::get_id()](const Tagged& part) {
    const bool is_misplaced = rt::detail::os::has_threads && std::this_thread::get_id() == reader;
    if (is_misplaced || part.kind.values()[0] == 1) throw rt::Error("cannot load");
    return part;
  });
  rt::Prefetcher batches(data, {{2}, {0}, {1}});
  CHECK(batches.next()->kind.values()[0] == 2);
  CHECK(batches.next()->kind.values()[0] == 0);
  CHECK_FAILS(rt::Error, "cannot load", batches.next());
  const rt::Prefetcher abandoned(data, rt::BatchPlan(100, {0}));
}
