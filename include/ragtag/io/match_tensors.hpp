// Which tensor of a file goes to which of a model, and the options that steer that.
#pragma once

#include <functional>
#include <vector>

#include "ragtag/io/save.hpp"

namespace RAGTAG_NAMESPACE {

/// What `rt::load` does with a tensor whose shape differs from the model's.
enum class Misshapen : std::uint8_t {
  refuse,   ///< throws a `FileError`
  skip,     ///< leaves the model's tensor as it is
  overlap,  ///< copies the part that both have; of a recurrent layer, each gate by itself
};

/// Options of `rt::load` and `rt::make_from`. `rename` and `ignore` match whole parts of a dotted name from its start:
/// "encoder" matches "encoder.weight", but not "encoder2.weight".
struct LoadOptions {
  /// Pairs of a name in the file and what the model calls it. The first that matches applies.
  std::vector<std::pair<std::string, std::string>> rename{};

  /// Names to leave out, of the file (before or after renaming) and of the model.
  std::vector<std::string> ignore{};

  /// Applied after `rename`: from a name in the file to the model's.
  std::function<std::string(const std::string&)> rename_with{};

  /// What to do with a tensor whose shape differs from the model's.
  Misshapen misshapen = Misshapen::refuse;

  /// Leaves what the file lacks as it is, for a file that holds only a selection.
  bool allow_missing = false;
};

/// What `rt::load` returns: the names of the model's tensors that it did not fill whole.
struct LoadReport {
  std::vector<std::string> skipped;  ///< left as they were: missing, or misshapen with `Misshapen::skip`
  std::vector<std::string> partial;  ///< filled in part, with `Misshapen::overlap`
};

namespace detail {

inline bool name_starts_with(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) &&
         (prefix.empty() || prefix.ends_with('.') || name.size() == prefix.size() || name[prefix.size()] == '.');
}

inline std::string renamed(const std::string& name, const LoadOptions& options) {
  for (const auto& [from, to] : options.rename) {
    if (!name_starts_with(name, from)) continue;
    std::string_view rest = std::string_view(name).substr(from.size());
    if (rest.starts_with('.')) rest.remove_prefix(1);
    return text(to, to.empty() || rest.empty() || to.ends_with('.') ? "" : ".", rest);
  }
  return name;
}

/// Matches a file's tensors to a model's, and gathers every problem for one message.
class TensorMatcher {
 public:
  explicit TensorMatcher(const LoadOptions& options) : options_(options) {}
  TensorMatcher(const Safetensors& file, const LoadOptions& options) : options_(options) { add(file); }

  void add(const Safetensors& file) {
    for (const FileTensor& tensor : file.tensors) {
      std::string name = renamed(tensor.name, options_);
      if (options_.rename_with) name = options_.rename_with(name);
      // The rest of a checkpoint is under "ragtag.".
      if (ignored(tensor.name) || ignored(name) || tensor.name.starts_with("ragtag.")) continue;
      if (const auto [other, is_new] = unused_.emplace(name, &tensor); !is_new) {
        problems_ += text("\n  ambiguous: ", other->second->name, " and ", tensor.name, " are both renamed to ", name);
      }
    }
  }

  LoadReport report;

  /// The file's tensor for one of the model's, or null if that is to stay as it is.
  const FileTensor* match(const std::string& name, const Shape& shape, bool is_parameter, const LeafOptions& leaf) {
    const Misshapen misshapen = leaf.takes_overlap ? Misshapen::overlap : options_.misshapen;
    if (ignored(name)) return nullptr;
    const auto found = unused_.find(name);
    if (found == unused_.end()) {
      if (leaf.optional || options_.allow_missing) report.skipped.push_back(name);
      else problems_ += text("\n  missing: ", name, " ", json_list(sizes_of(shape)));
      return nullptr;
    }
    const FileTensor* tensor = found->second;
    unused_.erase(found);
    const bool fits = tensor->shape == sizes_of(shape);
    if (!fits && misshapen == Misshapen::skip) {
      report.skipped.push_back(name);
      return nullptr;
    }
    if (!fits) report.partial.push_back(name);
    if (!fits && (misshapen == Misshapen::refuse || tensor->shape.size() != shape.rank())) {
      problems_ += text("\n  misshapen: ", name, " is ", json_list(tensor->shape), " in the file and ",
                        json_list(sizes_of(shape)), " in the model");
    } else if (dtype_size(tensor->dtype) == 0 || (is_parameter && !is_floating(tensor->dtype))) {
      problems_ += text("\n  unreadable: ", name, " has the dtype ", tensor->dtype);
    }
    return problems_.empty() ? tensor : nullptr;
  }

  void throw_problems(std::string_view source) {
    for (const auto& [name, tensor] : unused_)
      problems_ += text("\n  unused: ", tensor->name, " ", json_list(tensor->shape));
    if (!problems_.empty()) fail<FileError>(source, " does not fit the model:", problems_);
  }

 private:
  bool ignored(std::string_view name) const {
    return std::any_of(options_.ignore.begin(), options_.ignore.end(),
                       [&](const std::string& prefix) { return name_starts_with(name, prefix); });
  }

  const LoadOptions& options_;
  std::map<std::string, const FileTensor*> unused_;
  std::string problems_;
};

}  // namespace detail

}  // namespace RAGTAG_NAMESPACE
