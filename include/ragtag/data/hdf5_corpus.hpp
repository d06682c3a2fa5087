// RETURNN's data files. `inputs` is the stream "data", and `targets/data/KEY` the stream KEY; each holds all
// sequences' frames, and `seqLengths` has a column for each: the inputs first, then the targets by name.
#pragma once

#include "ragtag/data/corpus.hpp"
#include "ragtag/data/hdf5_file.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Column `column` of `lengths` divides the frames into sequences.
inline DataStream hdf5_stream(const Hdf5Values& frames, const List<Int>& lengths, Int column, Int columns) {
  const List<Int> shape = frames.shape();
  const auto starts = std::make_shared<List<Int>>(1);
  for (Int i = column; i < lengths.size(); i += columns) {
    starts->push_back(starts->back() + lengths[i]);
    if (shape.empty() || starts->back() > shape[0])
      fail<FileError>(frames.name(), " has fewer frames than seqLengths says");
  }
  const auto length = [starts](Int i) { return (*starts)[i + 1] - (*starts)[i]; };
  const auto sequence_shape = [=](Int i) {
    std::vector<Int> sizes = shape;
    sizes[0] = length(i);
    return sizes;
  };
  const auto read = [=](Int i, std::span<double> values) { frames.read_rows((*starts)[i], length(i), values); };
  return {
      .sequences = starts->size() - 1, .shape = sequence_shape, .read = read, .integers = frames.holds(H5T_INTEGER)};
}

/// The targets that have a column in `seqLengths`, sorted. Some writers list one that has no data.
inline std::vector<std::string> target_columns(const Hdf5Group& file, std::vector<std::string> keys) {
  if (!file.has("targets") || !file.group("targets").has("size")) return keys;
  for (const std::string& key : file.group("targets").group("size").attributes()) {
    if (std::ranges::find(keys, key) == keys.end()) keys.insert(std::ranges::upper_bound(keys, key), key);
  }
  return keys;
}

inline std::vector<std::string> sequence_tags(const Hdf5Group& file, Int sequences) {
  if (file.has("seqTags")) return file.values("seqTags").strings();
  std::vector<std::string> tags;
  for (Int i = 0; i < sequences; ++i) tags.push_back(text("seq-", i));
  return tags;
}

/// The root's `labels` name the classes or the features of the inputs, and in older files the classes of "classes".
inline void give_root_labels(Corpus& corpus, const std::vector<std::string>& labels) {
  for (const char* key : {"data", "classes"}) {
    if (!corpus.streams.contains(key) || corpus.names.empty()) continue;
    DataStream& stream = corpus.streams[key];
    const std::vector<Int> shape = stream.shape(0);
    if (stream.labels.empty() && std::ssize(labels) == (shape.size() > 1 ? shape.back() : stream.classes))
      stream.labels = labels;
  }
}

}  // namespace detail

/// Opens one of RETURNN's HDF5 data files. Its inputs are the stream "data", and each target is a stream of its name.
/// The file stays open, and sequences are read as they are wanted. Throws `FileError` if it is not such a file.
inline Corpus load_hdf5_corpus(const detail::Path& path) {
  using detail::Int;
  const detail::Hdf5Lock lock;
  const auto file = detail::Hdf5Group::open(path.name);
  const detail::Hdf5Values table = file.values("seqLengths");
  std::vector<std::string> keys;
  if (file.has("targets")) keys = file.group("targets").group("data").children();
  const std::vector<std::string> columns = detail::target_columns(file, keys);
  const Int inputs = file.has("inputs") ? 1 : 0;
  const detail::List<Int> shape = table.shape();
  const detail::List<Int> lengths = table.counts();
  const Int width = shape.size() == 2 ? shape[1] : 1;
  const bool has_wrong_columns = shape.size() == 2 && !keys.empty() && width != inputs + std::ssize(columns);
  if (shape.empty() || shape.size() > 2 || has_wrong_columns || width < 1)
    detail::fail<FileError>(table.name(),
                            " needs a row for each sequence, and a column for the inputs and for each target");

  Corpus corpus{.names = detail::sequence_tags(file, shape[0])};
  if (std::ssize(corpus.names) != shape[0])
    detail::fail<FileError>(path.name, " has ", corpus.names.size(), " seqTags for ", shape[0], " sequences");

  const auto first_count = [](const detail::Hdf5Values& values) {
    return values.counts().empty() ? 0 : values.counts()[0];
  };
  if (inputs == 1) {
    DataStream& data = corpus.streams["data"];
    data = detail::hdf5_stream(file.values("inputs"), lengths, 0, width);
    if (data.integers && file.values("inputs").shape().size() == 1 && file.has_attribute("inputPattSize"))
      data.classes = first_count(file.attribute("inputPattSize"));
  }
  for (const std::string& key : keys) {
    const detail::Hdf5Group targets = file.group("targets");
    const Int column = width == 1 ? 0 : inputs + (std::ranges::find(columns, key) - columns.begin());
    const detail::Hdf5Values frames = targets.group("data").values(key);
    DataStream& stream = corpus.streams[key];
    stream = detail::hdf5_stream(frames, lengths, column, width);
    if (!stream.integers || frames.shape().size() != 1) continue;
    if (targets.has("size") && targets.group("size").has_attribute(key))
      stream.classes = first_count(targets.group("size").attribute(key));
    if (targets.has("labels") && targets.group("labels").has(key))
      stream.labels = targets.group("labels").values(key).strings();
    if (std::ssize(stream.labels) != stream.classes) stream.labels.clear();  // a placeholder
  }
  if (file.has("labels")) detail::give_root_labels(corpus, file.values("labels").strings());
  return corpus;
}

/// The origin that `rt::save_hdf5_corpus` or an `rt::Hdf5CorpusWriter` was given. Empty for any other file.
inline std::string load_hdf5_origin(const detail::Path& path) {
  const detail::Hdf5Lock lock;
  if (H5Fis_hdf5(path.name.c_str()) <= 0) return {};
  const auto file = detail::Hdf5Group::open(path.name);
  if (!file.has_attribute("origin") || !file.attribute("origin").holds(H5T_STRING)) return {};
  const std::vector<std::string> origins = file.attribute("origin").strings();
  return origins.empty() ? "" : origins[0];
}

}  // namespace RAGTAG_NAMESPACE
