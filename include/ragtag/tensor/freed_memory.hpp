// What becomes of the memory of tensors that are gone.
#pragma once

#include "ragtag/kernels/backend/memory.hpp"

namespace RAGTAG_NAMESPACE {

/// The bytes that tensors of `E`'s backend have freed, and that the library keeps for the next ones.
template <class E = float>
std::int64_t freed_memory() {
  return static_cast<std::int64_t>(detail::Space<E>::pool().idle_bytes());
}

/// Gives all of `rt::freed_memory<E>()` back to the system. PyTorch's `empty_cache`.
template <class E = float>
void release_freed_memory() {
  detail::Space<E>::pool().release_idle();
}

/// Sets how much freed memory the CPU may keep between batches, which is 256 MiB at first. It keeps more only during a
/// larger batch, and for a training loop whose steps keep needing it.
inline void keep_freed_memory(std::int64_t bytes) {
  check_not_negative("keep_freed_memory", "bytes", bytes);
  detail::HostMemory::pool().keep_anyway(detail::bytes_for<char>(bytes));
}

}  // namespace RAGTAG_NAMESPACE
