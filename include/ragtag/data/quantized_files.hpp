// Quantised weights in a safetensors file, in the layout of the kernels that made them. For a matrix NAME:
//
//   ragtag.int8.NAME     I8 [panels, inputs / 4, outputs of a panel, 4], with the F32 ragtag.scales.NAME [outputs]
//   ragtag.blocks.NAME   U8 [panels, blocks, 9 or 17, lanes of a vector, 4], as block_kernels.hpp describes
//
// The metadata have ragtag.outputs.NAME and ragtag.inputs.NAME, and ragtag.quantized, which is this layout's version.
#pragma once

#include "ragtag/io/make_from.hpp"
#include "ragtag/layers/compact.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// False unless the weights are quantised for a product.
inline bool add_quantized(TensorWriter& writer, Metadata& metadata, const std::string& name, const CompactForm* form) {
  if (form == nullptr || form->is_of_filters || form->bits() > 8 || form->row_bytes != bytes_for<float>(form->columns))
    return false;
  List<float> row(form->columns);
  for (Int i = 0; i < form->rows; ++i) {
    form->restore_row(i, row.data());
    if (!all_finite(row.data(), row.size())) fail("cannot write '", name, "': it holds a value that is not finite");
  }
  if (!form->is_in_blocks) {
    const auto& weights = *static_cast<const Int8Weights<float>*>(form);
    const auto [panel, depth] = weights.layout();
    writer.add_mappable("ragtag.int8." + name, "I8", {ceil_div(form->rows, panel), depth / 4, panel, 4},
                        weights.bytes());
    writer.add("ragtag.scales." + name,
               Array<float>(Shape({{{}, form->rows}}), upload<float>(weights.scales().data(), form->rows)));
  } else {
    const auto& weights = *static_cast<const BlockWeights<float>*>(form);
    const auto [bits, width, blocks] = weights.layout();
    writer.add_mappable("ragtag.blocks." + name, "U8",
                        {ceil_div(form->rows, 2 * width), blocks, vectors_in_block(bits), width, 4}, weights.bytes());
  }
  metadata["ragtag.outputs." + name] = exact_text(form->rows);
  metadata["ragtag.inputs." + name] = exact_text(form->columns);
  metadata[quantized_key] = "1";
  return true;
}

/// Files in which each quantised matrix looks like a plain tensor, so that it is matched as one.
class QuantizedShards {
 public:
  explicit QuantizedShards(const std::string& path) : shards_(std::make_shared<Shards>(path)) {
    for (const auto& shard : shards_->all) {
      Safetensors& file = shard->file;
      if (!file.metadata.contains(quantized_key)) continue;
      if (file.metadata.at(quantized_key) != "1")
        fail<FileError>(file.origin, " has quantised weights of a later version than this ragtag reads");
      file.metadata.erase(quantized_key);
      for (FileTensor& tensor : file.tensors) {
        if (tensor.name.starts_with("ragtag.scales."))
          scales_[{&file, tensor.name.substr(std::strlen("ragtag.scales."))}] = &tensor;
        if (!tensor.name.starts_with("ragtag.int8.") && !tensor.name.starts_with("ragtag.blocks.")) continue;
        stored_[&tensor] = tensor;
        tensor.name.erase(0, tensor.name.find('.', std::strlen("ragtag.")) + 1);
        tensor.dtype = "F32";
        tensor.shape = {number_in<Int>(file.metadata, "ragtag.outputs." + tensor.name, file.origin),
                        number_in<Int>(file.metadata, "ragtag.inputs." + tensor.name, file.origin)};
      }
    }
  }

  const Shards& shards() const { return *shards_; }

  /// Null for a plain tensor. Its shape must be that of a model's.
  std::unique_ptr<CompactForm> form_of(const Safetensors& file, const FileTensor& tensor) const {
    const auto found = stored_.find(&tensor);
    if (found == stored_.end()) return nullptr;
    const FileTensor& stored = found->second;
    const Int outputs = tensor.shape[0];
    const Int inputs = tensor.shape[1];
    const bool is_int8 = stored.name.starts_with("ragtag.int8.");
    const Int lanes =
        stored.shape.size() > 2 ? std::clamp(stored.shape[stored.shape.size() - 2], Int{1}, widest_panel) : 1;
    const int bits = stored.shape.size() > 2 && stored.shape[2] == vectors_in_block(4) ? 4 : 8;
    const List<Int> shape = is_int8 ? List<Int>{ceil_div(outputs, lanes), ceil_div(inputs, 4), lanes, 4}
                                    : List<Int>{ceil_div(outputs, 2 * lanes), ceil_div(inputs, block_size),
                                                vectors_in_block(bits), lanes, 4};
    const std::byte* const first = file.data.data() + stored.begin;
    const auto check = [&](bool holds, const char* problem) {
      if (!holds) fail<FileError>(file.origin, " is damaged: '", stored.name, "' ", problem);
    };
    check(stored.shape == shape && dtype_size(stored.dtype) == 1 && (!is_int8 || inputs <= most_int8_inputs),
          "has the wrong shape or dtype");
    check(reinterpret_cast<std::uintptr_t>(first) % 4 == 0, "is not aligned");
    const Storage bytes(HostMemory::pool(), std::make_unique<MappedBytes>(first, shards_));
    if (!is_int8) {
      for (Int at = 0; at < stored.end - stored.begin; at += vectors_in_block(bits) * lanes * 4) {
        float scales[2 * widest_panel];
        decode("BF16", first + at + 8 * lanes * bits, 2 * lanes, scales);
        check(all_finite(scales, 2 * lanes), "has a scale that is not finite");
        check(bits == 4 || std::memchr(first + at, 0x80, static_cast<std::size_t>(64 * lanes)) == nullptr,
              "holds -128");
      }
      return std::make_unique<BlockWeights<float>>(block_kernels<float>(bits), outputs, inputs, bytes, lanes);
    }
    const auto scales = scales_.find({&file, tensor.name});
    check(scales != scales_.end() && scales->second->shape == List<Int>{outputs} && scales->second->dtype == "F32",
          "lacks its scales");
    check(std::memchr(first, 0x80, static_cast<std::size_t>(stored.end - stored.begin)) == nullptr, "holds -128");
    const Memory<float> factors(read_values<float>(file, *scales->second, outputs, Infinities::none));
    return std::make_unique<Int8Weights<float>>(byte_kernels<float>(), outputs, inputs, bytes, lanes, factors.read());
  }

 private:
  /// Keeps the files mapped.
  struct MappedBytes : ExternalMemory {
    std::shared_ptr<const Shards> owner;
    MappedBytes(const std::byte* first, std::shared_ptr<const Shards> files)
        : ExternalMemory(const_cast<std::byte*>(first), false), owner(std::move(files)) {}
  };

  std::shared_ptr<Shards> shards_;
  std::map<const FileTensor*, FileTensor> stored_;
  std::map<std::pair<const Safetensors*, std::string>, const FileTensor*> scales_;
};

}  // namespace RAGTAG_NAMESPACE::detail
