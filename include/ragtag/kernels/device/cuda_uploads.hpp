// Copies to the GPU that the host does not wait for.
#pragma once

#include <cstring>
#include <deque>
#include <mutex>

#include "ragtag/core/pool.hpp"
#include "ragtag/kernels/device/cuda_status.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// A copy from ordinary host memory may wait for the stream, so uploads go through pinned buffers. Each is
/// lent again once an event says that its copy is done.
class UploadQueue {
 public:
  void upload(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
    const std::lock_guard lock(mutex_);
    reclaim();
    const BufferPool::Buffer staged = bytes <= max_staged_bytes ? pinned_.take(bytes) : BufferPool::Buffer{};
    if (staged.data == nullptr) {
      check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream), "copy to the GPU");
      return check_cuda(cudaStreamSynchronize(stream), "copy to the GPU");
    }
    if (spare_events_.empty()) {
      cudaEvent_t event = nullptr;
      check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
      spare_events_.push_back(event);
    }
    in_flight_.push_back({staged, spare_events_.back()});
    spare_events_.pop_back();
    std::memcpy(staged.data, from, bytes);
    check_cuda(cudaMemcpyAsync(to, staged.data, bytes, cudaMemcpyHostToDevice, stream), "copy to the GPU");
    check_cuda(cudaEventRecord(in_flight_.back().done, stream), "record an event");
  }

 private:
  /// Larger than a batch; pinning more would take memory that the system cannot page.
  static constexpr std::size_t max_staged_bytes = std::size_t{256} << 20U;

  struct Copy {
    BufferPool::Buffer staged;
    cudaEvent_t done;
  };

  static void* obtain(std::size_t bytes) {
    void* data = nullptr;
    const cudaError_t status = cudaMallocHost(&data, bytes);
    return allocated(status, data);
  }
  static void give_back(void* data, std::size_t) { check_cuda(cudaFreeHost(data), "free pinned memory"); }

  void reclaim() {
    for (; !in_flight_.empty(); in_flight_.pop_front()) {
      const cudaError_t status = cudaEventQuery(in_flight_.front().done);
      if (status == cudaErrorNotReady) {
        cudaGetLastError();  // lest a user's Thrust call take it for a failure of its own launch
        return;
      }
      check_cuda(status, "run a kernel");
      pinned_.put_back(in_flight_.front().staged);
      spare_events_.push_back(in_flight_.front().done);
    }
  }

  std::mutex mutex_;
  BufferPool pinned_{obtain, give_back};
  std::deque<Copy> in_flight_;
  List<cudaEvent_t> spare_events_;
};

}  // namespace RAGTAG_NAMESPACE::detail
