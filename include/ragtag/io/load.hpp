// `rt::load`: fills a made model from a safetensors file, wholly or not at all.
#pragma once

#include "ragtag/io/match_tensors.hpp"
#include "ragtag/io/read_values.hpp"
#include "ragtag/io/save.hpp"
#include "ragtag/io/saved_defaults.hpp"

namespace RAGTAG_NAMESPACE {

namespace detail {

inline constexpr const char* quantized_key = "ragtag.quantized";

inline void check_format_version(const Safetensors& file, std::string_view source) {
  if (file.metadata.contains(quantized_key))
    fail<FileError>(source, " holds quantised weights, which rt::make_small reads");
  if (const auto version = file.metadata.find(format_key);
      version != file.metadata.end() && version->second != format_version) {
    fail<FileError>(source, " has format version ", version->second, ", but this ragtag reads only version ",
                    format_version);
  }
}

/// Throws if the file's names, shapes or dtypes do not fit the model. It reads no values.
template <class M>
void check_fit(const M& model, const std::string& path) {
  const MappedFile mapped(path);
  const Safetensors file(mapped.bytes(), path);
  check_format_version(file, path);
  const LoadOptions strict;
  TensorMatcher matcher(file, strict);
  for_each_stored(model, "load", [&](const std::string& name, const auto& leaf) {
    matcher.match(name, leaf.array.shape, leaf.is_parameter, leaf.options);
  });
  matcher.throw_problems(path);
}

/// Reads and checks all values first, and changes the model only once nothing can fail.
template <class M>
LoadReport load_bytes(M& model, std::span<const std::byte> bytes, std::string_view source, const LoadOptions& options) {
  const Safetensors file(bytes, source);
  check_format_version(file, source);
  TensorMatcher matcher(file, options);
  List<std::pair<Storage*, Storage>> staged;
  List<std::pair<double*, double>> staged_defaults;
  for_each_stored(model, "load", [&]<class E>(const std::string& name, const StoredRef<E>& leaf) {
    if (const FileTensor* tensor = matcher.match(name, leaf.array.shape, leaf.is_parameter, leaf.options)) {
      const bool fits = tensor->shape == sizes_of(leaf.array.shape);
      Storage values = fits ? read_values<E>(file, *tensor, leaf.array.size(), readable_infinities(leaf.is_parameter))
                            : read_overlap(file, *tensor, leaf);
      staged.emplace_back(&leaf.array.storage, std::move(values));
      if (auto& saved = leaf.options.saved_default)
        staged_defaults.emplace_back(&saved->value, default_for(file, *tensor, *saved));
    }
  });
  matcher.throw_problems(source);
  const bool is_described = pass_metadata(model, file, source);
  for (auto& [target, values] : staged) *target = std::move(values);
  for (const auto& [target, value] : staged_defaults) *target = value;
  if (!is_described) announce_saved_defaults(model);
  return matcher.report;
}

}  // namespace detail

/// Fills a model that has been through `rt::make` from a safetensors file, like PyTorch's `load_state_dict`. It
/// converts from any floating type, and refuses NaN, and plus infinity in a parameter. One `FileError` lists all that
/// is missing, unused or misshapen, and the model then stays as it was.
template <detail::Model M>
  requires(!std::is_const_v<M>)
LoadReport load(M& model, const detail::Path& path, const LoadOptions& options = {}) {
  return detail::load_bytes(model, detail::MappedFile(path.name).bytes(), path.name, options);
}

/// Fills a model from the bytes of a safetensors file in memory.
template <detail::Model M>
  requires(!std::is_const_v<M>)
LoadReport load(M& model, std::span<const std::byte> bytes, const LoadOptions& options = {}) {
  return detail::load_bytes(model, bytes, "the data", options);
}

/// A file's metadata, which may say how to make the model that it fits.
inline Metadata load_metadata(const detail::Path& path) {
  return detail::Safetensors(detail::MappedFile(path.name).bytes(), path.name).metadata;
}

/// The metadata of a safetensors file in memory.
inline Metadata load_metadata(std::span<const std::byte> bytes) {
  return detail::Safetensors(bytes, "the data").metadata;
}

}  // namespace RAGTAG_NAMESPACE
