// Sharing memory with PyTorch, NumPy, ONNX Runtime and others through DLPack (https://dmlc.github.io/dlpack).
// The versioned structs need DLPack 1.0 or later; with an older header there are only the unversioned ones.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include <dlpack/dlpack.h>

#include "ragtag/ragtag.hpp"

#include "ragtag/tensor/stacked.hpp"

namespace ragtag {

template <class...> struct expected_a_managed_tensor;

}  // namespace ragtag

namespace RAGTAG_NAMESPACE {
namespace detail {

/// `kDLBool`, which headers before 0.8 lack.
inline constexpr std::uint8_t dlpack_bool = 6;

template <class T>
constexpr DLDataType dlpack_type() {
  constexpr auto code = static_cast<std::uint8_t>(std::is_floating_point_v<T> ? kDLFloat : kDLInt);
  return {.code = code, .bits = 8 * sizeof(T), .lanes = 1};
}

inline bool is_same_type(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

/// For example "float32".
inline std::string type_text(DLDataType type) {
  constexpr std::array names{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string lanes = type.lanes == 1 ? "" : text(" in ", type.lanes, " lanes");
  if (type.code >= names.size()) return text("type ", type.code, " of ", type.bits, " bits", lanes);
  return text(names[type.code], type.bits, lanes);
}

/// `rt::Omp`'s memory is the host's.
template <class E>
DLDevice dlpack_device() {
  if constexpr (is_cuda<E>) return {.device_type = kDLCUDA, .device_id = Space<E>::System::device()};
  else return {.device_type = kDLCPU, .device_id = 0};
}

inline bool is_on_host(DLDevice device) { return device.device_type == kDLCPU || device.device_type == kDLCUDAHost; }

inline std::string device_text(DLDevice device) {
  if (is_on_host(device)) return "the host";
  if (device.device_type == kDLCUDA) return text("CUDA device ", device.device_id);
  return text("a device of type ", static_cast<int>(device.device_type));
}

/// All that a consumer's struct points to.
template <class Managed>
struct Exported {
  Managed managed{};
  Storage storage;
  List<Int> sizes;
  List<Int> strides;
};

template <class Managed, class E>
Managed* exported(const Array<E>& x) {
  if constexpr (!HostElement<E>) Space<E>::System::wait();  // the consumer may read on any stream
  auto owner = std::make_unique<Exported<Managed>>();
  owner->storage = x.storage;
  owner->sizes = stacked_sizes(x.shape);
  owner->strides = row_major_strides(owner->sizes);
  owner->managed.dl_tensor = DLTensor{.data = x.size() == 0 ? nullptr : const_cast<void*>(x.storage.read()),
                                      .device = dlpack_device<E>(),
                                      .ndim = static_cast<int>(owner->sizes.size()),
                                      .dtype = dlpack_type<Scalar<E>>(),
                                      .shape = owner->sizes.data(),
                                      .strides = owner->strides.data(),
                                      .byte_offset = 0};
  owner->managed.manager_ctx = owner.get();
  owner->managed.deleter = [](Managed* self) {
    if constexpr (!HostElement<E>) Space<E>::System::wait_for_all();  // the pool lends the memory again at once
    delete static_cast<Exported<Managed>*>(self->manager_ctx);
  };
  return &owner.release()->managed;
}

/// Makes `x` the only owner of its values, and drops all that was derived from them, so that a consumer may write.
template <class X>
auto& made_writable(X& x) {
  if (!x.has_values()) fail_without_values();
  Access::array(x).edit();
  return Access::array(x);
}

struct CallDeleter {
  template <class Managed>
  void operator()(Managed* managed) const {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};

/// Whether the producer has given up the memory. Throws for a version whose fields may lie elsewhere.
inline Writing checked_writing(const DLManagedTensor&) { return Writing::to_a_copy; }

#ifdef DLPACK_MAJOR_VERSION
inline Writing checked_writing(const DLManagedTensorVersioned& managed) {
  if (managed.version.major != DLPACK_MAJOR_VERSION) {
    fail("from_dlpack: the tensor is of DLPack ", managed.version.major, ".", managed.version.minor,
         ", but this program was built for major version ", DLPACK_MAJOR_VERSION);
  }
  const bool is_ours = (managed.flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0;
  const bool is_read_only = (managed.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  return is_ours && !is_read_only ? Writing::in_place : Writing::to_a_copy;
}

inline DLManagedTensorVersioned* with_version(DLManagedTensorVersioned* managed, std::uint64_t flags) {
  managed->version = {.major = DLPACK_MAJOR_VERSION, .minor = DLPACK_MINOR_VERSION};
  managed->flags = flags;
  return managed;
}
#endif

template <class Managed>
concept ManagedTensor = !std::is_const_v<Managed> && requires(Managed* managed) { detail::checked_writing(*managed); };

inline List<Int> axis_values(const DLTensor& tensor, const std::int64_t* values) {
  return as_list(std::span(values, static_cast<std::size_t>(tensor.ndim)));
}

inline List<Int> checked_sizes(const DLTensor& tensor) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr))
    fail("from_dlpack: the tensor has ", tensor.ndim, " axes and no shape");
  return axis_values(tensor, tensor.shape);
}

inline void check_device(DLDevice got, DLDevice wanted) {
  const bool is_same = got.device_type == wanted.device_type && got.device_id == wanted.device_id;
  if (is_same || (is_on_host(got) && is_on_host(wanted))) return;
  fail("from_dlpack: expected values on ", device_text(wanted), ", but they are on ", device_text(got));
}

/// The first of the values, which must be packed `T`s.
template <class T>
const T* checked_values(const DLTensor& tensor, const Shape& shape) {
  if (shape.size() == 0) return nullptr;
  if (tensor.strides != nullptr) {  // without them, it is row-major
    check_row_major("from_dlpack", axis_values(tensor, tensor.shape), axis_values(tensor, tensor.strides),
                    "make the array contiguous first");
  }
  if (tensor.data == nullptr) fail("from_dlpack: the tensor has ", shape.size(), " values, but its data is null");
  const void* const first = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  if (reinterpret_cast<std::uintptr_t>(first) % alignof(T) != 0) {
    fail("from_dlpack: with the byte offset ", tensor.byte_offset, ", the values are not aligned to ", alignof(T),
         " bytes");
  }
  return static_cast<const T*>(first);
}

/// Labels and masks are copied, since a later write by the producer would get past their checks.
template <class E>
Array<Core<E>> checked_copy(const DLTensor& tensor, const Shape& shape, const ValueCheck<E>& check) {
  check_device(tensor.device, dlpack_device<float>());
  const auto copy = [&]<class T>(std::type_identity<T>) {
    const std::span values(checked_values<T>(tensor, shape), static_cast<std::size_t>(shape.size()));
    return from_produced(shape, check, [&](const auto& put) {
      for (const T value : values) put(value);
    });
  };
  if constexpr (LabelElement<E>) {
    if (is_same_type(tensor.dtype, dlpack_type<std::int32_t>())) return copy(std::type_identity<std::int32_t>{});
    if (is_same_type(tensor.dtype, dlpack_type<std::int64_t>())) return copy(std::type_identity<std::int64_t>{});
    fail("from_dlpack: expected labels of int32 or int64, but got ", type_text(tensor.dtype));
  } else {
    using T = Scalar<Core<E>>;
    constexpr DLDataType bytes{.code = dlpack_bool, .bits = 8, .lanes = 1};
    if (is_same_type(tensor.dtype, bytes)) return copy(std::type_identity<std::uint8_t>{});
    if (is_same_type(tensor.dtype, dlpack_type<T>())) return copy(std::type_identity<T>{});
    fail("from_dlpack: expected a mask of bool8 or ", type_text(dlpack_type<T>()), ", but got ",
         type_text(tensor.dtype));
  }
}

template <class E, class Managed>
Array<E> imported(std::unique_ptr<Managed, CallDeleter>& owner, const Shape& shape, Writing writing) {
  using T = Scalar<E>;
  const DLTensor& tensor = owner->dl_tensor;
  check_device(tensor.device, dlpack_device<E>());
  if (!is_same_type(tensor.dtype, dlpack_type<T>()))
    fail("from_dlpack: expected ", type_text(dlpack_type<T>()), ", but got ", type_text(tensor.dtype));
  const T* const values = checked_values<T>(tensor, shape);
  return external_array<E>(shape, owner, writing, [values](const auto&) { return values; });
}

template <class E, class Dims, class Managed, class... Given>
using FromDlpackRule =
    DimRule<TensorOf<E, Dims>, Need<ManagedTensor<Managed>, expected_a_managed_tensor<but_got<Managed>>>,
            StackedCheck<E, Dims, Given...>>;

}  // namespace detail

/// A `Tensor<E, Ds...>` on the memory of a `DLManagedTensor` or a `DLManagedTensorVersioned`, without a copy. Its axes
/// are as `to_dlpack` gives them, and settle the run-time sizes; a ragged dim needs its `Lengths`. It must have `E`'s
/// type and device, and be contiguous. The producer must not change the values while they are in use, and ragtag does
/// not change them. Labels (int32 or int64) and masks (bool) come from the host, and are copied and checked.
///
/// This takes ownership, also if it throws: the deleter is called once, when no tensor needs the memory any more.
template <class E, class... Ds, class Managed, detail::Extent... Given>
typename detail::FromDlpackRule<E, Types<Ds...>, Managed, Given...>::Result from_dlpack(Managed* managed,
                                                                                        const Given&... given) {
  if (managed == nullptr) detail::fail("from_dlpack: the pointer is null");
  std::unique_ptr<Managed, detail::CallDeleter> owner(managed);
  [[maybe_unused]] const detail::Writing writing = detail::checked_writing(*managed);
  const detail::Extents<Given...> extents(given...);
  const auto shape = detail::unstacked<Ds...>("from_dlpack", detail::checked_sizes(managed->dl_tensor), extents);
  if constexpr (std::is_same_v<E, detail::Core<E>>) return Tensor<E, Ds...>(detail::imported<E>(owner, shape, writing));
  else return Tensor<E, Ds...>(detail::checked_copy(managed->dl_tensor, shape, detail::ValueCheck<E>(extents)));
}
template <class E, class... Ds, class Managed, detail::Extent... Given>
typename detail::FromDlpackRule<E, Types<Ds...>, Managed, Given...>::Error from_dlpack(Managed*, const Given&...);

/// Hands the values of `x` to a consumer, which may write to them, and must call the deleter once. Pass a temporary or
/// `std::move(x)`: the values are copied only if another tensor still has them. The axes are the dims. Batch and one
/// ragged dim right after it become one axis of all frames; any other ragged tensor becomes one axis of all values.
/// Labels are int32, and a mask has its element's type. On a device this waits for the values.
template <class E, class... Ds>
[[nodiscard]] DLManagedTensor* to_dlpack(Tensor<E, Ds...> x) {
  return detail::exported<DLManagedTensor>(detail::made_writable(x));
}

#ifdef DLPACK_MAJOR_VERSION
/// As `to_dlpack`, in the struct of DLPack 1.0 and later.
template <class E, class... Ds>
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(Tensor<E, Ds...> x) {
  const std::uint64_t flags = detail::array_of(x).storage.unique() ? 0 : DLPACK_FLAG_BITMASK_IS_COPIED;
  return detail::with_version(detail::exported<DLManagedTensorVersioned>(detail::made_writable(x)), flags);
}

/// As `to_dlpack_versioned`, but shares the values with `x` and its copies, and is flagged as read-only. The consumer
/// must not write; NumPy enforces that, and PyTorch does not. It keeps these values whatever becomes of `x`.
template <class E, class... Ds>
[[nodiscard]] DLManagedTensorVersioned* as_dlpack(const Tensor<E, Ds...>& x) {
  auto* const managed = detail::exported<DLManagedTensorVersioned>(detail::array_of(x).detached());
  return detail::with_version(managed, DLPACK_FLAG_BITMASK_READ_ONLY);
}
#endif

}  // namespace RAGTAG_NAMESPACE

#include "ragtag/core/restore_macros.hpp"
