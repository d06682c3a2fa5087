// Arrays on memory that is not the pool's: a container that was moved in, or values that the caller keeps.
#pragma once

#include <memory>
#include <vector>

#include "ragtag/tensor/element.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Describes a container that owns packed values, and has `data()` and `size()`. `Element` is the tensor's element type
/// that has such values in such memory. The opt-in headers add their libraries' containers.
template <class Container>
struct ContainerTraits {
  using Element = void;
};
template <class T, class Allocator>
  requires(std::is_arithmetic_v<T> && !std::is_same_v<T, bool>)
struct ContainerTraits<std::vector<T, Allocator>> {
  using Element = T;
};

template <class Container>
using ContainerElement = typename ContainerTraits<Container>::Element;

template <class Container>
concept DeviceContainer = std::is_class_v<ContainerElement<Container>>;

/// A container, and no reference to one, whose memory a tensor of `E` can use as it is. The host could not check a
/// mask in a device's memory.
template <class Container, class E>
concept Adoptable =
    std::is_same_v<ContainerElement<Container>, std::conditional_t<DeviceContainer<Container>, E, Core<E>>>;

/// The address in a plain pointer, or in one of Thrust's.
template <class Pointer>
const void* address_in(Pointer pointer) {
  if constexpr (std::is_pointer_v<Pointer>) return pointer;
  else return pointer.get();
}

enum class Writing : std::uint8_t { in_place, to_a_copy };

/// Keeps whatever owns or points to the memory, for as long as an array uses it.
template <class E, class Holder>
struct HeldMemory final : ExternalMemory {
  Holder holder;

  HeldMemory(Holder&& moved, Writing writing)
      : ExternalMemory(nullptr, writing == Writing::in_place), holder(std::move(moved)) {}
  ~HeldMemory() override {
    if constexpr (!HostElement<E>) Space<E>::System::wait_for_all();  // queued kernels may still use the memory
  }
};

/// An array of the values at `first_value(holder)`. It moves from `holder`, unless there are no values.
template <class E, class Holder, class FirstValue>
Array<E> external_array(const Shape& shape, Holder& holder, Writing writing, const FirstValue& first_value) {
  if (shape.size() == 0) return Array<E>(shape);  // their address may be null, which kernels take for "no array"
  if constexpr (HostElement<E>) check_processor();
  auto memory = std::make_unique<HeldMemory<E, Holder>>(std::move(holder), writing);
  memory->data = const_cast<void*>(address_in(first_value(memory->holder)));
  return {shape, Memory<E>(Storage(Space<E>::pool(), std::unique_ptr<ExternalMemory>(std::move(memory))))};
}

/// Moves from `container` only once all checks have passed.
template <class E, class Container>
Array<Core<E>> adopted(const Shape& shape, Container& container, ValueCheck<E> check) {
  check_count(shape, static_cast<Int>(container.size()));
  if constexpr (!std::is_same_v<E, Core<E>>) {
    for (const auto value : container) check.next(value);
  }
  auto array = external_array<Core<E>>(shape, container, Writing::in_place, [](auto& own) { return own.data(); });
  array.classes = check.classes();
  return array;
}

}  // namespace RAGTAG_NAMESPACE::detail
