// Where an element type keeps its values. The host is described here, devices in device/memory.hpp.
#pragma once

#include <cstring>
#include <type_traits>

#include "ragtag/core/error.hpp"
#include "ragtag/core/list.hpp"
#include "ragtag/core/never_destroyed.hpp"
#include "ragtag/core/storage.hpp"
#include "ragtag/kernels/cpu/sets/processor.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
concept HostElement = std::is_arithmetic_v<E>;

struct HostMemory {
  template <class T>
  using Pointer = T*;

  RAGTAG_SHARED static BufferPool& shared_pool() {
    static NeverDestroyed<BufferPool> pool;
    return pool.value;
  }

  RAGTAG_PER_MODULE static BufferPool& pool() {
    static const BufferPool::User this_module(shared_pool());
    return shared_pool();
  }

  RAGTAG_CORE static Storage allocate(std::size_t bytes) {
    check_processor();
    const auto buffer = pool().take(bytes);
    if (buffer.data == nullptr) fail("out of memory: cannot allocate ", bytes, " bytes");
    return {pool(), buffer};
  }

  static void copy(void* to, const void* from, std::size_t bytes) {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  static void upload(void* to, const void* from, std::size_t bytes) { copy(to, from, bytes); }
  static void download(void* to, const void* from, std::size_t bytes) { copy(to, from, bytes); }
};

template <class E>
struct Backend;

template <HostElement T>
struct Backend<T> {
  using Scalar = T;
  using Space = HostMemory;
  template <class U>
  using With = U;
};

template <class E>
using Scalar = typename Backend<E>::Scalar;
template <class E>
using Space = typename Backend<E>::Space;

/// The element type that holds `T` on `E`'s backend.
template <class E, class T>
using WithScalar = typename Backend<E>::template With<T>;

template <class E>
inline constexpr bool is_cuda = false;

/// Pointers into `E`'s memory, to read and to write. Through the alias `Space`, g++ and nvcc would give a function
/// that takes one different symbols.
template <class E, class T = Scalar<E>>
using In = typename Backend<E>::Space::template Pointer<const T>;
template <class E, class T = Scalar<E>>
using Out = typename Backend<E>::Space::template Pointer<T>;

template <class T>
constexpr std::size_t bytes_for(Int count) {
  // What a 32-bit address space cannot hold must fail to be allocated, and not wrap around.
  if constexpr (sizeof(std::size_t) < sizeof count) {
    if (std::cmp_greater(count, SIZE_MAX / sizeof(T))) return SIZE_MAX;
  }
  return static_cast<std::size_t>(count) * sizeof(T);
}

/// Values of type `T` in `E`'s memory. Copies share them.
template <class E, class T = Scalar<E>>
struct Memory {
  Storage storage;

  Memory() = default;
  explicit Memory(Storage shared) : storage(std::move(shared)) {}
  explicit Memory(Int count) : storage(Space<E>::allocate(bytes_for<T>(count))) {}

  /// Null if there are none.
  In<E, T> read() const { return In<E, T>(static_cast<const T*>(storage.read())); }
  Out<E, T> write() { return Out<E, T>(static_cast<T*>(storage.write())); }
};

template <class E, class T>
RAGTAG_NOINLINE Memory<E, T> upload(const T* values, Int count) {
  Memory<E, T> memory(count);
  Space<E>::upload(memory.storage.write(), values, bytes_for<T>(count));
  return memory;
}

template <class E, class T>
Memory<E, T> upload(const List<T>& values) {
  return upload<E>(values.data(), values.size());
}

template <class E, class T = Scalar<E>>
List<T> download(const Storage& storage, Int count) {
  List<T> values(count);
  Space<E>::download(values.data(), storage.read(), bytes_for<T>(count));
  return values;
}

}  // namespace RAGTAG_NAMESPACE::detail
