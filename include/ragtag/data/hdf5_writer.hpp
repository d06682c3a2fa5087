// Writes RETURNN's data files, whose layout hdf5_corpus.hpp describes.
#pragma once

#include "ragtag/data/corpus.hpp"
#include "ragtag/data/hdf5_file.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// A stream's frames in a file, and what the file will say of them.
class WrittenStream {
 public:
  List<Int> lengths;
  std::vector<std::string> labels;

  WrittenStream(Hdf5Group group, std::string name) : group_(std::move(group)), name_(std::move(name)) {}

  void append(const DataStream& stream) {
    if (lengths.empty()) integers_ = stream.integers;
    if (stream.integers != integers_) fail("'", name_, "' has whole numbers in only some of its parts");
    classes_ = larger(classes_, stream.classes);
    if (!stream.labels.empty()) labels = stream.labels;
    for (Int i = 0; i < stream.sequences; ++i) {
      const std::vector<Int> shape = stream.shape(i);
      List<Int> row;
      Int count = lengths.emplace_back(shape.empty() ? 1 : shape[0]);
      for (std::size_t axis = 1; axis < shape.size(); ++axis) count *= row.emplace_back(shape[axis]);
      if (!frames_) row_ = row;
      if (row != row_) fail<ShapeError>("in '", name_, "', only the first axis may differ between sequences");
      List<double> values(count);
      stream.read(i, values);
      frames().append_rows(lengths.back(), values);
      if (integers_ && stream.classes == 0 && count > 0)
        classes_ = larger(classes_, static_cast<Int>(std::ranges::max(values)) + 1);
    }
  }

  /// What `targets/size` says: the features or classes, and the rank with time.
  List<Int> finish() {
    frames();
    if (!row_.empty()) return {row_.back(), row_.size() + 1};
    return {integers_ ? larger(classes_, 1) : 1, 1};
  }

 private:
  const Hdf5Values& frames() {
    if (!frames_) frames_ = group_.add_growing_values(name_, integers_ ? H5T_STD_I32LE : H5T_IEEE_F32LE, row_);
    return *frames_;
  }

  Hdf5Group group_;
  std::string name_;
  std::optional<Hdf5Values> frames_;
  List<Int> row_;
  bool integers_ = false;
  Int classes_ = 0;
};

}  // namespace detail

/// Writes one of RETURNN's HDF5 data files part by part, and keeps only the sequences' names and lengths in memory. The
/// stream "data" becomes the inputs, and the others targets. Numbers are written in 32 bits, and one that does not fit
/// is an error. An old file stays as it is until `finish`.
class Hdf5CorpusWriter {
 public:
  /// `origin` says what wrote the file, for `rt::load_hdf5_origin`.
  explicit Hdf5CorpusWriter(const detail::Path& path, const std::string& origin = {}) : file_(path.name) {
    const detail::Hdf5Lock lock;
    const detail::Hdf5Group targets = file_.root().add_group("targets");
    for (const char* name : {"data", "size", "labels"}) targets.add_group(name);
    if (!origin.empty()) file_.root().set("origin", origin);
  }

  /// More sequences. Every part must have the streams of the first.
  void add(const Corpus& part) {
    const detail::Hdf5Lock lock;
    check_intact();
    for (const auto& entry : part.streams) detail::check_sequences(part, entry.first);
    const auto same_key = [](const auto& a, const auto& b) { return a.first == b.first; };
    if (!names_.empty() && !std::ranges::equal(part.streams, streams_, same_key))
      detail::fail("Hdf5CorpusWriter: a part has other streams than the first");
    is_intact_ = false;
    for (const auto& [key, stream] : part.streams) {
      const detail::Hdf5Group group = key == "data" ? file_.root() : file_.root().group("targets").group("data");
      streams_.try_emplace(key, group, key == "data" ? "inputs" : key).first->second.append(stream);
    }
    names_.insert(names_.end(), part.names.begin(), part.names.end());
    is_intact_ = true;
  }

  /// Replaces the old file, in one step.
  void finish() {
    const detail::Hdf5Lock lock;
    check_intact();
    describe(file_.root());
    streams_.clear();
    file_.commit();
  }

 private:
  void check_intact() const {
    if (!is_intact_) detail::fail("Hdf5CorpusWriter: a part could not be written, so the file cannot be completed");
  }

  void describe(const detail::Hdf5Group& root) {
    const detail::Hdf5Group targets = root.group("targets");
    std::vector<const detail::WrittenStream*> columns;
    for (auto& [key, stream] : streams_) {
      const bool is_input = key == "data";
      columns.insert(is_input ? columns.begin() : columns.end(), &stream);
      if (is_input) root.set("inputPattSize", stream.finish()[0]);
      else targets.group("size").set(key, stream.finish());
      if (!stream.labels.empty())
        (is_input ? root : targets.group("labels")).add_strings(is_input ? "labels" : key, stream.labels);
    }
    const std::int64_t count = std::ssize(names_);
    detail::List<double> table;
    for (std::int64_t i = 0; i < count; ++i) {
      for (const detail::WrittenStream* column : columns) table.push_back(static_cast<double>(column->lengths[i]));
    }
    root.add_values("seqLengths", H5T_STD_I32LE, {count, std::ssize(columns)}).write_rows(0, count, table);
    root.add_strings("seqTags", names_);
    root.set("numSeqs", count);
  }

  detail::NewHdf5File file_;
  std::map<std::string, detail::WrittenStream> streams_;
  std::vector<std::string> names_;
  bool is_intact_ = true;
};

/// Writes a whole corpus through an `rt::Hdf5CorpusWriter`.
inline void save_hdf5_corpus(const Corpus& corpus, const detail::Path& path, const std::string& origin = {}) {
  Hdf5CorpusWriter writer(path, origin);
  writer.add(corpus);
  writer.finish();
}

}  // namespace RAGTAG_NAMESPACE
