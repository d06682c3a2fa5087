// Reads one tensor of a safetensors file into a parameter's element type, and checks its values.
#pragma once

#include "ragtag/io/finite.hpp"
#include "ragtag/io/safetensors.hpp"
#include "ragtag/module/param.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The infinities that a file may hold. Other programs keep masks with minus infinity in parameters, and either
/// infinity in buffers.
inline Infinities readable_infinities(bool is_parameter) {
  return is_parameter ? Infinities::negative : Infinities::both;
}

/// Throws if a tensor of doubles has a value that is too large for a float.
inline void check_floats_hold(const Safetensors& file, const FileTensor& tensor) {
  for (Int at = tensor.begin; at < tensor.end; at += dtype_size("F64")) {
    double value = 0;
    std::memcpy(&value, file.data.data() + at, sizeof value);
    if (std::isfinite(value) && std::abs(value) > double{std::numeric_limits<float>::max()})
      fail<FileError>(file.origin, " does not fit the model: '", tensor.name, "' holds ", value,
                      ", which is too large for F32");
  }
}

template <class E>
Storage read_values(const Safetensors& file, const FileTensor& tensor, Int count,
                    Infinities allowed = Infinities::both) {
  if (tensor.dtype == "F64" && std::is_same_v<Scalar<E>, float>) check_floats_hold(file, tensor);
  Memory<Scalar<E>> host(count);
  decode(tensor.dtype, file.data.data() + tensor.begin, count, host.write());
  if (!all_finite(host.read(), count)) {
    if (const char* value = forbidden_value(host.read(), count, allowed))
      fail<FileError>(file.origin, " is damaged: '", tensor.name, "' holds ", value);
  }
  if constexpr (HostElement<E>) return host.storage;
  else return upload<E>(host.read(), count).storage;
}

/// The model's values, with the file's where both have an entry. Equal parts, such as gates, are matched one by one.
template <class E>
Storage read_overlap(const Safetensors& file, const FileTensor& tensor, const StoredRef<E>& leaf) {
  const Array<E>& current = leaf.array;
  const Int parts = leaf.options.parts;
  const int parts_axis = leaf.options.parts_last ? current.shape.rank() - 1 : 0;
  List<Axis> axes;
  for (const Int size : tensor.shape) axes.push_back({{}, size});
  const Shape shape(std::move(axes));
  if (shape.size() * dtype_size(tensor.dtype) != tensor.end - tensor.begin)
    fail<FileError>("'", tensor.name, "' is quantised, so it must fit exactly");
  if (shape[parts_axis].size % parts != 0)
    fail<FileError>("'", tensor.name, "' does not consist of ", parts, " equal parts");
  const Array<E> stored(shape,
                        Memory<E>(read_values<E>(file, tensor, shape.size(), readable_infinities(leaf.is_parameter))));
  Array<E> merged = current.detached();
  for (Int part = 0; part < parts; ++part) {
    const auto boxes = plan_copy(shape, shape.all(), current.shape, [&](Block& from, Block& to) {
      for (Block* block : {&from, &to}) {
        block->extents[parts_axis] /= parts;
        block->start = part * block->extents[parts_axis] * block->strides[parts_axis];
      }
      for (int axis = 0; axis < shape.rank(); ++axis) to.extents[axis] = smaller(to.extents[axis], from.extents[axis]);
    });
    copy_boxes(Backend<E>{}, boxes, stored.read(), merged.edit());
  }
  return merged.storage;
}

}  // namespace RAGTAG_NAMESPACE::detail
