#include "support.hpp"

using rt::detail::BufferPool;

TEST_CASE("the pool reuses buffers, and holds little beyond the peak") {
  BufferPool pool;
  const BufferPool::User user(pool);
  const BufferPool::Buffer first = pool.take(100'000);
  pool.put_back(first);
  for (const std::size_t bytes : {90'000U, 60'000U, 100'000U}) {
    const BufferPool::Buffer again = pool.take(bytes);
    CHECK(again.data == first.data);
    pool.put_back(again);
  }
  for (std::size_t bytes = 1000; bytes < 1'000'000; bytes += bytes / 8) pool.put_back(pool.take(bytes));
  CHECK(pool.idle_bytes() < 1'600'000);
  CHECK(pool.take(SIZE_MAX).data == nullptr);
}

TEST_CASE("the pool keeps nothing once its last user is gone") {
  BufferPool pool;
  std::optional<BufferPool::User> program(std::in_place, pool), plug_in(std::in_place, pool);
  const BufferPool::Buffer of_a_static_tensor = pool.take(5000);
  pool.put_back(pool.take(1000));
  plug_in.reset();
  CHECK(pool.idle_bytes() > 0);
  program.reset();
  pool.put_back(of_a_static_tensor);
  CHECK(pool.idle_bytes() == 0);
}
