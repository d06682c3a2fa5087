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
#include "ragtag/kernels/device/gemm_call.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct OmpSystem {
  static constexpr const char* name = "OpenMP";

  /// A test replaces these before the first tensor, to lock the memory whenever the device is not at work.
  struct Hooks {
    void* (*obtain)(std::size_t) = HostMemory::obtain;
    void (*give_back)(void*, std::size_t) = HostMemory::give_back;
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

  /// It refuses the arguments that cuBLAS refuses.
  template <class T>
  static void gemm(const GemmCall<T>& call) {
    if (call.lda < larger(1, call.transpose_a ? call.k : call.m) ||
        call.ldb < larger(1, call.transpose_b ? call.n : call.k) || call.ldc < larger(1, call.m)) {
      fail("gemm: a leading dimension is too small");
    }
    const Working working;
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
};

}  // namespace RAGTAG_NAMESPACE::detail
