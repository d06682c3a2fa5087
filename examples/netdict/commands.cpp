#include "commands.hpp"

#include <ragtag/netdict_hdf5.hpp>

RAGTAG_NET(extern, float);

namespace netdict {
namespace {

namespace rt = ragtag;
using Net = rt::Net<float>;
using Data = rt::NetData<float>;

/// "data" holds frames and all other keys labels, unless --sparse or --dense says otherwise.
rt::DataKeys stated_keys(const Arguments& a) {
  rt::DataKeys keys;
  for (const std::string& entry : a.sizes) {
    const std::size_t sign = std::min(entry.rfind('='), entry.size());
    const std::string key = entry.substr(0, sign), digits = entry.substr(std::min(sign + 1, entry.size()));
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

/// A trained model, or a net dict with fresh weights. The dict's own keys win over those of `data`.
Net open_network(const Arguments& a, const rt::DataKeys& of_data = {}) {
  const std::filesystem::path path = a.network;
  if (is_trained(path)) {
    if (!stated_keys(a).empty() || a.config != Arguments().config)
      throw rt::Error(a.network +
                      " is a trained model, whose sizes and variables are fixed; leave out --size and --config");
    if (std::filesystem::is_directory(path)) return Net::load(path / "model.safetensors");
    return path.extension() == ".safetensors" ? Net::load(path) : rt::load_hdf5_model(path);
  }
  rt::DataKeys keys = rt::NetDict::load(path, stated_keys(a), a.config).data_keys();
  keys.insert(of_data.begin(), of_data.end());
  if (keys.empty())
    throw rt::Error(a.network + " has no extern_data; give the sizes, as in --size data=40 --size classes=10");
  return rt::make(Net(rt::NetDict::load(path, keys, a.config)), rt::Seed{a.seed});
}

/// Calls `f(rows, outputs)` for each batch, in the file's order.
void for_each_batch(const Arguments& a, const rt::Corpus& corpus, bool search, const auto& f) {
  const Net net = open_network(a, rt::data_keys_of(corpus));
  if (!is_trained(a.network) && rt::parameter_count(net) > 0)
    std::fprintf(stderr, "netdict: %s is not a trained model, so its weights are random\n", a.network.c_str());
  const auto data = rt::dataset_of(corpus, net.dict().data_keys());
  for (const auto& rows :
       rt::plan_batches(data.sequences(), {.sequences = a.batch, .frames = a.batch_frames, .shuffle = false}))
    f(rows, net(data.load(rows), {.outputs = {a.layer}, .search = search}));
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
  const std::string checkpoint = a.out + "/checkpoint.safetensors";
  std::error_code ignored;
  return a.resume && std::filesystem::exists(checkpoint, ignored) ? rt::load_metadata(checkpoint) : rt::Metadata{};
}

void summary_command(const Arguments& a) { std::fputs(rt::summary(open_network(a)).c_str(), stdout); }

void dot_command(const Arguments& a) { std::fputs(rt::to_dot(open_network(a)).c_str(), stdout); }

bool train_command(const Arguments& a) {
  const rt::Corpus corpus = rt::load_hdf5_corpus(a.data);
  Net net = open_network(a, rt::data_keys_of(corpus));
  const auto data = rt::dataset_of(corpus, net.dict().data_keys());
  std::optional<rt::Dataset<Data>> validation;
  if (!a.validation.empty()) validation = rt::dataset_of(rt::load_hdf5_corpus(a.validation), net.dict().data_keys());

  const rt::TrainOptions options{.epochs = a.epochs,
                                 .batch = {.sequences = a.batch, .frames = a.batch_frames},
                                 .seed = rt::Seed{a.seed},
                                 .folder = a.out,
                                 .resume = a.resume,
                                 .notes = a.remembered};
  const std::int64_t steps = rt::planned_steps(data, options);
  const auto rate_at = [&](std::int64_t step) {
    return a.learning_rate * std::min(1.0, 4 * static_cast<double>(steps - step) / static_cast<double>(steps));
  };
  rt::Adam optimizer{{.learning_rate = rate_at}};
  const auto objective = [](const Net& model, const Data& batch, rt::Losses<>& losses) {
    model.add_losses(batch, losses);
  };
  if (rt::train(net, optimizer, data, objective, options, validation) == rt::TrainEnd::interrupted) return false;
  rt::save_hdf5_model(net, a.out + "/model.hdf5", {a.epochs, optimizer.steps()});
  return true;
}

void forward_command(const Arguments& a) {
  for (const std::string& input : {a.data, a.network, a.network + "/model.safetensors", a.network + "/model.hdf5"}) {
    if (std::error_code ignored; std::filesystem::equivalent(a.out, input, ignored))
      throw rt::Error("--out would replace an input");
  }
  const rt::Corpus corpus = rt::load_hdf5_corpus(a.data);
  std::vector<std::vector<std::int64_t>> shapes;
  std::vector<std::vector<float>> values;
  rt::DataStream all{std::ssize(corpus.names), [&](std::int64_t i) { return shapes.data()[i]; },
                     [&](std::int64_t i, std::span<double> out) { std::ranges::copy(values.data()[i], out.begin()); }};
  for_each_batch(a, corpus, false, [&](const auto& rows, const Data& outputs) {
    const rt::DataStream stream = outputs.stream(a.layer);
    std::tie(all.integers, all.classes) = std::pair(stream.integers, stream.classes);
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      shapes.push_back(stream.shape(i));
      const std::vector<double> own = read_all(stream, i);
      values.emplace_back(own.begin(), own.end());
    }
  });
  rt::save_hdf5_corpus({corpus.names, {{"data", all}}}, a.out);
}

void search_command(const Arguments& a) {
  const rt::Corpus corpus = rt::load_hdf5_corpus(a.data);
  for_each_batch(a, corpus, true, [&](const auto& rows, const Data& outputs) {
    const rt::DataStream stream = outputs.stream(a.layer);
    if (!stream.integers)
      throw rt::Error("the layer '" + a.layer + "' gives no labels; name one that does with --layer");
    const std::vector<std::int64_t> sources = outputs.sources(a.layer);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (i > 0 && sources[i] == sources[i - 1]) continue;  // the best comes first
      std::string line = corpus.names.data()[rows.data()[sources[i]]] + "\t";
      for (const double label : read_all(stream, static_cast<std::int64_t>(i)))
        line += (line.back() == '\t' ? "" : " ") + std::to_string(static_cast<std::int64_t>(label));
      std::puts(line.c_str());
    }
  });
}

}  // namespace netdict
