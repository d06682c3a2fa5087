// The folder of a run. A finished model stays in it until the next one is finished, and is then kept in a subfolder.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <vector>

#include "ragtag/io/filesystem.hpp"
#include "ragtag/train/tensorboard.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The files of a run. It locks the folder, so that only one process at a time trains in it.
class RunFolder {
 public:
  using Files = std::map<std::string, std::optional<std::string>>;

  /// `model_files` go beside this run's model.
  RunFolder(const std::string& path, const Files& model_files)
      : path_(filesystem_path(path)), model_files_(model_files), lock_(make_and_lock(path)) {
    for (const std::string& name : names()) {
      if (AtomicFile::is_leftover(name, ".safetensors")) os::remove_file(file(name));
    }
    if (os::status_of(model()).is_folder) fail_on_file("write", model(), EISDIR);
    for (const auto& [name, contents] : model_files_) {
      if (name.empty() || name.find_first_of(os::separators) != std::string::npos || name == model_name ||
          is_of_run(name))
        fail("train: '", name, "' cannot be the name of one of the model's files");
      if (os::status_of(file(name)).is_folder) fail_on_file("write", file(name), EISDIR);
    }
  }

  std::string checkpoint() const { return file(checkpoint_name); }
  std::string model() const { return file(model_name); }
  std::string next_model() const { return file("next-model.safetensors"); }
  std::string best() const { return file("best.safetensors"); }
  std::string after_epoch(Int epoch) const { return file(text("epoch-", epoch, ".safetensors")); }

  bool has(const std::string& name) const { return os::status_of(name).exists; }

  bool has_trainer_events() const {
    return std::ranges::any_of(names(), [](const std::string& name) {
      return name.starts_with(events_prefix) && name.ends_with(trainer_events.text);
    });
  }

  /// Moves an earlier run into a new subfolder `previous-N`, so that it is neither lost nor taken for part of this one.
  /// Its model is copied there, and also stays in place.
  void archive_earlier_run() const {
    std::vector<std::string> run = names();
    std::erase_if(run, [](const std::string& name) { return !is_of_run(name); });
    const bool model_is_new = has(model()) && !is_archived(model_name);
    if (!model_is_new &&
        std::ranges::none_of(run, [](const std::string& name) { return name.ends_with(".safetensors"); }))
      return;
    const std::string archive = new_archive();
    if (model_is_new || !has(model())) copy_model_to(archive);
    // The checkpoint goes first, so that no run resumes with files missing.
    std::ranges::partition(run, [](const std::string& name) { return name == checkpoint_name; });
    for (const std::string& name : run) move(file(name), text(archive, "/", name));
  }

  /// If the folder has no model yet, users load the checkpoint instead, so this writes the model's files for it.
  void write_files_for_checkpoint() const {
    if (!has(model())) replace(outdated_files());
  }

  /// Makes `next_model()` the model. The old one goes before its files change, so that a kill leaves no mixture.
  void publish_model() const {
    std::vector<std::string> outdated = outdated_files();
    const bool is_new = !are_equal(next_model(), model());
    if (is_new && has(model()) && !is_archived(model_name)) copy_model_to(new_archive());
    if (!outdated.empty()) outdated.insert(outdated.begin(), model_name);
    if (is_new) outdated.emplace_back(exported_name);
    replace(outdated);
    move(next_model(), model());
    os::sync_folder(model());
  }

 private:
  static constexpr const char* checkpoint_name = "checkpoint.safetensors";
  static constexpr const char* model_name = "model.safetensors";
  static constexpr const char* exported_name = "model.hdf5";
  static constexpr const char* events_prefix = "events.out.tfevents.";

  std::string file(const std::string& name) const { return Path(path_ / filesystem_path(name)).name; }

  static bool is_of_run(const std::string& name) {
    return name == checkpoint_name || name == "best.safetensors" || name.starts_with(events_prefix) ||
           (name.starts_with("epoch-") && name.ends_with(".safetensors"));
  }

  /// An earlier model need not have come from the trainer, so any JSON file may describe it.
  bool is_of_model(const std::string& name) const {
    return name == model_name || name == exported_name || name.ends_with(".json") || model_files_.contains(name);
  }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(path_, ignored))
      found.push_back(Path(entry.path().filename()).name);
    return found;
  }

  bool holds(const std::string& path, std::span<const std::byte> bytes) const {
    if (!has(path)) return false;
    const MappedFile mapped(path);
    return mapped.bytes().size() == bytes.size() &&
           (bytes.empty() || std::memcmp(mapped.bytes().data(), bytes.data(), bytes.size()) == 0);
  }
  bool are_equal(const std::string& path, const std::string& other) const {
    return holds(other, MappedFile(path).bytes());
  }

  /// Whether a subfolder has a copy of one of the files.
  bool is_archived(const std::string& name) const {
    return std::ranges::any_of(names(), [&](const std::string& archive) {
      return archive.starts_with("previous-") && are_equal(file(name), file(text(archive, "/", name)));
    });
  }

  /// Those of the model's files that the folder does not have as they should be.
  std::vector<std::string> outdated_files() const {
    std::vector<std::string> outdated;
    for (const auto& [name, contents] : model_files_) {
      const bool is_current = contents ? holds(file(name), std::as_bytes(std::span(*contents))) : !has(file(name));
      if (!is_current) outdated.push_back(name);
    }
    return outdated;
  }

  /// Removes files, once there is a copy of each, and then writes those that this run has.
  void replace(const std::vector<std::string>& outdated) const {
    if (std::ranges::any_of(outdated, [&](const std::string& name) { return has(file(name)) && !is_archived(name); }))
      copy_model_to(new_archive());
    for (const std::string& name : outdated) {
      if (!os::remove_file(file(name)) && errno != ENOENT) fail_on_file("replace", file(name));
    }
    for (const std::string& name : outdated) {
      const auto wanted = model_files_.find(name);
      if (wanted != model_files_.end() && wanted->second) write(file(name), std::as_bytes(std::span(*wanted->second)));
    }
  }

  /// The weights come last, so that a copy of them stands for a whole copy.
  void copy_model_to(const std::string& archive) const {
    std::vector<std::string> files = names();
    std::ranges::partition(files, [](const std::string& name) { return name != model_name; });
    for (const std::string& name : files) {
      if (is_of_model(name) && os::status_of(file(name)).is_regular)
        write(text(archive, "/", name), MappedFile(file(name)).bytes());
    }
  }

  std::string new_archive() const {
    Int number = 1;
    while (has(file(text("previous-", number)))) ++number;
    std::string archive = file(text("previous-", number));
    if (std::error_code error; !std::filesystem::create_directory(filesystem_path(archive), error))
      fail_on_file("make the folder", archive, error ? error.default_error_condition().value() : EEXIST);
    return archive;
  }

  static void write(const std::string& path, std::span<const std::byte> bytes) {
    AtomicFile target(path);
    target.write(bytes.data(), bytes.size());
    target.commit();
  }

  static void move(const std::string& from, const std::string& to) {
    if (!os::replace_file(from, to)) fail_on_file("move", from);
  }

  static int make_and_lock(const std::string& path) {
    std::error_code error;
    std::filesystem::create_directories(filesystem_path(path), error);
    if (error) fail_on_file("write to the folder", path, error.default_error_condition().value());
    const int lock = os::lock_folder(path);
    if (lock < 0 && errno == EWOULDBLOCK) fail<FileError>("another run is training in ", path);
    if (lock < 0) fail_on_file("write to the folder", path);
    return lock;
  }

  std::filesystem::path path_;
  const Files& model_files_;
  Descriptor lock_;
};

}  // namespace RAGTAG_NAMESPACE::detail
