// `NetData<E>`: a batch of named tensors, on their way into a net dict's network or out of it.
#pragma once

#include "ragtag/data/corpus.hpp"
#include "ragtag/netdict/dict.hpp"
#include "ragtag/netdict/value.hpp"
#include "ragtag/train/frame_statistics.hpp"

namespace RAGTAG_NAMESPACE {

/// A batch of a `Net`'s inputs or outputs, by key. `set` stores a typed tensor, and `get` and `labels` return one.
template <class E = float>
class NetData {
 public:
  std::vector<std::string> tags;                      ///< the sequences' names, for the callbacks that want them
  std::map<std::string, FrameStatistics> statistics;  ///< of each `framewise_statistics` layer that ran

  /// Numbers of `E`, or labels.
  template <AnyTensor X>
  NetData& set(const std::string& key, const X& x) {
    values_[key] = detail::net::value_of<E>(x);
    return *this;
  }

  /// Makes this the batch after the one that gave `outputs`: batch norms that move their running statistics in
  /// evaluation go on from where that one left them, and not from the stored ones.
  NetData& after(const NetData& outputs) {
    running_statistics_ = outputs.running_statistics_;
    return *this;
  }

  /// `get<Batch, Time, Features>()`: the batch, the time, then the other axes. They are checked at run time.
  template <class... Ds>
  Tensor<E, Ds...> get(const std::string& key = "output") const {
    return detail::net::tensor_of<E, Ds...>(at(key), key);
  }
  template <class Classes, class... Ds>
  Tensor<Index<Classes>, Ds...> labels(const std::string& key = "output") const {
    return detail::net::tensor_of<Index<Classes>, Ds...>(at(key), key);
  }

  bool contains(const std::string& key) const { return values_.contains(key); }
  std::vector<std::string> keys() const { return detail::net::keys_of(values_); }

  /// False for a variable, or a reduction over the batch.
  bool has_batch(const std::string& key = "output") const { return at(key).layout.has(detail::net::Role::batch); }

  /// Whatever its shape, for files: an array for each sequence, or without a batch axis one in all. Rows that were
  /// merged into the batch go back to their sequences.
  DataStream stream(const std::string& key = "output") const {
    const detail::Array<E> array = by_sequence(key);
    const auto numbers = detail::download<E>(array.storage, array.size());
    const std::int64_t classes = at(key).layout.classes;
    return {array.shape[0].size, [shape = array.shape](std::int64_t i) { return detail::sizes_of_sequence(shape, i); },
            [numbers, shape = array.shape](std::int64_t i, std::span<double> out) {
              std::copy_n(numbers.begin() + shape.start(i), out.size(), out.begin());
            },
            classes > 0, classes};
  }

  /// For each array of the stream, its sequence in the input. A search gives several for each, the best first.
  std::vector<std::int64_t> sources(const std::string& key = "output") const {
    if (!has_batch(key)) detail::fail("'", key, "' is ", at(key).layout.described(), ", which has no batch axis");
    return at(key).beam ? at(key).beam->sources : detail::all_rows(by_sequence(key).shape[0].size);
  }
  /// After a search: each row's score as the search ranked it.
  std::vector<double> scores(const std::string& key = "output") const { return beam(key).ranking; }

  friend auto& values_of(NetData& data) { return data.values_; }
  friend const auto& values_of(const NetData& data) { return data.values_; }
  friend auto& running_statistics_of(NetData& data) { return data.running_statistics_; }
  friend const auto& running_statistics_of(const NetData& data) { return data.running_statistics_; }

 private:
  const detail::net::Value<E>& at(const std::string& key) const { return detail::net::look_up(values_, key, "key"); }
  const detail::net::BeamRows& beam(const std::string& key) const {
    if (!at(key).beam) detail::fail("'", key, "' is not the result of a search");
    return *at(key).beam;
  }

  detail::Array<E> by_sequence(const std::string& key) const {
    detail::Array<E> array = at(key).in_standard_order().numbers;
    const auto& rows = at(key).merged_rows;
    if (!has_batch(key)) return array.viewed_as(array.shape.spliced(0, 0, {{{}, 1}}));
    if (!rows) return array;
    if (array.shape.ragged() || (rows->empty() && array.shape[0].size > 0))
      detail::fail<ShapeError>("the rows of '", key, "' cannot be matched with the sequences; split its batch again");
    return array.viewed_as(array.shape.spliced(0, 1, {{{}, rows->size()}, {{}, 0, detail::share(*rows)}}));
  }

  std::map<std::string, detail::net::Value<E>> values_;
  std::map<std::string, detail::Array<E>> running_statistics_;
};

/// On another backend, without a gradient.
template <class To, class E>
NetData<To> to(const NetData<E>& data) {
  if constexpr (std::is_same_v<To, E>) {
    return data;
  } else {
    NetData<To> moved;
    moved.tags = data.tags;
    for (const auto& [key, value] : values_of(data))
      values_of(moved)[key] = {value.layout, detail::convert_values<To>(value.numbers), value.beam, value.merged_rows};
    for (const auto& [key, x] : running_statistics_of(data))
      running_statistics_of(moved)[key] = detail::convert_values<To>(x);
    return moved;
  }
}

/// The keys that a corpus's streams stand for. Their first axis is the time.
inline DataKeys data_keys_of(const Corpus& corpus) {
  DataKeys keys;
  for (const auto& [name, stream] : corpus.streams) {
    DataKey& key = keys[name] = {corpus.names.empty() ? std::vector<std::int64_t>{} : stream.shape(0), stream.classes};
    if (!key.shape.empty()) key.shape[0] = dynamic;
  }
  return keys;
}

/// Reads the streams that are among a network's keys, which must fit them.
template <detail::HostElement E = float>
Dataset<NetData<E>> dataset_of(Corpus corpus, const DataKeys& keys) {
  const auto shared = std::make_shared<const Corpus>(std::move(corpus));
  std::vector<std::string> names;
  std::vector<detail::BoundStream> streams;
  for (const auto& [name, key] : keys) {
    if (!shared->streams.contains(name)) continue;
    detail::List<detail::Axis> axes;
    for (const auto size : key.shape)
      axes.push_back(size == dynamic ? detail::Axis{"time", 0, detail::share({})}
                                     : detail::Axis{"the network's axis", size});
    const auto place = name == "data" ? 0 : std::ssize(names);  // the first decides the counts of frames
    names.insert(names.begin() + place, name);
    streams.insert(
        streams.begin() + place,
        {shared, name, axes, key.classes > 0 ? std::optional(detail::Axis{"the network", key.classes}) : std::nullopt});
  }
  return {detail::sequences_of(*shared, streams), [=](const std::vector<std::int64_t>& rows, Rng&) {
            NetData<E> loaded;
            for (const auto row : rows) loaded.tags.push_back(shared->names.data()[row]);
            for (std::size_t i = 0; i < names.size(); ++i) {
              auto array = streams[i].template read<E>(rows);
              const std::int64_t classes = std::exchange(array.classes, 0);
              values_of(loaded)[names[i]] = {detail::net::layout_of(array.shape, true, classes), array};
            }
            return loaded;
          }};
}

}  // namespace RAGTAG_NAMESPACE
