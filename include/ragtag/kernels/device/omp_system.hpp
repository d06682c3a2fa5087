// Thrust's OpenMP system as a device: the GPU's kernels on any machine, with the CPU's product for cuBLAS.
#pragma once

#if !defined(__CUDACC__) && !defined(THRUST_DEVICE_SYSTEM)
#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_OMP  // or Thrust would look for CUDA's headers
#endif
#include <omp.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/omp/execution_policy.h>

#include "ragtag/kernels/cpu/product/multiply.hpp"
#include "ragtag/kernels/device/bfloat16.hpp"
#include "ragtag/kernels/device/gemm_call.hpp"
#include "ragtag/kernels/device/omp_block.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct OmpSystem {
  static constexpr const char* name = "OpenMP";

  /// Far fewer than a GPU's, so that a test's small tensors are shared among threads and blocks as large ones are
  /// there.
  static constexpr Int warp_size = 4;
  static constexpr Int enough_blocks = 64;

  /// A test replaces these before the first tensor, to lock the memory whenever the device is not at work.
  struct Hooks {
    void* (*obtain)(std::size_t) = HostHeap::obtain;
    void (*give_back)(void*, std::size_t) = [](void* data, std::size_t bytes) {
      HostHeap::give_back(data, bytes, false);
    };
    void (*set_working)(bool) = [](bool) {};
  };
  RAGTAG_SHARED static Hooks& hooks() {
    static Hooks current;
    return current;
  }

  static void* obtain(std::size_t bytes) { return hooks().obtain(bytes); }
  static void give_back(void* data, std::size_t bytes) { hooks().give_back(data, bytes); }

  static void copy(void* to, const void* from, std::size_t bytes) {
    const Working working;
    std::memcpy(to, from, bytes);
  }
  static void upload(void* to, const void* from, std::size_t bytes) { copy(to, from, bytes); }
  static void download(void* to, const void* from, std::size_t bytes) { copy(to, from, bytes); }
  static void wait() {}
  static void wait_for_all() noexcept {}

  template <class F>
  static void launch(Int count, const F& f) {
    const Working working;
    thrust::for_each_n(thrust::omp::par, thrust::counting_iterator<Int>(0), count, f);
  }

  template <class F>
  static void launch_blocks(Int count, int threads, std::size_t shared_bytes, const F& f) {
    run_blocks(count, threads, shared_bytes, f);
  }

  /// In software, to test the layouts.
  static bool has_bfloat16() { return true; }

  template <class T>
  static bool gemm_with_bias(const GemmCall<T>& call, const T* bias) {
    gemm(call);
    const Working working;
    for (Int i = 0; i < Int{call.m} * call.n; ++i) call.c[i / call.m * call.ldc + i % call.m] += bias[i % call.m];
    return true;
  }

  /// It refuses the arguments that cuBLAS refuses.
  template <class T>
  static void gemm(GemmCall<T> call) {
    if (call.lda < larger(1, call.transpose_a ? call.k : call.m) ||
        call.ldb < larger(1, call.transpose_b ? call.n : call.k) || call.ldc < larger(1, call.m)) {
      fail("gemm: a leading dimension is too small");
    }
    const Working working;
    List<T> a;
    List<T> b;
    if (call.operands == GemmOperands::bfloat16) {
      a = widened(call.a,
                  Int{call.lda} * ((call.transpose_a ? call.m : call.k) - 1) + (call.transpose_a ? call.k : call.m));
      b = widened(call.b,
                  Int{call.ldb} * ((call.transpose_b ? call.k : call.n) - 1) + (call.transpose_b ? call.n : call.k));
      call.a = a.data();
      call.b = b.data();
    }
    const Product<T> product{.rows = call.n,
                             .columns = call.m,
                             .depth = call.k,
                             .a = {.data = call.b, .stride = call.ldb, .transposed = call.transpose_b},
                             .b = {.data = call.a, .stride = call.lda, .transposed = call.transpose_a},
                             .c = call.c,
                             .c_stride = call.ldc,
                             .accumulate = call.beta != 0,
                             .count = call.count,
                             .a_step = call.b_step,
                             .b_step = call.a_step,
                             .c_step = call.c_step};
    const OnThisThread alone;  // OpenMP's threads spin between launches, and would fight the CPU's pool for the cores
    multiply(product);
  }

  template <class T>
  static void gemm(const List<GemmCall<T>>& calls, const GemmPointers<T>& pointers) {
    const Working working;
    Int entry = 0;
    for (GemmCall<T> call : calls) {
      const Int end = entry + call.count;
      call.count = 1;
      for (; entry < end; ++entry) {
        call.a = pointers.a[entry];
        call.b = pointers.b[entry];
        call.c = pointers.c[entry];
        gemm(call);
      }
    }
  }

 private:
  struct Working {
    Working() { hooks().set_working(true); }
    ~Working() { hooks().set_working(false); }
  };

  static void run_blocks(Int count, int threads, std::size_t shared_bytes, FunctionRef<const OmpBlock&> kernel) {
    static std::atomic<Int> blocks_so_far{0};
    const Int first_seed = blocks_so_far.fetch_add(count);
    std::atomic<bool> is_stuck{false};
    launch(count, [&](Int number) {
      Fibers& fibers = Fibers::of_this_thread();
      const auto body = [&](int thread) { kernel(OmpBlock(fibers, number, thread, threads)); };
      if (!fibers.run(threads, shared_bytes, Seed{first_seed + number}, body)) is_stuck = true;
    });
    if (is_stuck) fail("some threads of a block wait at a barrier that the others never reach");
  }

  template <class T>
  static List<T> widened(const T* pairs, Int count) {
    List<std::uint16_t> halves(count);
    std::memcpy(halves.data(), pairs, bytes_for<std::uint16_t>(count));
    List<T> values;
    for (const std::uint16_t half : halves) values.push_back(T{float_of_bits(std::uint32_t{half} << 16U)});
    return values;
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
