// The options of `rt::train`, and how a run can end.
#pragma once

#include "ragtag/data/batches.hpp"
#include "ragtag/io/safetensors.hpp"
#include "ragtag/train/epoch_report.hpp"
#include "ragtag/train/newbob.hpp"
#include "ragtag/train/precision_option.hpp"

namespace RAGTAG_NAMESPACE {

/// Multiplies the learning rate by `factor` once `patience` epochs in a row have brought no improvement. It is
/// PyTorch's `ReduceLROnPlateau`, which waits one epoch more.
struct Plateau {
  double factor = 0.1;         ///< above 0, and at most 1
  std::int64_t patience = 10;  ///< in epochs
};

/// Options of `rt::train`.
struct TrainOptions {
  std::int64_t epochs = 1;            ///< in all, including those before a resume
  std::int64_t partition = 1;         ///< so many epochs make one pass over the data
  BatchOptions batch{};               ///< the size and order of the batches, of all ranks together
  Seed seed{1};                       ///< of the batches' order, the loaders, dropout and augmentation
  std::int64_t accumulate = 1;        ///< batches in one update, each weighted by its first loss's normaliser
  double clip_norm = 0;               ///< the limit on the gradient's norm; 0 for none
  double clip_value = 0;              ///< the limit on each entry of the gradient, applied first; 0 for none
  std::int64_t skip_non_finite = 0;   ///< so many updates may be left out for a loss or gradient that is not finite
  PrecisionOption mixed_precision{};  ///< true: training and validation steps run under `rt::MixedPrecision`

  std::string monitor{};  ///< the figure that should fall: on the validation data if there is any; by default the first
  std::optional<Plateau> plateau{};  ///< lowers the learning rate when the monitored figure stops falling
  std::optional<Newbob> newbob{};    ///< lowers it when the figure falls too slowly
  std::int64_t patience = 0;         ///< unless 0: stops after so many epochs without improvement, with the best model
  std::int64_t average = 1;          ///< ends with the mean of the models after the last so many epochs

  std::string folder{};             ///< for checkpoints, models and TensorBoard; with none, nothing is written
  bool resume = false;              ///< goes on from the folder's checkpoint, if it has one
  double checkpoint_seconds = 600;  ///< between checkpoints within an epoch
  Metadata metadata{};              ///< goes into every model file and checkpoint; to resume, it must be the same
  Metadata notes{};                 ///< goes into checkpoints only, and may change

  /// To resume only on its own data, a run with a folder first loads all training data once. If this is not empty, it
  /// stands for those values instead, so it must change whenever they do.
  std::string data_identity{};

  /// Files that belong with the model, by name: the contents, or nothing for one that this model lacks.
  std::map<std::string, std::optional<std::string>> model_files{};

  Ranks* ranks = nullptr;                                          ///< for data-parallel training, such as an `rt::Mpi`
  bool show_progress = true;                                       ///< a bar on standard error
  std::function<void(const EpochReport&)> on_epoch = print_epoch;  ///< on rank 0, once the epoch is saved
};

/// Why `rt::train` returned.
enum class TrainEnd : std::uint8_t {
  finished,       ///< all epochs are done
  stopped_early,  ///< `patience` ran out
  interrupted,    ///< by SIGINT or SIGTERM; the checkpoint has been saved
};

namespace detail {

inline Seed seed_of_epoch(const TrainOptions& options, std::string_view purpose, Int epoch, Int rank = 0) {
  return Seed(subkey(subkey(subkey(options.seed.value, purpose), static_cast<std::uint64_t>(epoch)),
                     static_cast<std::uint64_t>(rank)));
}

inline BatchPlan plan_of_epoch(const std::vector<SequenceInfo>& sequences, const TrainOptions& options, Int epoch) {
  const BatchPlan pass =
      plan_batches(sequences, options.batch, seed_of_epoch(options, "order", epoch / options.partition));
  if (options.partition > larger(std::ssize(pass), 1))
    fail("train: the data make ", pass.size(), " batches, too few for a partition into ", options.partition, " epochs");
  const auto start_of = [&](Int part) { return pass.begin() + std::ssize(pass) * part / options.partition; };
  return {start_of(epoch % options.partition), start_of(epoch % options.partition + 1)};
}

}  // namespace detail

/// The number of updates that `rt::train` will make, for a schedule.
template <class B>
std::int64_t planned_steps(const Dataset<B>& data, const TrainOptions& options) {
  check_positive("train", "accumulate", options.accumulate);
  check_positive("train", "partition", options.partition);
  const auto steps_in = [&](std::int64_t epoch) {
    return detail::ceil_div(std::ssize(detail::plan_of_epoch(data.sequences(), options, epoch)), options.accumulate);
  };
  if (options.batch.frames == 0 && options.partition == 1) return options.epochs * steps_in(0);
  std::int64_t steps = 0;  // with a frame budget, the count depends on the order
  for (std::int64_t epoch = 0; epoch < options.epochs; ++epoch) steps += steps_in(epoch);
  return steps;
}

}  // namespace RAGTAG_NAMESPACE
