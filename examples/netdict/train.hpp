// `netdict train`, on the element type `E`.
#pragma once

#include <ranges>

#include "network.hpp"

namespace netdict {

inline constexpr const char* config_note = "option--config";  // in a checkpoint's metadata

inline std::string checkpoint_of(const Arguments& a) { return a.out + "/checkpoint.safetensors"; }

/// Empty unless there is a checkpoint to resume from.
inline rt::Metadata stored_notes(const Arguments& a) {
  std::error_code ignored;
  const bool resumes = a.train.resume && std::filesystem::exists(checkpoint_of(a), ignored);
  return resumes ? rt::load_metadata(checkpoint_of(a)) : rt::Metadata{};
}

/// What the checkpoints are to remember. `stored` is empty unless the run resumes.
inline rt::Metadata notes_of_run(const Arguments& a, const rt::Metadata& stored) {
  rt::Metadata notes = a.train.remembered;
  if (a.config || stored.empty()) notes[config_note] = a.config.value_or("{}");
  else if (stored.contains(config_note)) notes[config_note] = stored.at(config_note);
  return notes;
}

/// The checkpoint's own network, which the command line must not contradict.
template <class E>
rt::Net<E> resumed_network(const Arguments& a, const rt::Metadata& notes) {
  auto stored = rt::Net<E>::load(checkpoint_of(a));
  if (is_trained(a)) {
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
    const rt::NetDict now = rt::NetDict::load(file_of_network(a), {}, notes.at(config_note));
    const auto changes = nlohmann::json::diff(dict.layers_as_written(), now.layers());
    if (!changes.empty())
      refuse(a.network + " and --config now give another network: see " + changes[0]["path"].get<std::string>());
  }
  return rt::make(std::move(stored), rt::Seed{a.seed});  // the seed keys the dropout masks, and no file has it
}

/// Only the streams that the network reads, so that no other can make the training fail.
inline rt::Corpus training_part(rt::Corpus corpus, const rt::DataKeys& inputs, const TrainArguments& a) {
  std::vector<std::pair<std::string, std::int64_t>> limits;
  std::istringstream entries(a.max_length);
  for (std::string entry; std::getline(entries, entry, ',');) limits.push_back(key_and_count(entry, "--max-length"));
  std::erase_if(corpus.streams, [&](const auto& stream) {
    return stream.first != "data" && !inputs.contains(stream.first) &&
           !std::ranges::count(limits | std::views::keys, stream.first);
  });
  if (a.chunk > 0) corpus = rt::chunked(corpus, {.size = a.chunk, .step = a.chunk_step, .least = a.least_chunk});
  else if (a.chunk_step > 0 || a.least_chunk > 0) throw rt::Error("--chunk-step and --least-chunk need --chunk");
  const std::size_t before = corpus.names.size();
  for (const auto& [key, frames] : limits) corpus = rt::no_longer_than(corpus, key, frames);
  if (corpus.names.size() < before)
    std::fprintf(stderr, "netdict: --max-length leaves out %zu of %zu sequences\n", before - corpus.names.size(),
                 before);
  return corpus;
}

inline std::optional<rt::Newbob> newbob_of(const TrainArguments& a) {
  const RateArguments& rate = a.rate;
  const auto first_rates = nlohmann::json::parse("[" + rate.first_rates + "]", nullptr, /*allow_exceptions=*/false);
  if (!first_rates.is_array() || !std::ranges::all_of(first_rates, &nlohmann::json::is_number))
    throw rt::Error("--first-rates takes numbers between commas, but got '" + rate.first_rates + "'");
  if (rate.schedule == "linear" && !first_rates.empty())
    throw rt::Error("--first-rates needs --schedule constant or newbob");
  if (rate.schedule == "linear") return {};
  rt::Newbob newbob{.decay = 1};
  if (rate.schedule == "newbob") {
    newbob = {.threshold = rate.threshold,
              .decay = rate.decay,
              .growth = rate.growth,
              .growth_threshold = rate.growth_threshold,
              .change = rate.change == "relative"   ? rt::NewbobChange::relative
                        : rate.change == "absolute" ? rt::NewbobChange::absolute
                                                    : rt::NewbobChange::relative_to_old,
              .per_rate = rate.per_rate,
              .mean_of = rate.mean_of,
              .interval = rate.interval,
              .hold = rate.hold,
              .least_factor = rate.least_rate / a.learning_rate};
  }
  for (const double first : first_rates) newbob.first_factors.push_back(first / a.learning_rate);
  return newbob;
}

/// Constant, and then down to 0 over the last quarter.
inline rt::Schedule linear_schedule(double rate, std::int64_t steps) {
  return [=](std::int64_t step) {
    return rate * std::min(1.0, 4 * static_cast<double>(steps - step) / static_cast<double>(steps));
  };
}

/// False if it was interrupted.
template <class E>
bool train_on(const Arguments& a) {
  const TrainArguments& how = a.train;
  const rt::Corpus corpus = rt::load_hdf5_corpus(a.data);
  const rt::Metadata stored = stored_notes(a);
  const rt::Metadata notes = notes_of_run(a, stored);
  rt::Net<E> net = stored.empty() ? open_network<E>(a, rt::data_keys_of(corpus)) : resumed_network<E>(a, notes);
  const auto data = rt::dataset_of(training_part(corpus, net.inputs(), how), net.inputs());
  std::optional<rt::Dataset<Data>> validation;
  if (!how.validation.empty()) validation = rt::dataset_of(rt::load_hdf5_corpus(how.validation), net.inputs());

  const rt::TrainOptions options{.epochs = how.epochs,
                                 .partition = how.partition,
                                 .batch = {.sequences = a.batch, .frames = a.batch_frames},
                                 .seed = rt::Seed{a.seed},
                                 .accumulate = how.accumulate,
                                 .clip_norm = how.clip_norm,
                                 .clip_value = how.clip_value,
                                 .mixed_precision = a.bf16,
                                 .monitor = how.monitor,
                                 .newbob = newbob_of(how),
                                 .folder = a.out,
                                 .resume = how.resume,
                                 .notes = notes};
  const rt::Schedule rate = options.newbob ? rt::Schedule(how.learning_rate)
                                           : linear_schedule(how.learning_rate, rt::planned_steps(data, options));
  const auto train_with = [&](auto optimizer) {
    const auto objective = [](const rt::Net<E>& model, const Data& batch, rt::Losses<E>& losses) {
      model.add_losses(rt::to<E>(batch), losses);
    };
    if (rt::train<E>(net, optimizer, data, objective, options, validation) == rt::TrainEnd::interrupted) return false;
    rt::save_hdf5_model(net, a.out + "/model.hdf5", {.epoch = how.epochs, .update_step = optimizer.steps()});
    return true;
  };
  if (how.optimizer == "sgd") return train_with(rt::Sgd{{.learning_rate = rate, .momentum = how.momentum}});
  if (how.momentum != 0) throw rt::Error("--momentum needs --optimizer sgd");
  return train_with(rt::Adam{{.learning_rate = rate,
                              .beta1 = how.beta1,
                              .beta2 = how.beta2,
                              .epsilon = how.epsilon,
                              .nesterov = how.optimizer == "nadam"}});
}

}  // namespace netdict
