// Kernels in which the threads of a block work together. Such a kernel is a functor `f(block)`, and the same source
// runs on CUDA (cuda_block.hpp) and on OpenMP (omp_block.hpp). A block offers:
//
//   number(), thread(), size()      which block this is, which of its threads, and how many it has
//   shared<F::Shared>()             the block's own memory, whose values are not set
//   barrier()                       waits for all its threads, and shows each what the others have written
//   reduce(value, op)               op over all threads' values, for each of them; also a barrier
//   prefix_sum(count)               the sum of the counts of the threads before this one, and of all; also a barrier
//   swap_in_quad(value, distance)   the value of thread `thread() ^ distance`, for a distance under 4
//   is_last_of(counter, blocks)     whether all other of so many blocks have come by; their writes can then be read
//   add_tf32_product(sums, factors) a product across a warp of 32 threads, if it `has_tensor_cores()`
//
// All threads of a block must make the same calls, but swaps and products need only all of a warp. Values are combined
// in a fixed order, so results stay the same from run to run.
#pragma once

#include "ragtag/kernels/device/float_bits.hpp"
#include "ragtag/kernels/device/memory.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct PrefixSum {
  int before, total;
};

/// A thread's share of a [16, 8] by [8, 8] product, as in PTX's mma.m16n8k8. With g = lane / 4 and t = lane % 4, these
/// are the bits of a[g][t], a[g + 8][t], a[g][t + 4], a[g + 8][t + 4], and of b[t][g], b[t + 4][g]. Its sums are those
/// of the rows g and g + 8, and the columns 2 t and 2 t + 1.
struct Tf32Factors {
  std::uint32_t a[4], b[2];
};

inline constexpr int most_warps = 8;

/// CUDA's limits on a block's shared memory count the reductions' own too, which takes less than this.
inline constexpr std::size_t static_shared_bytes = 1 << 10;

template <DeviceElement E>
inline constexpr Int most_threads = Int{most_warps} * SystemOf<E>::warp_size;

/// Whole warps, to give each thread about `each` of so many values.
template <DeviceElement E>
Int threads_for_values(Int values, Int each) {
  return smaller(round_up(larger(ceil_div(values, each), 1), SystemOf<E>::warp_size), most_threads<E>);
}

/// `threads` is a multiple of the warp's size, and at most 256.
template <DeviceElement E, class F>
void launch_blocks(Int count, Int threads, const F& f) {
  static_assert(std::is_trivially_copyable_v<F>,
                "a kernel is copied to the device byte by byte, and cannot own memory");
  if (count == 0) return;
  std::size_t shared_bytes = 0;
  if constexpr (requires { typename F::Shared; }) {
    static_assert(sizeof(typename F::Shared) + static_shared_bytes <= 64 << 10, "a T4 gives a block 64 kB at most");
    shared_bytes = sizeof(typename F::Shared);
  }
  ++Space<E>::counters().launches;
  SystemOf<E>::launch_blocks(count, static_cast<int>(threads), shared_bytes, f);
}

/// Counters for `is_last_of`, as many as the device has `enough_blocks`. They are zero between launches.
template <DeviceElement E>
Out<E, unsigned> arrival_counters() {
  static thread_local Memory<E, unsigned> counters = upload<E>(List<unsigned>(SystemOf<E>::enough_blocks));
  return counters.write();
}

}  // namespace RAGTAG_NAMESPACE::detail
