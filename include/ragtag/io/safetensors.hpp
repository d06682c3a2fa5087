// The safetensors format: the header's length in 8 bytes, a JSON header, then the tensors' bytes.
#pragma once

#include <algorithm>
#include <map>
#include <span>

#include "ragtag/core/list.hpp"
#include "ragtag/io/dtype.hpp"
#include "ragtag/io/json.hpp"

namespace RAGTAG_NAMESPACE {

/// Text that a file holds beside its tensors. It must be UTF-8.
using Metadata = std::map<std::string, std::string>;

namespace detail {

/// A tensor's entry in the header.
struct FileTensor {
  std::string name;
  std::string dtype;
  List<Int> shape;
  Int begin = -1;  // the offset of its first byte in the data
  Int end = -1;
};

inline std::string json_list(const List<Int>& numbers) {
  std::string out;
  for (const Int number : numbers) out += text(out.empty() ? "" : ",", number);
  return text("[", out, "]");
}

/// The header of a file that has been checked: every tensor lies within `data`.
struct Safetensors {
  static constexpr std::size_t max_header_bytes = 100'000'000;  // as in the reference implementation

  List<FileTensor> tensors;
  Metadata metadata;
  std::span<const std::byte> data;
  std::string origin;  // names the file in messages

  Safetensors(std::span<const std::byte> file, std::string_view source) : origin(source) {
    try {
      parse(file);
      check_layout();
    } catch (const FileError& error) {
      fail<FileError>(source, " is not a whole safetensors file: ", error.what());
    }
  }

 private:
  void parse(std::span<const std::byte> file) {
    std::uint64_t length = 0;
    if (file.size() < sizeof length) fail<FileError>("it has only ", file.size(), " bytes");
    std::memcpy(&length, file.data(), sizeof length);
    const std::string_view rest(reinterpret_cast<const char*>(file.data()) + sizeof length,
                                file.size() - sizeof length);
    if (length > max_header_bytes)
      fail<FileError>("it does not start with the length of a header, so it has another format");
    if (length > rest.size()) fail<FileError>("it ends within its header of ", length, " bytes");
    data = file.subspan(sizeof length + length);
    JsonReader json(rest.substr(0, length));
    json.object([&](std::string& key) {
      if (key != "__metadata__") tensors.push_back(parse_tensor(json, std::move(key)));
      else if (!json.null()) json.object([&](std::string& name) { metadata[name] = json.string(); });
    });
    json.expect_end();
  }

  static FileTensor parse_tensor(JsonReader& json, std::string name) {
    FileTensor tensor{.name = std::move(name), .dtype = {}, .shape = {}};
    List<Int> offsets;
    bool has_shape = false;
    json.object([&](std::string& key) {
      has_shape = has_shape || key == "shape";
      if (key == "dtype") tensor.dtype = json.string();
      else if (key == "shape") json.array([&] { tensor.shape.push_back(json.count()); });
      else if (key == "data_offsets") json.array([&] { offsets.push_back(json.count()); });
      else json.skip_value();
    });
    if (tensor.dtype.empty() || !has_shape || offsets.size() != 2 || offsets[0] > offsets[1]) {
      fail<FileError>("'", tensor.name, "' needs a dtype, a shape and two data_offsets in order");
    }
    tensor.begin = offsets[0];
    tensor.end = offsets[1];
    return tensor;
  }

  void check_layout() const {
    std::map<Int, const FileTensor*> by_start;
    std::map<std::string_view, int> occurrences;
    for (const FileTensor& tensor : tensors) {
      ++occurrences[tensor.name];
      if (occurrences[tensor.name] > 1) fail<FileError>("it has '", tensor.name, "' twice");
      if (tensor.end > std::ssize(data))
        fail<FileError>("it is cut short: '", tensor.name, "' ends at byte ", tensor.end, " of ", data.size());
      Int bytes = dtype_size(tensor.dtype);
      const bool known = bytes > 0;
      for (const Int extent : tensor.shape) {
        if (extent != 0 && bytes > INT64_MAX / extent) fail<FileError>("the shape of '", tensor.name, "' is too large");
        bytes *= extent;
      }
      if (known && bytes != tensor.end - tensor.begin) {
        fail<FileError>("'", tensor.name, "' has ", tensor.end - tensor.begin, " bytes, but its shape and dtype need ",
                        bytes);
      }
      if (tensor.begin < tensor.end && !by_start.emplace(tensor.begin, &tensor).second)
        fail<FileError>("'", tensor.name, "' overlaps another tensor");
    }
    Int end = 0;
    for (const auto& [begin, tensor] : by_start) {
      if (begin < end) fail<FileError>("'", tensor->name, "' overlaps another tensor");
      end = tensor->end;
    }
  }
};

/// All that comes before the data, padded so that the data is aligned.
RAGTAG_COLD RAGTAG_CORE std::string safetensors_header(const List<FileTensor>& tensors, const Metadata& metadata,
                                                       std::size_t alignment = 8) {
  std::string json = "{\"__metadata__\":{";
  for (const auto& [key, value] : metadata) {
    if (!is_utf8(key) || !is_utf8(value)) fail("save: the metadata under '", key, "' is not UTF-8");
    json += text(json.back() == '{' ? "" : ",", json_string(key), ":", json_string(value));
  }
  json += '}';
  for (const FileTensor& tensor : tensors) {
    json += text(",", json_string(tensor.name), R"(:{"dtype":")", tensor.dtype, R"(","shape":)",
                 json_list(tensor.shape), R"(,"data_offsets":)", json_list({tensor.begin, tensor.end}), "}");
  }
  json += '}';
  json.resize((json.size() + 8 + alignment - 1) / alignment * alignment - 8, ' ');  // with its length in front
  const std::uint64_t length = json.size();
  if (length > Safetensors::max_header_bytes)
    fail("save: the names and metadata take ", length, " bytes, more than the format allows");
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + json;
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
