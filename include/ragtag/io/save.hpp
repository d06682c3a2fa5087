// `rt::save`: a model's parameters and buffers as a safetensors file, under their members' names.
#pragma once

#include <functional>

#include "ragtag/io/file.hpp"
#include "ragtag/io/finite.hpp"
#include "ragtag/io/metadata.hpp"
#include "ragtag/io/safetensors.hpp"
#include "ragtag/module/walk.hpp"

namespace RAGTAG_NAMESPACE {

/// The type in which `rt::save` writes parameters.
enum class Precision : std::uint8_t {
  own,     ///< the model's: F32 or F64
  half,    ///< F16
  bfloat,  ///< BF16
};

/// Options of `rt::save`.
struct SaveOptions {
  Metadata metadata{};                   ///< text to keep in the file, which `rt::load_metadata` reads back
  Precision precision = Precision::own;  ///< of the parameters; buffers keep theirs
  bool trainable_only = false;           ///< leaves out frozen parameters

  /// Saves just the parameters and buffers whose names it accepts.
  std::function<bool(const std::string&)> only{};
};

namespace detail {

inline constexpr const char* format_key = "ragtag.format";
inline constexpr const char* format_version = "1";

inline std::string saved_default_key(const std::string& tensor) { return "ragtag.default." + tensor; }

inline List<Int> sizes_of(const Shape& shape) {
  List<Int> sizes;
  for (const Axis& axis : shape.axes()) sizes.push_back(axis.size);
  return sizes;
}

/// The user's, and what a model that describes itself adds.
template <class M>
Metadata metadata_for(const M& model, Metadata given) {
  if constexpr (requires { given.merge(model.metadata()); }) given.merge(model.metadata());
  return given;
}

/// Collects tensors, and writes them as one safetensors file.
class TensorWriter {
 public:
  /// A buffer or a frozen parameter may hold minus infinity, since it may be a mask.
  template <class E>
  void add(const std::string& name, const StoredRef<E>& leaf, Precision precision = Precision::own) {
    const bool is_trained = leaf.is_parameter && leaf.options.trainable;
    add(name, leaf.array, is_trained ? Infinities::none : Infinities::negative,
        leaf.is_parameter ? precision : Precision::own);
    if (const auto& saved = leaf.options.saved_default) defaults_[saved_default_key(name)] = exact_text(saved->value);
  }

  template <class E>
  RAGTAG_COLD void add(const std::string& name, const Array<E>& array, Infinities allowed = Infinities::none,
                       Precision precision = Precision::own) {
    std::string_view dtype = dtype_of<Scalar<E>>;
    if (precision == Precision::half) dtype = "F16";
    if (precision == Precision::bfloat) dtype = "BF16";
    tensors_.push_back({.name = name,
                        .dtype = std::string(dtype),
                        .shape = sizes_of(array.shape),
                        .begin = 0,
                        .end = array.size() * dtype_size(dtype)});
    sources_.push_back({.storage = array.storage, .allowed = allowed, .write = &write_values<E>});
  }

  /// Bytes on the host that a reader will map. They come first in the file, which then keeps them aligned.
  void add_mappable(const std::string& name, const char* dtype, const List<Int>& shape, const Storage& bytes) {
    Int count = 1;
    for (const Int size : shape) count *= size;
    tensors_.push_back({.name = name, .dtype = dtype, .shape = shape, .begin = 0, .end = count});
    sources_.push_back({.storage = bytes, .allowed = Infinities::both, .write = nullptr});
  }

  RAGTAG_COLD RAGTAG_CORE void write(const std::string& path, Metadata metadata) {
    Metadata seen;
    for (const FileTensor& tensor : tensors_) {
      if (!seen.emplace(tensor.name, "").second)
        fail("cannot write ", path, ": two tensors are called '", tensor.name, "'");
    }
    const List<Int> order = lay_out();
    for (const auto& [key, value] : defaults_) metadata[key] = value;
    metadata.emplace("format", "pt");  // the transformers package asks for this
    metadata.insert_or_assign(format_key, std::string(format_version));
    const bool is_mappable = !order.empty() && sources_[order[0]].write == nullptr;
    const std::string header = safetensors_header(tensors_, metadata, is_mappable ? 64 : 8);
    AtomicFile file(path);
    file.write(header.data(), header.size());
    for (const Int i : order) {
      if (sources_[i].write != nullptr) sources_[i].write(sources_[i], tensors_[i], file, path);
      else file.write(sources_[i].storage.read(), static_cast<std::size_t>(tensors_[i].end - tensors_[i].begin));
    }
    file.commit();
  }

 private:
  struct Source {
    Storage storage;
    Infinities allowed;
    void (*write)(const Source&, const FileTensor&, AtomicFile&, const std::string& path);
  };

  /// Gives each tensor its place, and returns their order in the file. The format allows no gaps, so wide elements
  /// come first: then each tensor is aligned.
  List<Int> lay_out() {
    List<Int> order;
    Int end = 0;
    for (Int element_size = 16; element_size > 0; element_size /= 2) {
      for (Int i = 0; i < tensors_.size(); ++i) {
        FileTensor& tensor = tensors_[i];
        if ((sources_[i].write == nullptr ? 16 : dtype_size(tensor.dtype)) != element_size) continue;
        const Int bytes = tensor.end - tensor.begin;
        tensor.begin = end;
        tensor.end = end + bytes;
        end = tensor.end;
        order.push_back(i);
      }
    }
    return order;
  }

  template <class E>
  static void write_values(const Source& source, const FileTensor& tensor, AtomicFile& file, const std::string& path) {
    const Int bytes = tensor.end - tensor.begin;
    const Int count = bytes / dtype_size(tensor.dtype);
    auto values = download<E>(source.storage, count);
    if (const char* value = forbidden_value(values.data(), count, source.allowed))
      fail("cannot write ", path, ": '", tensor.name, "' holds ", value);
    if (tensor.dtype != dtype_of<Scalar<E>>) narrow(values.data(), count, tensor);
    file.write(values.data(), static_cast<std::size_t>(bytes));
  }

  /// Converts to 16 bits in place: the results are packed at the start.
  template <class T>
  RAGTAG_COLD static void narrow(T* values, Int count, const FileTensor& tensor) {
    const bool is_half = tensor.dtype == "F16";
    for (Int i = 0; i < count; ++i) {
      const auto value = static_cast<double>(values[i]);
      const std::uint16_t bits = to_16_bits(value, is_half ? 10 : 7);
      if (std::isfinite(value) && std::isinf(is_half ? from_half(bits) : from_bfloat(bits)))
        fail("save: '", tensor.name, "' holds ", value, ", which is too large for ", tensor.dtype);
      std::memcpy(reinterpret_cast<char*>(values) + 2 * i, &bits, 2);
    }
  }

  List<FileTensor> tensors_;
  List<Source> sources_;
  Metadata defaults_;
};

}  // namespace detail

/// Writes a model's parameters and buffers to a safetensors file, under their members' paths, as PyTorch's `state_dict`
/// names them. It replaces the file in one step: if saving fails, what was there before is still whole. It refuses
/// values that are not finite, but for minus infinity in a buffer or a frozen parameter.
template <detail::Model M>
RAGTAG_SETUP void save(const M& model, const detail::Path& path, const SaveOptions& options = {}) {
  detail::TensorWriter writer;
  detail::for_each_stored(model, "save", [&](const std::string& name, const auto& leaf) {
    if (options.trainable_only && leaf.is_parameter && !leaf.options.trainable) return;
    if (!options.only || options.only(name)) writer.add(name, leaf, options.precision);
  });
  writer.write(path.name, detail::metadata_for(model, options.metadata));
}

}  // namespace RAGTAG_NAMESPACE
