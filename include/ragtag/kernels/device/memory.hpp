// What a device's element types have in common. A `System` is CUDA or OpenMP, and provides:
//
//   obtain(bytes), give_back(data, bytes)   raw memory; null when none is left
//   upload, download, copy                  in the order of the launches; only download waits
//   launch(count, f)                        f(i) on a thread each, without waiting
//   launch_blocks(count, threads, bytes, f) f(block) on each thread of each block; see block.hpp
//   warp_size, enough_blocks                the threads that run in step, and the blocks that keep the device busy
//   gemm(call), gemm(calls, pointers)       column-major matrix products
//   gemm_with_bias(call, bias)              the same with a bias, or false and nothing done
//   has_bfloat16()                          whether those may be given bfloat16
//   wait()                                  for our own launches
//   wait_for_all()                          for other libraries' too, before shared memory is let go; never throws
#pragma once

#include <atomic>

#include "ragtag/kernels/backend/memory.hpp"
#include "ragtag/kernels/device/pointer.hpp"

namespace RAGTAG_NAMESPACE {

/// What the host has asked of a device so far.
struct DeviceCounts {
  std::int64_t launches = 0;  ///< kernels and matrix products
  std::int64_t uploads = 0;
  std::int64_t waits = 0;  ///< downloads and explicit synchronisations
};

namespace detail {

template <class DeviceSystem>
struct DeviceMemory {
  using System = DeviceSystem;
  template <class T>
  using Pointer = DevicePointer<T>;

  struct Counters {
    std::atomic<Int> launches{0}, uploads{0}, waits{0}, downloaded_bytes{0};
  };
  RAGTAG_SHARED static Counters& counters() {
    static Counters counts;
    return counts;
  }

  /// Launches run in order, so a buffer can be lent again while kernels that use it are still queued.
  /// Giving memory back would wait for the device, so that happens only when there is no more.
  RAGTAG_SHARED static BufferPool& pool() {
    static auto* const pool = new BufferPool(System::obtain, System::give_back);
    return *pool;
  }

  RAGTAG_NOINLINE static Storage allocate(std::size_t bytes) {
    const auto buffer = pool().take(bytes);
    if (buffer.data == nullptr)
      fail("out of memory on the ", System::name, " device: cannot allocate ", bytes, " bytes, with ",
           pool().lent_bytes(), " in use");
    return {pool(), buffer};
  }

  static void copy(void* to, const void* from, std::size_t bytes) {
    if (bytes > 0) System::copy(to, from, bytes);
  }
  static void upload(void* to, const void* from, std::size_t bytes) {
    if (bytes == 0) return;
    ++counters().uploads;
    System::upload(to, from, bytes);
  }
  static void download(void* to, const void* from, std::size_t bytes) {
    if (bytes == 0) return;
    ++counters().waits;
    counters().downloaded_bytes += static_cast<Int>(bytes);
    System::download(to, from, bytes);
  }
};

template <template <class> class Element, class T, class System>
struct DeviceBackend {
  static_assert(std::is_floating_point_v<T>, "a device holds float or double");
  using Scalar = T;
  using Space = DeviceMemory<System>;
  template <class U>
  using With = Element<U>;
};

template <class E>
concept DeviceElement = requires { typename Space<E>::System; };

template <class E>
using SystemOf = typename Space<E>::System;

template <DeviceElement E, class F>
void launch(Int count, const F& f) {
  static_assert(std::is_trivially_copyable_v<F>,
                "a kernel is copied to the device byte by byte, and cannot own memory");
  if (count == 0) return;
  ++Space<E>::counters().launches;
  SystemOf<E>::launch(count, f);
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
