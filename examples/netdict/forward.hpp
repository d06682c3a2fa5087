// `netdict forward` and `netdict search`, on the element type `E`.
#pragma once

#include <numeric>

#include "network.hpp"

namespace netdict {

inline constexpr const char* forward_origin = "netdict forward";

/// A network on the sequences of a file.
template <class E>
class Runner {
 public:
  Runner(const Arguments& a, const rt::Corpus& corpus, bool search)
      : net_(open_network<E>(a, rt::data_keys_of(corpus))),
        data_(rt::dataset_of(corpus, net_.inputs())),
        batching_{.sequences = a.batch, .frames = a.batch_frames, .shuffle = false},
        how_{.outputs = {a.layer}, .search = search} {
    if (!is_trained(a) && rt::parameter_count(net_) > 0)
      std::fprintf(stderr, "netdict: %s is not a trained model, so its weights are random\n", a.network.c_str());
  }

  const rt::Net<E>& net() const { return net_; }

  /// The rows of each, in the file's order.
  auto batches() const { return rt::plan_batches(data_.sequences(), batching_); }

  /// The outputs of the batch that follows the one before.
  const rt::NetData<E>& next(const std::vector<std::int64_t>& rows) {
    last_ = net_(rt::to<E>(data_.load(rows)).after(last_), how_);
    return last_;
  }

  /// The outputs of all sequences as one batch.
  rt::NetData<E> all() const {
    std::vector<std::int64_t> rows(data_.sequences().size());
    std::iota(rows.begin(), rows.end(), 0);
    return net_(rt::to<E>(data_.load(rows)), how_);
  }

 private:
  rt::Net<E> net_;
  rt::Dataset<Data> data_;
  rt::BatchOptions batching_;
  rt::NetCallOptions how_;
  rt::NetData<E> last_;
};

/// Only what `forward` wrote can be made again, so it replaces nothing else.
inline void check_replaceable(const Arguments& a) {
  std::error_code ignored;
  if (!std::filesystem::exists(a.out, ignored)) return;
  if (std::filesystem::equivalent(a.out, a.data, ignored)) throw rt::Error("--out would replace an input");
  if (std::filesystem::is_regular_file(a.out) &&
      (std::filesystem::is_empty(a.out) || rt::load_hdf5_origin(a.out) == forward_origin))
    return;
  throw rt::Error("--out would replace " + a.out +
                  ", which is not marked as an output of forward; choose another name, or remove it first");
}

inline void check_one_for_each(const Arguments& a, std::int64_t results, const std::vector<std::int64_t>& rows) {
  if (results != std::ssize(rows))
    throw rt::Error("the layer '" + a.layer + "' gives " + std::to_string(results) + " rows for " +
                    std::to_string(rows.size()) + " sequences, so they cannot be matched");
}

inline std::vector<double> read_all(const rt::DataStream& stream, std::int64_t sequence) {
  std::int64_t count = 1;
  for (const std::int64_t size : stream.shape(sequence)) count *= size;
  std::vector<double> values(static_cast<std::size_t>(count));
  stream.read(sequence, values);
  return values;
}

/// The names of the classes of the layer's target, if the layer has a value for each.
inline std::vector<std::string> labels_of(const rt::DataStream& output, const nlohmann::json& layer,
                                          const rt::Corpus& corpus) {
  const nlohmann::json target = layer.value("target", nlohmann::json(layer.contains("loss") ? "classes" : ""));
  if (!target.is_string() || !corpus.streams.contains(target) || output.sequences == 0) return {};
  const std::vector<std::string>& labels = corpus.streams.at(target).labels;
  const std::vector<std::int64_t> shape = output.shape(0);
  return std::ssize(labels) == (shape.size() > 1 ? shape.back() : output.classes) ? labels : std::vector<std::string>{};
}

template <class E>
void forward_on(const Arguments& a) {
  check_replaceable(a);
  const rt::Corpus corpus = rt::load_hdf5_corpus(a.data);
  Runner<E> runner(a, corpus, /*search=*/false);
  const nlohmann::json layer = runner.net().dict().layers().value(a.layer, nlohmann::json::object());
  rt::Hdf5CorpusWriter writer(a.out, forward_origin);
  writer.add({.names = {}, .streams = {{"data", {}}}});  // which a file without sequences needs too
  for (const auto& rows : runner.batches()) {
    const rt::NetData<E>& outputs = runner.next(rows);
    if (!outputs.has_batch(a.layer)) {  // there is one array for the whole file
      writer.add({.names = {a.layer}, .streams = {{"data", runner.all().stream(a.layer)}}});
      break;
    }
    rt::DataStream stream = outputs.stream(a.layer);
    check_one_for_each(a, stream.sequences, rows);
    stream.labels = labels_of(stream, layer, corpus);
    rt::Corpus part{.names = {}, .streams = {{"data", stream}}};
    for (const std::int64_t row : rows) part.names.push_back(corpus.names.data()[row]);
    writer.add(part);
  }
  writer.finish();
}

template <class E>
void search_on(const Arguments& a) {
  const rt::Corpus corpus = rt::load_hdf5_corpus(a.data);
  Runner<E> runner(a, corpus, /*search=*/true);
  for (const auto& rows : runner.batches()) {
    const rt::NetData<E>& outputs = runner.next(rows);
    const rt::DataStream stream = outputs.stream(a.layer);
    if (!stream.integers)
      throw rt::Error("the layer '" + a.layer + "' gives no labels; name one that does with --layer");
    const std::vector<std::int64_t> sources = outputs.sources(a.layer);
    check_one_for_each(a, sources.empty() ? 0 : sources.back() + 1, rows);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (i > 0 && sources[i] == sources[i - 1]) continue;  // the best comes first
      std::string line = corpus.names.data()[rows.data()[sources[i]]] + "\t";
      for (const double label : read_all(stream, static_cast<std::int64_t>(i)))
        line += (line.back() == '\t' ? "" : " ") + std::to_string(static_cast<std::int64_t>(label));
      std::puts(line.c_str());
    }
  }
}

}  // namespace netdict
