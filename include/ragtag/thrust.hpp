// A device's tensors as Thrust sees them: vectors, iterators and an execution policy, for a user's own algorithms and
// kernels. One source serves `rt::Cuda` and `rt::Omp`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

// This comes first, because without nvcc it chooses Thrust's device system.
#include "ragtag/device.hpp"

// Thrust.
#include <thrust/device_ptr.h>
#include <thrust/device_vector.h>
#ifdef _OPENMP
#include <thrust/system/omp/vector.h>
#endif

/// Marks a function that a Thrust algorithm calls: `__host__ __device__` under nvcc, and else nothing.
#ifdef __CUDACC__
#define RAGTAG_HOST_DEVICE __host__ __device__
#else
#define RAGTAG_HOST_DEVICE
#endif

namespace ragtag {

template <class...> struct expected_a_device_element;

}  // namespace ragtag

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Thrust's types for a device system.
template <class System>
struct ThrustTypes;

#ifdef __CUDACC__
template <>
struct ThrustTypes<CudaSystem> {
  template <class T>
  using Vector = thrust::device_vector<T>;
  template <class T>
  using Iterator = thrust::device_ptr<T>;
  static auto policy() { return thrust::cuda::par_nosync.on(CudaSystem::stream()); }
};
#endif

#ifdef _OPENMP
template <>
struct ThrustTypes<OmpSystem> {
  template <class T>
  using Vector = thrust::omp::vector<T>;
  template <class T>
  using Iterator = thrust::omp::pointer<T>;
  static auto policy() { return thrust::omp::par; }
};

template <std::floating_point T>
struct ContainerTraits<thrust::omp::vector<T>> {
  using Element = Omp<T>;
};
#endif

#if THRUST_DEVICE_SYSTEM == THRUST_DEVICE_SYSTEM_CUDA
template <std::floating_point T, class Allocator>
struct ContainerTraits<thrust::device_vector<T, Allocator>> {
  using Element = Cuda<T>;
};
#elif THRUST_DEVICE_SYSTEM == THRUST_DEVICE_SYSTEM_OMP
template <std::floating_point T, class Allocator>
struct ContainerTraits<thrust::device_vector<T, Allocator>> {
  using Element = Omp<T>;
};
#endif

template <class E>
using OnDevice = Need<DeviceElement<Core<E>>, expected_a_device_element<but_got<E>>>;

}  // namespace detail

/// Thrust's vector in the memory of `E`'s device: a `thrust::device_vector` for `rt::Cuda`, and a `thrust::omp::vector`
/// for `rt::Omp`. A tensor's constructor adopts one that is moved in, and `rt::borrow` reads one where it is.
template <class E, class T = detail::Scalar<E>>
using DeviceVector = typename detail::ThrustTypes<detail::SystemOf<E>>::template Vector<T>;

/// The execution policy that runs a Thrust algorithm on `E`'s device, in order with ragtag's own work. On a GPU the
/// algorithm does not wait, unless it returns a value.
template <detail::DeviceElement E>
auto thrust_policy() {
  return detail::ThrustTypes<detail::SystemOf<E>>::policy();
}

/// A tensor's packed values in the memory of `E`'s device. `T` is const if they are only to be read.
template <class E, class T>
class DeviceSpan {
 public:
  /// A Thrust pointer, which tells algorithms where the values are.
  using Iterator = typename detail::ThrustTypes<detail::SystemOf<E>>::template Iterator<T>;

  /// Made by `rt::as_thrust` and `rt::edit_as_thrust`.
  DeviceSpan(T* values, std::int64_t count, detail::Storage owner = {})
      : data_(values), size_(count), owner_(std::move(owner)) {}

  /// The raw address, for a kernel.
  T* data() const { return data_; }
  /// The number of values.
  std::int64_t size() const { return size_; }
  /// The first value.
  Iterator begin() const { return Iterator(data_); }
  /// One beyond the last value.
  Iterator end() const { return Iterator(data_ + size_); }

 private:
  T* data_;
  std::int64_t size_;
  detail::Storage owner_;
};

namespace detail {

template <class E>
using ReadRule = DimRule<DeviceSpan<Core<E>, const Scalar<Core<E>>>, OnDevice<E>>;
template <class E>
using EditRule = DimRule<DeviceSpan<Core<E>, Scalar<Core<E>>>, OnDevice<E>, Numbers<E>>;

}  // namespace detail

/// The values of a tensor on a device, to read, without a copy. The result keeps them alive.
template <class E, class... Ds>
typename detail::ReadRule<E>::Result as_thrust(const Tensor<E, Ds...>& x) {
  const auto& array = detail::array_of(x);
  return {array.read().address(), array.size(), array.storage};
}
template <class E, class... Ds>
typename detail::ReadRule<E>::Error as_thrust(const Tensor<E, Ds...>&);

/// The values of a tensor on a device, to write. They are copied first if another tensor shares them. Launch the writes
/// before `x` is next copied, passed to an op, assigned or destroyed.
template <class E, class... Ds>
typename detail::EditRule<E>::Result edit_as_thrust(Tensor<E, Ds...>& x) {
  detail::check_editable("edit_as_thrust", detail::array_of(x));
  auto& array = detail::Access::array(x);
  return {array.edit().address(), array.size()};
}
template <class E, class... Ds>
typename detail::EditRule<E>::Error edit_as_thrust(Tensor<E, Ds...>&);

/// A `DeviceVector` with its own copy of the values. This waits for them, so any stream may read it.
template <class E, class... Ds>
  requires detail::DeviceElement<detail::Core<E>>
DeviceVector<detail::Core<E>> to_thrust(const Tensor<E, Ds...>& x) {
  using Device = detail::Core<E>;
  const auto& array = detail::array_of(x);
  DeviceVector<Device> copy(static_cast<std::size_t>(array.size()));
  const std::size_t bytes = detail::bytes_for<detail::Scalar<Device>>(array.size());
  detail::Space<Device>::copy(thrust::raw_pointer_cast(copy.data()), array.storage.read(), bytes);
  synchronize<Device>();
  return copy;
}
template <class E, class... Ds>
typename detail::OnDevice<E>::Error to_thrust(const Tensor<E, Ds...>&);

}  // namespace RAGTAG_NAMESPACE

#include "ragtag/core/restore_macros.hpp"
