// CUDA as a device: our kernels and cuBLAS's products on one stream, with every status checked.
#pragma once

#include "ragtag/kernels/device/cublas.hpp"
#include "ragtag/kernels/device/cuda_block.hpp"
#include "ragtag/kernels/device/cuda_uploads.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The GPU that the library uses, and its state there.
class Gpu {
 public:
  int number = current();
  cudaStream_t stream = new_stream();
  bool has_bfloat16 = attribute(cudaDevAttrComputeCapabilityMajor) >= 8;
  Cublas blas{stream};
  UploadQueue uploads;

  /// The one that was current on the first thread to ask. Never destroyed: at exit CUDA may have shut down first.
  RAGTAG_SHARED static Gpu& chosen() {
    static auto* const gpu = new Gpu;
    return *gpu;
  }

  /// Throws if there is none.
  static int count() {
    int gpus = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&gpus); status != cudaSuccess || gpus == 0) {
      cudaGetLastError();
      fail("there is no GPU that CUDA can use: ",
           cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
    }
    return gpus;
  }

 private:
  static int current() {
    count();
    int device = 0;
    check_cuda(cudaGetDevice(&device), "name its GPU");
    return device;
  }

  static cudaStream_t new_stream() {
    cudaStream_t created = nullptr;
    check_cuda(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "create a stream");
    return created;
  }

  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check_cuda(cudaDeviceGetAttribute(&value, which, number), "describe its GPU");
    return value;
  }
};

/// Each thread has a current GPU of its own, at first number 0. While this lives, it is the library's, as in
/// `OnGpu()->stream`.
class OnGpu {
 public:
  OnGpu() {
    check_cuda(cudaGetDevice(&before_), "name its GPU");
    // Naming a GPU binds no context to a new thread, and cuBLAS expects one.
    if (!std::exchange(is_bound, true) || before_ != gpu_.number)
      check_cuda(cudaSetDevice(gpu_.number), "choose a GPU");
  }
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu() {
    if (before_ != gpu_.number && is_in_use(before_)) cudaSetDevice(before_);
  }

  Gpu* operator->() const { return &gpu_; }

  /// Leaves it current afterwards.
  void stay() { before_ = gpu_.number; }

 private:
  /// Choosing a GPU starts a context there, which takes hundreds of megabytes and may belong to another rank. So a
  /// thread goes back only to a GPU that this process uses anyway. The driver's library is loaded by now.
  static bool is_in_use(int number) {
    using StateOfContext = int (*)(int device, unsigned* flags, int* is_active);
    static const auto state_of_context = [] {
      void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
      return reinterpret_cast<StateOfContext>(driver ? dlsym(driver, "cuDevicePrimaryCtxGetState") : nullptr);
    }();
    unsigned flags = 0;
    int is_active = 0;
    return state_of_context == nullptr || state_of_context(number, &flags, &is_active) != 0 || is_active != 0;
  }

  static inline thread_local bool is_bound = false;
  Gpu& gpu_ = Gpu::chosen();
  int before_ = 0;
};

/// `thrust::for_each_n` does the same, but its kernel's bounds make some functors spill registers.
template <class F>
struct EachIndex {
  static constexpr int threads = 256;
  static constexpr Int per_block = 2 * threads;

  Int count;
  F f;

  __device__ void operator()(const CudaBlock& block) const {
    const Int first = block.number() * per_block;
    const Int end = smaller(first + per_block, count);
#pragma unroll 1
    for (Int i = first + block.thread(); i < end; i += threads) f(i);
  }
};

struct CudaSystem {
  static constexpr const char* name = "CUDA";
  static constexpr Int warp_size = CudaBlock::warp_size;
  /// The same for every GPU, so that the order of a sum is too. An H100 holds about so many of 256 threads at once.
  static constexpr Int enough_blocks = 1024;

  static void* obtain(std::size_t bytes) {
    const OnGpu gpu;
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes);
    return allocated(status, data);
  }
  static void give_back(void* data, std::size_t) {
    const OnGpu gpu;
    wait();  // queued kernels may still use it
    check_cuda(cudaFree(data), "free memory");
  }

  static void copy(void* to, const void* from, std::size_t bytes) {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, OnGpu()->stream), "copy on the GPU");
  }
  static void upload(void* to, const void* from, std::size_t bytes) {
    const OnGpu gpu;
    gpu->uploads.upload(to, from, bytes, gpu->stream);
  }
  static void download(void* to, const void* from, std::size_t bytes) {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, OnGpu()->stream), "copy from the GPU");
    wait();
  }

  /// For a caller who launches work there, which needs the stream's GPU to be current.
  static cudaStream_t stream() {
    OnGpu gpu;
    gpu.stay();
    return gpu->stream;
  }
  static int device() { return Gpu::chosen().number; }
  static bool has_bfloat16() { return Gpu::chosen().has_bfloat16; }

  static void wait() { check_cuda(cudaStreamSynchronize(OnGpu()->stream), "run a kernel"); }
  static void wait_for_all() noexcept {
    try {
      const OnGpu gpu;
      cudaDeviceSynchronize();  // a kernel's failure is sticky, so the next checked call reports it
    } catch (const Error&) {    // without a GPU, or once CUDA has shut down, there is nothing to wait for
    }
  }

  template <class F>
  static void launch(Int count, const F& f) {
    using Kernel = EachIndex<F>;
    launch_blocks(ceil_div(count, Kernel::per_block), Kernel::threads, 0, Kernel{count, f});
  }

  template <class F>
  static void launch_blocks(Int count, int threads, std::size_t shared_bytes, const F& f) {
    launch_kernel(reinterpret_cast<const void*>(&run_block<F>), count, threads, shared_bytes, &f);
  }

  static void set_tf32(bool allowed) { Gpu::chosen().blas.set_tf32(allowed); }

  template <class T>
  static void gemm(const GemmCall<T>& call) {
    OnGpu()->blas.gemm(call);
  }
  template <class T>
  static bool gemm_with_bias(const GemmCall<T>& call, const T* bias) {
    return OnGpu()->blas.gemm_with_bias(call, bias);
  }
  template <class T>
  static void gemm(const List<GemmCall<T>>& calls, const GemmPointers<T>& pointers) {
    OnGpu()->blas.gemm(calls, pointers);
  }

 private:
  RAGTAG_NOINLINE static void launch_kernel(const void* kernel, Int count, int threads, std::size_t shared_bytes,
                                            const void* functor) {
    constexpr std::size_t shared_without_asking = (std::size_t{48} << 10U) - static_shared_bytes;
    constexpr Int most_blocks = std::numeric_limits<int>::max();
    const OnGpu gpu;
    if (shared_bytes > shared_without_asking)
      check_cuda(
          cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes)),
          "give a kernel its shared memory");
    for (Int first = 0; first < count; first += most_blocks) {
      void* arguments[]{const_cast<void*>(functor), &first};
      check_cuda(cudaLaunchKernel(kernel, static_cast<unsigned>(smaller(count - first, most_blocks)),
                                  static_cast<unsigned>(threads), arguments, shared_bytes, gpu->stream),
                 "launch a kernel");
    }
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
