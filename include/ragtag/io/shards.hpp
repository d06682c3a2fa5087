// A model's weights in one safetensors file, or in several with an index, as the transformers package writes them.
#pragma once

#include <memory>
#include <vector>

#include "ragtag/io/file.hpp"
#include "ragtag/io/safetensors.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct Shard {
  MappedFile mapped;
  Safetensors file;

  explicit Shard(const std::string& path) : mapped(path), file(mapped.bytes(), path) {}

  /// Of the file's data.
  void release(Int begin, Int end) const {
    mapped.release(file.data.subspan(static_cast<std::size_t>(begin), static_cast<std::size_t>(end - begin)));
  }
};

/// The files that an index's "weight_map" names, which lie beside it.
RAGTAG_COLD inline std::vector<std::string> files_of_index(const std::string& path) {
  const MappedFile index(path);
  std::vector<std::string> files;
  try {
    JsonReader json({reinterpret_cast<const char*>(index.bytes().data()), index.bytes().size()});
    const auto add_file = [&](std::string&) {
      const std::string name = json.string();
      if (name.find_first_of("/\\") != std::string::npos) fail<FileError>("'", name, "' lies in another folder");
      const std::string file = path.substr(0, path.find_last_of(os::separators) + 1) + name;
      if (std::find(files.begin(), files.end(), file) == files.end()) files.push_back(file);
    };
    json.object([&](std::string& key) { key == "weight_map" ? json.object(add_file) : json.skip_value(); });
    json.expect_end();
    if (files.empty()) fail<FileError>("it names no file");
  } catch (const FileError& error) {
    fail<FileError>(path, " is not an index of safetensors files: ", error.what());
  }
  return files;
}

/// One file, or if the path ends in ".index.json", those that it names.
class Shards {
 public:
  std::vector<std::unique_ptr<Shard>> all;

  RAGTAG_COLD RAGTAG_CORE explicit Shards(const std::string& path) {
    for (const std::string& file : path.ends_with(".index.json") ? files_of_index(path) : std::vector{path})
      all.push_back(std::make_unique<Shard>(file));
  }

  /// The one that holds a tensor. For none, the first.
  RAGTAG_CORE const Shard& with(const FileTensor* tensor) const {
    for (const auto& shard : all) {
      for (const FileTensor& own : shard->file.tensors) {
        if (&own == tensor) return *shard;
      }
    }
    return *all[0];
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
