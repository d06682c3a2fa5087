// How far a run has come: with the model and the optimiser, all that is needed to go on. Randomness follows from the
// seed, the epoch and the batch's number.
#pragma once

#include "ragtag/train/checkpoint.hpp"
#include "ragtag/train/options.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// An epoch that leaves out more validation sequences is worse, whatever its figure on the rest.
struct Score {
  Int left_out = 0;
  double value = math::infinity;

  /// Until an epoch has a finite figure, each is better than the one before.
  bool improves_on(const Score& best) const {
    if (!std::isfinite(best.value)) return true;
    return std::isfinite(value) && std::pair(left_out, value) < std::pair(best.left_out, best.value);
  }
};

struct TrainPosition {
  Int epochs = 0;           // whole epochs done
  Int batches = 0;          // of the next epoch
  Int skipped = 0;          // updates that were left out for values that are not finite
  Int since_best = 0;       // epochs without improvement
  Int since_reduction = 0;  // the same, since the learning rate was last lowered
  Score best;
  double rate_factor = 1;
  double seconds = 0;  // of this epoch so far, as are the figures
  Figures figures;
  std::vector<PastEpoch> past;  // kept only for Newbob

  /// Returns whether the epoch is the best so far.
  bool end_epoch(const Score& score, const TrainOptions& options) {
    const std::optional<Plateau>& plateau = options.plateau;
    if (options.newbob) past.push_back({.figure = score.value, .factor = rate_factor});
    const bool improved = score.improves_on(best);
    if (improved) best = score;
    since_best = improved ? 0 : since_best + 1;
    since_reduction = improved ? 0 : since_reduction + 1;
    if (plateau && since_reduction >= plateau->patience) {
      rate_factor *= plateau->factor;
      since_reduction = 0;
    }
    ++epochs;
    batches = 0;
    seconds = 0;
    figures.clear();
    return improved;
  }

  void save(Metadata& metadata) {
    each_number([&](const std::string& key, auto number) { metadata[key] = exact_text(number); });
    for (std::size_t i = 0; i < figures.size(); ++i) metadata[figure_key(i, "name")] = figures[i].name;
    metadata[left_out_key] = exact_text(best.left_out);
  }

  void load(const Metadata& metadata, std::string_view source) {
    while (metadata.contains(figure_key(figures.size(), "name")))
      figures.push_back({.name = metadata.at(figure_key(figures.size(), "name"))});
    while (metadata.contains(past_key(past.size(), "figure"))) past.push_back({});
    each_number([&]<class T>(const std::string& key, T& number) { number = number_in<T>(metadata, key, source); });
    if (metadata.contains(left_out_key)) best.left_out = number_in<Int>(metadata, left_out_key, source);
  }

 private:
  static constexpr const char* left_out_key = "ragtag.train.best_left_out";  // the first release has none

  static std::string figure_key(std::size_t i, const char* part) { return text("ragtag.train.figure.", i, ".", part); }
  static std::string past_key(std::size_t i, const char* part) { return text("ragtag.train.past.", i, ".", part); }

  void each_number(const auto& f) {
    f("ragtag.train.epochs", epochs);
    f("ragtag.train.batches", batches);
    f("ragtag.train.skipped", skipped);
    f("ragtag.train.since_best", since_best);
    f("ragtag.train.since_reduction", since_reduction);
    f("ragtag.train.best", best.value);
    f("ragtag.train.rate_factor", rate_factor);
    f("ragtag.train.seconds", seconds);
    for (std::size_t i = 0; i < figures.size(); ++i) {
      f(figure_key(i, "sum"), figures[i].sum);
      f(figure_key(i, "normalizer"), figures[i].normalizer);
    }
    for (std::size_t i = 0; i < past.size(); ++i) {
      f(past_key(i, "figure"), past[i].figure);
      f(past_key(i, "factor"), past[i].factor);
    }
  }
};

inline std::string outline_of(const std::vector<SequenceInfo>& sequences) {
  std::uint64_t lengths = 0;
  for (const SequenceInfo& sequence : sequences) lengths = subkey(lengths, static_cast<std::uint64_t>(sequence.frames));
  return text(sequences.size(), " sequences, with lengths that hash to ", lengths);
}

inline constexpr const char* selection_key = "ragtag.train.selection";

/// The recipe: all that must be unchanged for a run to resume from a checkpoint's position.
inline Metadata recipe_of(const TrainOptions& options, const std::vector<SequenceInfo>& sequences,
                          const std::vector<SequenceInfo>* validation) {
  Metadata recipe = options.metadata;
  recipe["ragtag.train.data"] = outline_of(sequences);
  std::string scored_on = options.patience > 0 ? "training, with patience" : "training";
  if (validation != nullptr) scored_on = outline_of(*validation);
  const std::string figure = options.monitor.empty() ? "the first figure" : options.monitor;
  recipe[selection_key] = text(figure, " of ", scored_on, ", average ", options.average);
  recipe["ragtag.train.batching"] =
      text(options.batch.sequences, " sequences, ", options.batch.frames, " frames, bucket ", options.batch.bucket,
           options.batch.shuffle ? ", shuffled" : "", ", accumulate ", options.accumulate,
           options.partition > 1 ? text(", partition ", options.partition) : "");
  recipe["ragtag.random.seed"] = exact_text(options.seed.value);
  return recipe;
}

/// The options that a program may change when it resumes. A checkpoint records them all the same.
inline Metadata adjustable_options(const TrainOptions& options) {
  return {{"ragtag.train.options.epochs", exact_text(options.epochs)},
          {"ragtag.train.options.clip_norm", exact_text(options.clip_norm)},
          {"ragtag.train.options.clip_value", exact_text(options.clip_value)},
          {"ragtag.train.options.skip_non_finite", exact_text(options.skip_non_finite)},
          {"ragtag.train.options.mixed_precision", options.mixed_precision ? "true" : "false"},
          {"ragtag.train.options.patience", exact_text(options.patience)},
          {"ragtag.train.options.plateau", options.plateau ? text("factor ", exact_text(options.plateau->factor),
                                                                  ", patience ", options.plateau->patience)
                                                           : "none"}};
}

inline void check_recipe(const Metadata& recipe, const Metadata& stored, const TrainPosition& position,
                         std::string_view source) {
  for (const auto& [key, value] : recipe) {
    if (key == selection_key && position.epochs == 0) continue;  // no epoch has been scored yet
    if (const std::string before = entry_of(stored, key, source); before != value) {
      if (before.size() + value.size() > 300 || before.find('\n') != std::string::npos)
        fail<FileError>("cannot resume from ", source, ": ", key, " has changed");
      fail<FileError>("cannot resume from ", source, ": ", key, " was '", before, "', and is now '", value, "'");
    }
  }
}

}  // namespace RAGTAG_NAMESPACE::detail
