#include <ragtag/profile.hpp>

#include "support.hpp"

TEST_CASE("measure_memory gives the peak beyond the start, and counts buffers") {
  const auto megabyte = [] { return rt::zeros<float, Any>(rt::Size<Any>{1 << 18}); };
  const auto before = megabyte();
  rt::detail::HostMemory::pool().release_idle();
  const rt::MemoryUse use = rt::measure_memory([&] {
    const auto kept = megabyte();
    for (int i = 0; i < 3; ++i) megabyte();
  });
  CHECK(use.peak_bytes == 2 << 20);
  CHECK(use.allocations == 4);

  CHECK_FAILS(rt::Error, "another measurement", rt::measure_memory([] { rt::measure_memory([] {}); }));
  CHECK(rt::measure_memory([] {}).allocations == 0);
}
