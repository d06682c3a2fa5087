// `rt::save`: a model's parameters and buffers as a safetensors file, under their members' names.
#pragma once

#include "ragtag/io/file.hpp"
#include "ragtag/io/safetensors.hpp"
#include "ragtag/module/walk.hpp"

namespace ragtag {

struct SaveOptions {
  Metadata metadata{};
};

namespace detail {

inline constexpr const char* format_key = "ragtag.format";
inline constexpr const char* format_version = "1";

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

class TensorWriter {
 public:
  template <class E>
  [[gnu::cold]] void add(const std::string& name, const Array<E>& array) {
    const Int begin = tensors_.empty() ? 0 : tensors_.back().end;
    tensors_.push_back({name, std::string(dtype_of<Scalar<E>>), sizes_of(array.shape), begin,
                        begin + array.size() * Int{sizeof(Scalar<E>)}});
    sources_.push_back({array.storage, &Space<E>::download});
  }

  [[gnu::cold]] void write(const std::string& path, Metadata metadata) const {
    metadata.emplace("format", "pt");  // the transformers package asks for this
    metadata.insert_or_assign(format_key, std::string(format_version));
    const std::string header = safetensors_header(tensors_, metadata);
    AtomicFile file(path);
    file.write(header.data(), header.size());
    std::string bytes;
    for (Int i = 0; i < tensors_.size(); ++i) {
      bytes.resize(static_cast<std::size_t>(tensors_[i].end - tensors_[i].begin));
      sources_[i].download(bytes.data(), sources_[i].storage.read(), bytes.size());
      file.write(bytes.data(), bytes.size());
    }
    file.commit();
  }

 private:
  struct Bytes {
    Storage storage;
    void (*download)(void*, const void*, std::size_t);
  };

  List<FileTensor> tensors_;
  List<Bytes> sources_;
};

}  // namespace detail

/// Replaces the file in one step: if saving fails, what was there before is still whole.
template <detail::Model M>
void save(const M& model, const detail::Path& path, const SaveOptions& options = {}) {
  detail::TensorWriter writer;
  detail::for_each_stored(model, "save",
                          [&](const std::string& name, const auto& leaf) { writer.add(name, leaf.array); });
  writer.write(path.name, detail::metadata_for(model, options.metadata));
}

}  // namespace ragtag
