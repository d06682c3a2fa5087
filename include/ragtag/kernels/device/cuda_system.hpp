// CUDA as a device: Thrust launches and cuBLAS products on one stream, with every status checked.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/system_error.h>

#include <deque>
#include <mutex>

#include "ragtag/kernels/device/gemm_call.hpp"

namespace RAGTAG_NAMESPACE::detail {

inline void check_cuda(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  fail("CUDA failed to ", action, ": ", cudaGetErrorString(status));
}

inline void check_cuda(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLAS failed to ", action, ": ", cublasGetStatusString(status));
}

/// Null if the failure is only that no memory is left.
inline void* allocated(cudaError_t status, void* data) {
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check_cuda(status, "allocate memory");
  return data;
}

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
        cudaGetLastError();  // lest Thrust take it for a failure of its next launch
        return;
      }
      check_cuda(status, "run a kernel");
      pinned_.put_back(in_flight_.front().staged);
      spare_events_.push_back(in_flight_.front().done);
    }
  }

  std::mutex mutex_;
  BufferPool pinned_{obtain, give_back, BufferPool::Keeps::everything};
  std::deque<Copy> in_flight_;
  List<cudaEvent_t> spare_events_;
};

class CudaSystem {
 public:
  static constexpr const char* name = "CUDA";

  static void* obtain(std::size_t bytes) {
    context();
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes);
    return allocated(status, data);
  }
  static void give_back(void* data, std::size_t) {
    wait();  // queued kernels may still use it
    check_cuda(cudaFree(data), "free memory");
  }

  static void copy(void* to, const void* from, std::size_t bytes) {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, context().stream), "copy on the GPU");
  }
  static void upload(void* to, const void* from, std::size_t bytes) {
    context().uploads.upload(to, from, bytes, context().stream);
  }
  static void download(void* to, const void* from, std::size_t bytes) {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, context().stream), "copy from the GPU");
    wait();
  }
  static cudaStream_t stream() { return context().stream; }
  static void wait() { check_cuda(cudaStreamSynchronize(context().stream), "run a kernel"); }
  /// A kernel's failure is sticky, so the next checked call reports it.
  static void wait_for_all() noexcept { cudaDeviceSynchronize(); }
  static int device() { return context().device; }

  template <class F>
  static void launch(Int count, const F& f) {
    try {
      thrust::for_each_n(thrust::cuda::par_nosync.on(context().stream), thrust::counting_iterator<Int>(0), count, f);
    } catch (const thrust::system_error& error) {
      fail("CUDA failed to launch a kernel: ", error.what());
    }
  }

  static void set_tf32(bool allowed) {
    const std::lock_guard lock(context().blas_mutex);
    check_cuda(cublasSetMathMode(context().blas, allowed ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
               "set its math mode");
    context().tf32 = allowed;
  }

  template <class T>
  static void gemm(const GemmCall<T>& call) {
    const T one = 1;
    const auto run = for_type<T>(cublasSgemmStridedBatched, cublasDgemmStridedBatched);
    const std::lock_guard lock(context().blas_mutex);
    check_cuda(run(context().blas, operation(call.transpose_a), operation(call.transpose_b), call.m, call.n, call.k,
                   &one, call.a, call.lda, call.a_step, call.b, call.ldb, call.b_step, &call.beta, call.c, call.ldc,
                   call.c_step, call.count),
               "multiply matrices");
  }

  template <class T>
  static void gemm(const List<GemmCall<T>>& calls, [[maybe_unused]] const GemmPointers<T>& pointers) {
#if CUBLAS_VERSION >= 120500
    // With TF32, cuBLAS may take the matrices behind a table of pointers to be aligned, and these need not be.
    if (!context().tf32) return grouped_gemm(calls, pointers);
#endif
    for (const GemmCall<T>& call : calls) gemm(call);
  }

 private:
  struct Context {
    int device = 0;
    cudaStream_t stream = nullptr;
    cublasHandle_t blas = nullptr;
    std::mutex blas_mutex;
    std::atomic<bool> tf32{false};
    UploadQueue uploads;

    Context() {
      int count = 0;
      if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess || count == 0) {
        cudaGetLastError();
        fail("there is no GPU that CUDA can use: ",
             cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
      }
      check_cuda(cudaGetDevice(&device), "name its GPU");
      check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
      check_cuda(cublasCreate(&blas), "start");
      check_cuda(cublasSetStream(blas, stream), "take the stream");
    }
  };

  /// Never destroyed: at exit CUDA may have shut down first.
  RAGTAG_SHARED static Context& context() {
    static auto* const shared = new Context;
    return *shared;
  }

  static cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

  template <class T, class ForFloat, class ForDouble>
  static auto for_type(ForFloat for_float, ForDouble for_double) {
    if constexpr (std::is_same_v<T, float>) return for_float;
    else return for_double;
  }

#if CUBLAS_VERSION >= 120500
  template <class T>
  static void grouped_gemm(const List<GemmCall<T>>& calls, const GemmPointers<T>& pointers) {
    using Call = GemmCall<T>;
    const auto each = [&]<class Field>(Field Call::* field) {
      List<Field> values;
      for (const Call& call : calls) values.push_back(call.*field);
      return values;
    };
    List<cublasOperation_t> a_operations, b_operations;
    for (const Call& call : calls) {
      a_operations.push_back(operation(call.transpose_a));
      b_operations.push_back(operation(call.transpose_b));
    }
    const List<T> ones(calls.size(), 1);
    const auto run = for_type<T>(cublasSgemmGroupedBatched, cublasDgemmGroupedBatched);
    const std::lock_guard lock(context().blas_mutex);
    check_cuda(run(context().blas, a_operations.data(), b_operations.data(), each(&Call::m).data(),
                   each(&Call::n).data(), each(&Call::k).data(), ones.data(), pointers.a, each(&Call::lda).data(),
                   pointers.b, each(&Call::ldb).data(), each(&Call::beta).data(), pointers.c, each(&Call::ldc).data(),
                   static_cast<int>(calls.size()), each(&Call::count).data()),
               "multiply groups of matrices");
  }
#endif
};

}  // namespace RAGTAG_NAMESPACE::detail
