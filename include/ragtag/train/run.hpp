// The course of a run: epochs, checkpoints and reports. It knows the model only through `Trainee`.
#pragma once

#include "ragtag/io/progress.hpp"
#include "ragtag/train/fingerprint.hpp"
#include "ragtag/train/position.hpp"
#include "ragtag/train/run_folder.hpp"
#include "ragtag/train/stop_signals.hpp"
#include "ragtag/train/tensorboard.hpp"
#include "ragtag/train/validation.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct UpdateOutcome {
  Figures figures{};
  double gradient_norm = 0;
  double learning_rate = 0;
  std::string problem{};        // names what was not finite, if anything; then the weights have not changed
  List<Int> non_finite_rows{};  // those of this rank's sequences whose own loss is not finite
};

/// A model with its optimiser, objective and data.
class Trainee {
 public:
  virtual ~Trainee() = default;

  virtual Int steps() const = 0;

  /// Starts to load this rank's parts of the batches, from `first` on.
  virtual void begin_epoch(const BatchPlan& parts, Int first, Seed seed) = 0;

  /// One step of the optimiser, with gradients accumulated over so many batches.
  virtual UpdateOutcome update(Int batches, Rng& rng, double rate_factor) = 0;

  /// Scores the validation set, over all ranks. `events` is null on all but rank 0.
  virtual Validation validate(EventWriter* events) = 0;

  /// Over all ranks.
  virtual Fingerprint fingerprint(bool of_validation) const = 0;
  virtual Metadata optimizer_options(const char* prefix) const = 0;

  virtual void save_model(const std::string& path) const = 0;
  virtual void save_checkpoint(const std::string& path, const Metadata& metadata) const = 0;
  virtual void load_checkpoint(std::span<const std::byte> bytes, const std::string& source) = 0;

  /// Rank 0 loads the mean of the files, if there are any, and all get its model.
  virtual void average_and_broadcast(const std::vector<std::string>& paths) = 0;
};

/// The training loop.
class Run {
 public:
  Run(Trainee& trainee, const std::vector<SequenceInfo>& sequences, const std::vector<SequenceInfo>* validation,
      const TrainOptions& options, Ranks& ranks)
      : trainee_(trainee),
        sequences_(sequences),
        options_(options),
        ranks_(ranks),
        recipe_(recipe_of(options, sequences, validation)),
        given_options_(trainee.optimizer_options(given_options)) {
    check_options(options);
    if (sequences.empty()) fail("train: the data set is empty");
    if (validation != nullptr && validation->empty()) fail("train: the validation set is empty");
    if (!options_.folder.empty() && is_rank_zero()) folder_.emplace(options_.folder, options_.model_files);
    if (on_any_rank(folder_.has_value())) {
      if (options.data_identity.empty()) data_fingerprint_ = trainee_.fingerprint(/*of_validation=*/false);
      else data_fingerprint_.add<char>(options.data_identity, /*key=*/0);
      if (validation != nullptr) validation_fingerprint_ = trainee_.fingerprint(/*of_validation=*/true);
    }
    if (!options_.folder.empty()) signals_.emplace();
    if (options_.resume) resumed_ = resume();
    first_step_ = trainee_.steps() + 1;
    trainee_.average_and_broadcast({});
  }

  TrainEnd run() {
    while (!done()) {
      if (!train_epoch()) {
        save_checkpoint();
        return TrainEnd::interrupted;
      }
      end_epoch();
      if (asked_to_stop()) return TrainEnd::interrupted;
    }
    trainee_.average_and_broadcast(final_models());
    if (folder_) {
      if (!resumed_) take_over_folder();
      trainee_.save_model(folder_->next_model());
      folder_->publish_model();
    }
    return position_.epochs < options_.epochs ? TrainEnd::stopped_early : TrainEnd::finished;
  }

 private:
  static constexpr Int steps_between_events = 20;
  static constexpr const char* data_key = "ragtag.train.data.values";
  static constexpr const char* validation_key = "ragtag.train.validation.values";

  static void check_options(const TrainOptions& options) {
    check_not_negative("train", "epochs", options.epochs);
    check_positive("train", "accumulate", options.accumulate);
    check_not_negative("train", "clip_norm", options.clip_norm);
    check_not_negative("train", "clip_value", options.clip_value);
    check_positive("train", "partition", options.partition);
    check_not_negative("train", "patience", options.patience);
    check_positive("train", "average", options.average);
    if (options.plateau) {
      check_positive("train", "the plateau's factor", options.plateau->factor);
      check_probability("train", "the plateau's factor", options.plateau->factor);
      check_positive("train", "the plateau's patience", options.plateau->patience);
    }
    if (options.newbob) check_newbob(*options.newbob);
    if (options.newbob && options.plateau) fail("train: newbob and plateau both set the learning rate; choose one");
    if (options.patience > 0 && options.average > 1)
      fail("train: patience ends with the best model, and average with the mean of the last ones; choose one");
    if (options.folder.empty() && (options.resume || options.average > 1 || options.patience > 0))
      fail("train: resume, average and patience need a folder");
  }

  bool is_rank_zero() const { return ranks_.rank() == 0; }
  bool done() const {
    return position_.epochs >= options_.epochs || (options_.patience > 0 && position_.since_best >= options_.patience);
  }
  Seed seed_for(std::string_view purpose) const {
    return seed_of_epoch(options_, purpose, position_.epochs, ranks_.rank());
  }

  /// Only rank 0 reads the file, so the ranks need no folder in common. Returns whether there was one.
  bool resume() {
    const std::string source = text(options_.folder, "/checkpoint.safetensors");
    std::string copy;
    if (folder_ && folder_->has(source)) {
      const MappedFile file(source);
      copy.assign(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
      if (copy.empty()) fail<FileError>(source, " is empty");
    }
    ranks_.broadcast(copy);
    if (copy.empty()) return false;
    const auto bytes = std::as_bytes(std::span(copy));
    const Metadata stored = Safetensors(bytes, source).metadata;
    position_.load(stored, source);
    check_recipe(recipe_, stored, position_, source);
    if (!data_fingerprint_.matches(stored, data_key, source))
      fail<FileError>("cannot resume from ", source, ": the training data has other values or labels than before");
    if (position_.epochs > 0 && !validation_fingerprint_.matches(stored, validation_key, source))
      fail<FileError>("cannot resume from ", source, ": the validation data has other values or labels than before");
    if (position_.epochs > options_.epochs)
      fail<FileError>("cannot resume from ", source, ": it has ", position_.epochs, " epochs, more than ",
                      options_.epochs);
    trainee_.load_checkpoint(bytes, source);
    return true;
  }

  /// Comes just before the first write, so that a run which fails at its start leaves the folder as it was.
  void take_over_folder() {
    if (!folder_ || events_) return;
    if (!resumed_) folder_->archive_earlier_run();
    folder_->write_files_for_checkpoint();
    std::optional<Int> repeats_from;  // the steps that a killed run made after its last checkpoint are made again
    if (resumed_ || folder_->has_trainer_events()) repeats_from = first_step_;
    events_.emplace(options_.folder, repeats_from, trainer_events);
  }

  void save_checkpoint() {
    if (!folder_) return;
    take_over_folder();
    Metadata metadata = recipe_;
    metadata.merge(adjustable_options(options_));
    metadata.insert(given_options_.begin(), given_options_.end());
    metadata.insert(options_.notes.begin(), options_.notes.end());
    data_fingerprint_.save(metadata, data_key);
    validation_fingerprint_.save(metadata, validation_key);
    position_.save(metadata);
    trainee_.save_checkpoint(folder_->checkpoint(), metadata);
    saved_at_ = clock_.seconds();
  }

  bool on_any_rank(bool here) {
    double count[1] = {here ? 1.0 : 0.0};
    ranks_.sum(count);
    return count[0] > 0;
  }
  bool asked_to_stop() { return on_any_rank(signals_ && signals_->raised()); }

  /// Returns false if it was interrupted.
  bool train_epoch() {
    if (options_.newbob) position_.rate_factor = newbob_factor(*options_.newbob, position_.past);
    const BatchPlan plan = plan_of_epoch(sequences_, options_, position_.epochs);
    const Int count = std::ssize(plan);
    BatchPlan parts;
    List<Int> frames_before{0};
    for (const auto& rows : plan) {
      parts.push_back(share_of_batch(sequences_, rows, ranks_));
      frames_before.push_back(frames_before.back());
      for (const Int row : rows) frames_before.back() += sequences_.data()[row].frames;
    }
    if (position_.batches > count)
      fail<FileError>("the checkpoint is at batch ", position_.batches, " of only ", count);
    trainee_.begin_epoch(parts, position_.batches, seed_for("loading"));

    const std::string title = options_.show_progress && is_rank_zero() ? text("epoch ", position_.epochs + 1) : "";
    Progress progress(title, frames_before.back(), "frames", frames_before[position_.batches]);
    const double seconds_before = position_.seconds;
    while (position_.batches < count) {
      if (asked_to_stop()) return false;
      if (clock_.seconds() - saved_at_ >= options_.checkpoint_seconds) save_checkpoint();
      const Int first = position_.batches;
      const Int last = smaller(count, first + options_.accumulate);
      Rng rng(seed_for("training"), static_cast<std::uint64_t>(first));
      const UpdateOutcome outcome = trainee_.update(last - first, rng, position_.rate_factor);
      if (outcome.problem.empty()) record_update(outcome);
      else skip_or_fail(outcome, {plan.data() + first, plan.data() + last}, progress);
      position_.batches = last;
      position_.seconds = seconds_before + progress.seconds();
      progress.advance(frames_before[last] - frames_before[first]);
    }
    return true;
  }

  void record_update(const UpdateOutcome& outcome) {
    position_.figures += outcome.figures;
    take_over_folder();
    if (!events_ || trainee_.steps() % steps_between_events != 0) return;
    write_events("batch/", outcome.figures);
    events_->scalar("optimizer/learning_rate", outcome.learning_rate, trainee_.steps());
    events_->scalar("optimizer/gradient_norm", outcome.gradient_norm, trainee_.steps());
  }

  void skip_or_fail(const UpdateOutcome& outcome, std::span<const std::vector<Int>> batches, Progress& progress) {
    std::string message = text("epoch ", position_.epochs + 1, ": ", outcome.problem,
                               " is not finite, so the weights stay as they were. The batch was:");
    for (const auto& rows : batches) {
      for (const Int row : rows)
        message += text("\n  ", sequences_.data()[row].name,
                        std::ranges::count(outcome.non_finite_rows, row) > 0 ? " (not finite)" : "");
    }
    ++position_.skipped;
    if (position_.skipped > options_.skip_non_finite) fail(message);
    progress.clear();
    if (is_rank_zero()) std::fprintf(stderr, "%s\n", message.c_str());
  }

  void write_events(const char* prefix, const Figures& figures) {
    for (const Figure& figure : figures) events_->scalar(prefix + figure.name, figure.value(), trainee_.steps());
  }

  void warn_of_left_out(const EpochReport& report) {
    if (left_out_ == report.left_out) return;
    left_out_ = report.left_out;
    if (left_out_.empty() || !is_rank_zero()) return;
    std::string message = text("epoch ", report.epoch, ": '", monitored(report.validation, options_.monitor).name,
                               "' is not finite for these validation sequences, so epochs are compared without them:");
    for (const std::string& name : left_out_) message += text("\n  ", name);
    std::fprintf(stderr, "%s\n", message.c_str());
  }

  std::pair<EpochReport, Score> score_epoch() try {
    take_over_folder();
    Validation validation = trainee_.validate(events_ ? &*events_ : nullptr);
    const EpochReport report{.epoch = position_.epochs + 1,
                             .seconds = position_.seconds,
                             .training = position_.figures,
                             .validation = std::move(validation.figures),
                             .left_out = std::move(validation.left_out)};
    warn_of_left_out(report);
    const Figures& watched = report.validation.empty() ? report.training : report.validation;
    if (watched.empty()) return {report, {}};
    const Figure& figure = monitored(watched, options_.monitor);
    // Transcripts that are all empty have a loss, but no labels to divide it by.
    const double value = figure.normalizer > 0 ? figure.value() : figure.sum;
    return {report, {.left_out = std::ssize(report.left_out), .value = value}};
  } catch (...) {
    save_checkpoint();  // the epoch's training is sound
    throw;
  }

  /// The checkpoint comes last: after a kill before it, the epoch is run again and writes the same files.
  void end_epoch() {
    const auto [report, score] = score_epoch();
    const bool is_best = position_.end_epoch(score, options_);
    if (folder_) {
      if (is_best && (!report.validation.empty() || options_.patience > 0)) trainee_.save_model(folder_->best());
      if (options_.average > 1) trainee_.save_model(folder_->after_epoch(report.epoch));
      write_events("training/", report.training);
      write_events("validation/", report.validation);
      save_checkpoint();
      if (options_.average > 1) os::remove_file(folder_->after_epoch(report.epoch - options_.average));
    }
    if (!is_rank_zero() || !options_.on_epoch) return;
    const Metadata saved = trainee_.optimizer_options(current_options);
    options_.on_epoch(report);
    if (trainee_.optimizer_options(current_options) != saved) save_checkpoint();
  }

  /// The files whose mean is the final model. With none, it is the model as it stands.
  std::vector<std::string> final_models() const {
    if (!folder_ || position_.epochs == 0) return {};
    if (options_.patience > 0) return {folder_->best()};
    if (options_.average == 1) return {};
    std::vector<std::string> paths;
    for (Int epoch = larger(1, position_.epochs - options_.average + 1); epoch <= position_.epochs; ++epoch)
      paths.push_back(folder_->after_epoch(epoch));
    return paths;
  }

  Trainee& trainee_;
  const std::vector<SequenceInfo>& sequences_;
  const TrainOptions& options_;
  Ranks& ranks_;
  Metadata recipe_;
  Metadata given_options_;  // the optimiser's options, before a checkpoint or a callback changed them
  Fingerprint data_fingerprint_;
  Fingerprint validation_fingerprint_;
  bool resumed_ = false;
  Int first_step_ = 0;
  std::vector<std::string> left_out_;  // as last named
  TrainPosition position_;
  std::optional<StopSignals> signals_;
  std::optional<RunFolder> folder_;
  std::optional<EventWriter> events_;
  Progress clock_{"", 0, ""};
  double saved_at_ = 0;
};

}  // namespace RAGTAG_NAMESPACE::detail
