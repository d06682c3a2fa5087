// `rt::Cuda<T>` and `rt::Omp<T>`: element types that put tensors and models on a device.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/ragtag.hpp"

#include "ragtag/kernels/device/attention/attention.hpp"
#include "ragtag/kernels/device/batch.hpp"
#include "ragtag/kernels/device/matmul.hpp"
#include "ragtag/kernels/device/reduce.hpp"
#include "ragtag/kernels/device/top_k.hpp"
#ifdef __CUDACC__
#include "ragtag/kernels/device/cuda_system.hpp"
#endif
#ifdef _OPENMP
#include "ragtag/kernels/device/omp_system.hpp"
#endif

namespace RAGTAG_NAMESPACE {

/// The element type for `T` on the GPU, as in `rt::Linear<In, Out, rt::Cuda<float>>`. `rt::to<E>(x)` moves a tensor
/// there or back. Compile with nvcc, and link cuBLAS.
template <class T>
struct Cuda {};

/// An element type that runs the GPU's kernels on Thrust's OpenMP system, to test device code without a GPU. Compile
/// with -fopenmp.
template <class T>
struct Omp {};

namespace detail {

template <class T>
struct Backend<Cuda<T>>
#ifdef __CUDACC__
    : DeviceBackend<Cuda, T, CudaSystem> {
#else
{
  static_assert(sizeof(T) == 0, "rt::Cuda needs this file to be compiled by nvcc");
#endif
};

template <class T>
inline constexpr bool is_cuda<Cuda<T>> = true;

template <class T>
struct Backend<Omp<T>>
#ifdef _OPENMP
    : DeviceBackend<Omp, T, OmpSystem> {
#else
{
  static_assert(sizeof(T) == 0, "rt::Omp needs this file to be compiled with -fopenmp");
#endif
};

}  // namespace detail

/// Waits until `E`'s device has done all that it was given, as `torch.cuda.synchronize()` does. Only timing needs this.
template <class E>
void synchronize() {
  if constexpr (detail::DeviceElement<E>) {
    ++detail::Space<E>::counters().waits;
    detail::SystemOf<E>::wait();
  }
}

/// How many launches, uploads and waits the host has asked of `E`'s device so far.
template <detail::DeviceElement E>
DeviceCounts device_counts() {
  const auto& counters = detail::Space<E>::counters();
  return {.launches = counters.launches, .uploads = counters.uploads, .waits = counters.waits};
}

/// A new tensor with the dims, sizes and lengths of `x`, whose values are not set: a result for your own kernel to
/// fill.
template <class E, class... Ds>
typename detail::Gives<E, Types<Ds...>, detail::Arithmetic<E>>::Result empty_like(const Tensor<E, Ds...>& x) {
  return Tensor<E, Ds...>(detail::Array<E>(detail::array_of(x).shape));
}
template <class E, class... Ds>
typename detail::Gives<E, Types<Ds...>, detail::Arithmetic<E>>::Error empty_like(const Tensor<E, Ds...>&);

#ifdef __CUDACC__
/// The stream that all of ragtag's work goes to. Launch your own kernels on it, and they run in order with ours.
inline cudaStream_t cuda_stream() { return detail::CudaSystem::stream(); }

/// Lets float matrix products use TF32, which rounds their factors to 10 bits of fraction and is faster from Ampere on.
/// Off at first.
inline void allow_tf32(bool allowed) { detail::CudaSystem::set_tf32(allowed); }
#endif

}  // namespace RAGTAG_NAMESPACE

#include "ragtag/core/restore_macros.hpp"
