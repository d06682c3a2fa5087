// The host's memory, as the pool of buffers gets it and gives it back.
#pragma once

#include <new>

#include "ragtag/core/os.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct HostHeap {
  /// Huge pages save address translations, and spread a block evenly over the sets of the second-level cache.
  static constexpr std::size_t huge_page = std::size_t{2} << 20U;

  /// At least a cache line, which is also the widest vector: no layout depends on the instruction set.
  static std::align_val_t alignment_for(std::size_t bytes) {
    return std::align_val_t{bytes < huge_page ? 64 : huge_page};
  }

  /// Null if none is left.
  static void* obtain(std::size_t bytes) {
    void* const data = ::operator new(bytes, alignment_for(bytes), std::nothrow);
    if (data != nullptr && bytes >= huge_page) os::prefer_huge_pages(data, bytes);
    return data;
  }

  /// The heap tends to keep what is freed. `to_system` takes the pages from it.
  static void give_back(void* data, std::size_t bytes, bool to_system) {
    if (to_system) os::discard_pages(data, bytes);
    ::operator delete(data, alignment_for(bytes));
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
