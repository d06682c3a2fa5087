// The block of block.hpp on CUDA. CUB works within each warp, and the warps' results meet in shared memory, so that one
// compiled kernel serves blocks of any size.
#pragma once

#include <cub/util_ptx.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "ragtag/kernels/device/block.hpp"

namespace RAGTAG_NAMESPACE::detail {

class CudaBlock {
 public:
  static constexpr int warp_size = 32;

  __device__ explicit CudaBlock(Int first_number) : number_(first_number + blockIdx.x) {}

  __device__ Int number() const { return number_; }
  __device__ int thread() const { return static_cast<int>(threadIdx.x); }
  __device__ int size() const { return static_cast<int>(blockDim.x); }
  __device__ void barrier() const { __syncthreads(); }

  template <class Shared>
  __device__ Shared& shared() const {
    extern __shared__ __align__(16) unsigned char block_memory[];
    return *reinterpret_cast<Shared*>(block_memory);
  }

  template <class T, class Op>
  __device__ T reduce(T value, Op op) const {
    __shared__ typename cub::WarpReduce<T>::TempStorage scratch[most_warps];
    __shared__ T of_warp[most_warps];
    value = cub::WarpReduce<T>(scratch[warp()]).Reduce(value, op);
    if (lane() == 0) of_warp[warp()] = value;
    barrier();
    T total = of_warp[0];
#pragma unroll 1
    for (int other = 1; other < size() / warp_size; ++other) total = op(total, of_warp[other]);
    barrier();
    return total;
  }

  __device__ PrefixSum prefix_sum(int count) const {
    __shared__ cub::WarpScan<int>::TempStorage scratch[most_warps];
    __shared__ int of_warp[most_warps];
    PrefixSum sum{};
    cub::WarpScan<int>(scratch[warp()]).ExclusiveSum(count, sum.before);
    if (lane() == warp_size - 1) of_warp[warp()] = sum.before + count;
    barrier();
    for (int other = 0; other < size() / warp_size; ++other) {
      if (other < warp()) sum.before += of_warp[other];
      sum.total += of_warp[other];
    }
    barrier();
    return sum;
  }

  template <class T>
  __device__ T swap_in_quad(const T& value, int distance) const {
    return cub::ShuffleIndex<warp_size>(value, lane() ^ distance, ~0U);
  }

  __device__ bool is_last_of(DevicePointer<unsigned> counter, Int blocks) const {
    const auto last = static_cast<unsigned>(blocks - 1);
    __threadfence();
    barrier();
    // The counter wraps to zero with the last block.
    if (__syncthreads_or(thread() == 0 && atomicInc(counter.address(), last) == last) == 0) return false;
    __threadfence();
    return true;
  }

  /// Those that take TF32, from Ampere on.
  __device__ static bool has_tensor_cores() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    return true;
#else
    return false;
#endif
  }

  __device__ static void add_tf32_product([[maybe_unused]] float (&sums)[2][2], [[maybe_unused]] const Tf32Factors& f) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0][0]), "+f"(sums[0][1]), "+f"(sums[1][0]), "+f"(sums[1][1])
        : "r"(f.a[0]), "r"(f.a[1]), "r"(f.a[2]), "r"(f.a[3]), "r"(f.b[0]), "r"(f.b[1]));
#endif
  }

 private:
  __device__ int warp() const { return thread() / warp_size; }
  __device__ int lane() const { return thread() % warp_size; }

  Int number_;
};

/// With these bounds, the compiler never spills registers to fit more blocks on a multiprocessor.
template <class F>
__global__ void __launch_bounds__(most_warps* CudaBlock::warp_size, 1) run_block(const F f, Int first_number) {
  f(CudaBlock(first_number));
}

}  // namespace RAGTAG_NAMESPACE::detail
