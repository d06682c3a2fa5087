#include "commands.hpp"

#include <numeric>
#include <ragtag/netdict_hdf5.hpp>

RAGTAG_NET(extern, float);

namespace netdict {
namespace {

namespace rt = ragtag;
using Net = rt::Net<float>;
using Data = rt::NetData<float>;

constexpr const char* forward_origin = "netdict forward";
constexpr const char* config_note = "option--config";  // in a checkpoint's metadata

/// "data" holds frames and all other keys labels, unless --sparse or --dense says otherwise.
rt::DataKeys stated_keys(const Arguments& a) {
  rt::DataKeys keys;
  for (const std::string& entry : a.sizes) {
    const std::size_t sign = std::min(entry.rfind('='), entry.size());
    const std::string key = entry.substr(0, sign);
    const std::string digits = entry.substr(std::min(sign + 1, entry.size()));
    std::int64_t size = 0;
    const char* const end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, size).ptr != end || size < 1)
      throw rt::Error("--size takes KEY=N with a positive N, but got '" + entry + "'");
    const bool sparse =
        std::ranges::count(a.sparse, key) > 0 || (key != "data" && std::ranges::count(a.dense, key) == 0);
    keys[key] = sparse ? rt::DataKey::labels(size) : rt::DataKey::frames(size);
  }
  for (const auto* named : {&a.sparse, &a.dense}) {
    for (const std::string& key : *named) {
      if (!keys.contains(key)) throw rt::Error("--sparse and --dense need a size too, as in --size " + key + "=10");
    }
  }
  return keys;
}

bool is_trained(const std::filesystem::path& path) {
  return std::filesystem::is_directory(path) || path.extension() == ".safetensors" || H5Fis_hdf5(path.c_str()) > 0;
}

void check_no_sizes_or_config(const Arguments& a) {
  if (!stated_keys(a).empty() || a.config.value_or("{}") != "{}")
    throw rt::Error(a.network +
                    " is a trained model, whose sizes and variables are fixed; leave out --size and --config");
}

/// A trained model, or a net dict with fresh weights. The dict's own keys win over those of `data`.
Net open_network(const Arguments& a, const rt::DataKeys& of_data = {}) {
  const std::filesystem::path path = a.network;
  if (is_trained(path)) {
    check_no_sizes_or_config(a);
    if (std::filesystem::is_directory(path)) return Net::load(path / "model.safetensors");
    return path.extension() == ".safetensors" ? Net::load(path) : rt::load_hdf5_model(path);
  }
  const std::string config = a.config.value_or("{}");
  rt::DataKeys keys = rt::NetDict::load(path, stated_keys(a), config).data_keys();
  keys.insert(of_data.begin(), of_data.end());
  if (keys.empty())
    throw rt::Error(a.network + " has no extern_data; give the sizes, as in --size data=40 --size classes=10");
  return rt::make(Net(rt::NetDict::load(path, keys, config)), rt::Seed{a.seed});
}

std::string checkpoint_of(const Arguments& a) { return a.out + "/checkpoint.safetensors"; }

/// What the checkpoints are to remember. `stored` is empty unless the run resumes.
rt::Metadata notes_of_run(const Arguments& a, const rt::Metadata& stored) {
  rt::Metadata notes = a.remembered;
  if (a.config || stored.empty()) notes[config_note] = a.config.value_or("{}");
  else if (stored.contains(config_note)) notes[config_note] = stored.at(config_note);
  return notes;
}

/// The checkpoint's own network, which the command line must not contradict.
Net resumed_network(const Arguments& a, const rt::Metadata& notes) {
  Net stored = Net::load(checkpoint_of(a));
  if (is_trained(a.network)) {
    check_no_sizes_or_config(a);
    return stored;
  }
  const auto refuse = [&](const std::string& cause) {
    throw rt::Error("cannot resume from " + checkpoint_of(a) + ": " + cause);
  };
  const rt::NetDict& dict = stored.dict();
  for (const auto& [name, key] : stated_keys(a)) {
    if (!dict.data_keys().contains(name) || dict.data_keys().at(name) != key)
      refuse("it was trained with another size or kind of '" + name + "'");
  }
  if (notes.contains(config_note)) {  // older checkpoints lack it, and without it the file cannot be judged
    const rt::NetDict now = rt::NetDict::load(a.network, {}, notes.at(config_note));
    const auto changes = nlohmann::json::diff(dict.layers_as_written(), now.layers());
    if (!changes.empty())
      refuse(a.network + " and --config now give another network: see " + changes[0]["path"].get<std::string>());
  }
  return rt::make(std::move(stored), rt::Seed{a.seed});  // the seed keys the dropout masks, and no file has it
}

/// A network on the sequences of a file.
class Runner {
 public:
  Runner(const Arguments& a, const rt::Corpus& corpus, bool search)
      : net_(open_network(a, rt::data_keys_of(corpus))),
        data_(rt::dataset_of(corpus, net_.dict().data_keys())),
        batching_{.sequences = a.batch, .frames = a.batch_frames, .shuffle = false},
        how_{.outputs = {a.layer}, .search = search} {
    if (!is_trained(a.network) && rt::parameter_count(net_) > 0)
      std::fprintf(stderr, "netdict: %s is not a trained model, so its weights are random\n", a.network.c_str());
  }

  /// The rows of each, in the file's order.
  auto batches() const { return rt::plan_batches(data_.sequences(), batching_); }

  /// The outputs of the batch that follows the one before.
  const Data& next(const std::vector<std::int64_t>& rows) {
    last_ = net_(data_.load(rows).after(last_), how_);
    return last_;
  }

  /// The outputs of all sequences as one batch.
  Data all() const {
    std::vector<std::int64_t> rows(data_.sequences().size());
    std::iota(rows.begin(), rows.end(), 0);
    return net_(data_.load(rows), how_);
  }

 private:
  Net net_;
  rt::Dataset<Data> data_;
  rt::BatchOptions batching_;
  rt::NetCallOptions how_;
  Data last_;
};

/// Only what `forward` wrote can be made again, so it replaces nothing else.
void check_replaceable(const Arguments& a) {
  std::error_code ignored;
  if (!std::filesystem::exists(a.out, ignored)) return;
  if (std::filesystem::equivalent(a.out, a.data, ignored)) throw rt::Error("--out would replace an input");
  if (std::filesystem::is_regular_file(a.out) &&
      (std::filesystem::is_empty(a.out) || rt::load_hdf5_origin(a.out) == forward_origin))
    return;
  throw rt::Error("--out would replace " + a.out +
                  ", which is not marked as an output of forward; choose another name, or remove it first");
}

void check_one_for_each(const Arguments& a, std::int64_t results, const std::vector<std::int64_t>& rows) {
  if (results != std::ssize(rows))
    throw rt::Error("the layer '" + a.layer + "' gives " + std::to_string(results) + " rows for " +
                    std::to_string(rows.size()) + " sequences, so they cannot be matched");
}

std::vector<double> read_all(const rt::DataStream& stream, std::int64_t sequence) {
  std::int64_t count = 1;
  for (const std::int64_t size : stream.shape(sequence)) count *= size;
  std::vector<double> values(static_cast<std::size_t>(count));
  stream.read(sequence, values);
  return values;
}

}  // namespace

std::map<std::string, std::string> stored_notes(const Arguments& a) {
  std::error_code ignored;
  const bool resumes = a.resume && std::filesystem::exists(checkpoint_of(a), ignored);
  return resumes ? rt::load_metadata(checkpoint_of(a)) : rt::Metadata{};
}

void summary_command(const Arguments& a) { std::fputs(rt::summary(open_network(a)).c_str(), stdout); }

void dot_command(const Arguments& a) { std::fputs(rt::to_dot(open_network(a)).c_str(), stdout); }

bool train_command(const Arguments& a) {
  const rt::Corpus corpus = rt::load_hdf5_corpus(a.data);
  const rt::Metadata stored = stored_notes(a);
  const rt::Metadata notes = notes_of_run(a, stored);
  Net net = stored.empty() ? open_network(a, rt::data_keys_of(corpus)) : resumed_network(a, notes);
  const auto data = rt::dataset_of(corpus, net.dict().data_keys());
  std::optional<rt::Dataset<Data>> validation;
  if (!a.validation.empty()) validation = rt::dataset_of(rt::load_hdf5_corpus(a.validation), net.dict().data_keys());

  const rt::TrainOptions options{.epochs = a.epochs,
                                 .batch = {.sequences = a.batch, .frames = a.batch_frames},
                                 .seed = rt::Seed{a.seed},
                                 .mixed_precision = a.bf16,
                                 .folder = a.out,
                                 .resume = a.resume,
                                 .notes = notes};
  const std::int64_t steps = rt::planned_steps(data, options);
  const auto rate_at = [&](std::int64_t step) {
    return a.learning_rate * std::min(1.0, 4 * static_cast<double>(steps - step) / static_cast<double>(steps));
  };
  rt::Adam optimizer{{.learning_rate = rate_at}};
  const auto objective = [](const Net& model, const Data& batch, rt::Losses<>& losses) {
    model.add_losses(batch, losses);
  };
  if (rt::train(net, optimizer, data, objective, options, validation) == rt::TrainEnd::interrupted) return false;
  rt::save_hdf5_model(net, a.out + "/model.hdf5", {.epoch = a.epochs, .update_step = optimizer.steps()});
  return true;
}

void forward_command(const Arguments& a) {
  check_replaceable(a);
  const rt::Corpus corpus = rt::load_hdf5_corpus(a.data);
  std::vector<std::vector<std::int64_t>> shapes;
  std::vector<std::vector<float>> values;
  rt::DataStream all{
      .sequences = std::ssize(corpus.names),
      .shape = [&](std::int64_t i) { return shapes.data()[i]; },
      .read = [&](std::int64_t i, std::span<double> out) { std::ranges::copy(values.data()[i], out.begin()); }};
  Runner runner(a, corpus, /*search=*/false);
  for (const auto& rows : runner.batches()) {
    const Data& outputs = runner.next(rows);
    if (!outputs.has_batch(a.layer)) {  // there is one array for the whole file
      rt::save_hdf5_corpus({.names = {a.layer}, .streams = {{"data", runner.all().stream(a.layer)}}}, a.out,
                           forward_origin);
      return;
    }
    const rt::DataStream stream = outputs.stream(a.layer);
    check_one_for_each(a, stream.sequences, rows);
    all.integers = stream.integers;
    all.classes = stream.classes;
    for (std::int64_t i = 0; i < stream.sequences; ++i) {
      shapes.push_back(stream.shape(i));
      const std::vector<double> own = read_all(stream, i);
      values.emplace_back(own.begin(), own.end());
    }
  }
  rt::save_hdf5_corpus({.names = corpus.names, .streams = {{"data", all}}}, a.out, forward_origin);
}

void search_command(const Arguments& a) {
  const rt::Corpus corpus = rt::load_hdf5_corpus(a.data);
  Runner runner(a, corpus, /*search=*/true);
  for (const auto& rows : runner.batches()) {
    const Data& outputs = runner.next(rows);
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
