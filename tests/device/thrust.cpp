// A user's own Thrust vectors, algorithms and kernels on a device's tensors.
#ifndef TEST_ELEMENTS
#define TEST_ELEMENTS rt::Omp<float>
#endif
#include <ragtag/thrust.hpp>

// Thrust's headers come after ragtag's, which choose its device system.
#include <thrust/reduce.h>
#include <thrust/scan.h>

#include "support.hpp"

namespace {

/// Opens rt::Omp's memory, which these tests lock between launches, to an algorithm that is not ragtag's.
struct DeviceAtWork {
#ifdef __CUDACC__
  DeviceAtWork() {}
#else
  DeviceAtWork() { rt::detail::OmpSystem::hooks().set_working(true); }
  ~DeviceAtWork() { rt::detail::OmpSystem::hooks().set_working(false); }
#endif
};

/// y[i] = x[0] + ... + x[i]; dx[i] = dy[i] + ... + dy[n - 1]
template <class E>
Tensor<E, A> running_sum(const Tensor<E, A>& input) {
  const auto forward = [](const Tensor<E, A>& x) {
    auto y = rt::empty_like(x);
    const auto terms = rt::as_thrust(x);
    const DeviceAtWork at_work;
    thrust::inclusive_scan(rt::thrust_policy<E>(), terms.begin(), terms.end(), rt::edit_as_thrust(y).begin());
    return y;
  };
  const auto backward = [](Tensor<E, A> dy) {
    const auto terms = rt::edit_as_thrust(dy);
    const auto last = thrust::make_reverse_iterator(terms.end());
    const DeviceAtWork at_work;
    thrust::inclusive_scan(rt::thrust_policy<E>(), last, last + terms.size(), last);
    return dy;
  };
  return rt::custom_op(forward, backward, input);
}

template <class E>
rt::DeviceVector<E> one_two_three() {
  return rt::to_thrust(Tensor<E, A>{1, 2, 3});
}

#ifdef __CUDACC__
template <class T>
__global__ void negate(T* values) {
  values[threadIdx.x] = -values[threadIdx.x];
}
#endif

}  // namespace

TEST_CASE_TEMPLATE("a Thrust algorithm is an op with a gradient", E, TEST_ELEMENTS) {
  const Tensor<E, A> x{1, 2, 3};
  const Tensor<E, A> weights{1, 10, 100};
  CHECK(values_of(running_sum(x)) == Values{1, 3, 6});
  CHECK(values_of(gradient_of([&](const auto& w) { return running_sum(w) * weights; }, x)) == Values{111, 110, 100});
}

TEST_CASE_TEMPLATE("a device's vector is copied, borrowed or adopted", E, TEST_ELEMENTS) {
  rt::DeviceVector<E> vector = one_two_three<E>();
  const auto* const address = thrust::raw_pointer_cast(vector.data());
  CHECK(rt::as_thrust(Tensor<E, A>{vector}).data() != address);
  CHECK(rt::as_thrust(rt::borrow<A>(vector)).data() == address);
  CHECK(values_of(rt::borrow<A>(vector) * 2) == Values{2, 4, 6});
  CHECK_FAILS(rt::ShapeError, "holds 4 values, but 3 were given", Tensor<E, B>{std::move(vector)});

  Tensor<E, A> x{std::move(vector)};  // NOLINT(bugprone-use-after-move): it was refused, and is as it was
  CHECK(values_of(x) == Values{1, 2, 3});
  CHECK(rt::edit_as_thrust(x).data() == address);
}

TEST_CASE_TEMPLATE("thrust::device_vector is in the device's memory", E, TEST_ELEMENTS) {
  const thrust::device_vector<typename Tensor<E>::value_type> vector(3, 2);
  const Tensor<E, A> x = rt::borrow<A>(vector);
  const auto values = rt::as_thrust(x);
  CHECK(thrust::reduce(rt::thrust_policy<E>(), values.begin(), values.end()) == 6);
}

TEST_CASE_TEMPLATE("a write on the device reaches no other tensor, and cannot pass a tape", E, TEST_ELEMENTS) {
  const Tensor<E, A> x{1, 2, 3};
  auto y = x;
  const auto values = rt::edit_as_thrust(y);
#ifdef __CUDACC__
  negate<<<1, 3, 0, rt::cuda_stream()>>>(values.data());
#else
  {
    const DeviceAtWork at_work;
    for (auto& value : std::span(values.data(), 3)) value = -value;
  }
#endif
  CHECK(values_of(y) == Values{-1, -2, -3});
  CHECK(values_of(x) == Values{1, 2, 3});

  rt::Tape tape;
  auto watched = tape.watch(x);
  CHECK_FAILS(rt::Error, "edit_as_thrust: the tensor is on a live tape", rt::edit_as_thrust(watched));
}
