// A model on a backend, as the commands see it.
#pragma once

#include "../data.hpp"

namespace speech {

class Recognizer {
 public:
  virtual ~Recognizer() = default;

  virtual rt::TrainEnd train(const Data& data, const std::optional<Data>& validation, const Updates& updates,
                             const rt::TrainOptions&) = 0;
  virtual void load(const std::string& file) = 0;
  /// `rt::load` lets minus infinity pass, as a mask. These models have none, so there `file` is damaged.
  virtual void check_weights(const std::string& file) const = 0;
  virtual Heard listen(const Features& features) const = 0;
  /// Where each label of one utterance lies; nothing if they do not fit.
  virtual std::vector<Steps> align(const Utterances& one) const = 0;
};

template <class E>
rt::TrainEnd train_model(auto& model, const auto& objective, const Data& data, const std::optional<Data>& validation,
                         const Updates& updates, const rt::TrainOptions& options) {
  rt::AdamW optimizer{
      {.learning_rate = rt::one_cycle(updates.learning_rate, rt::planned_steps(data, options), updates.warm_up),
       .beta2 = 0.98,
       .weight_decay = updates.weight_decay}};
  return rt::train<E>(model, optimizer, data, objective, options, validation);
}

void check_finite(const auto& model, const std::string& file) {
  const auto check = [&](const std::string& name, double sum) {
    if (!std::isfinite(sum)) throw rt::FileError(file + " is damaged: '" + name + "' holds values that are not finite");
  };
  rt::for_each_parameter(model,
                         [&](const std::string& name, const auto& weight) { check(name, rt::item(rt::sum(weight))); });
}

void train_top(auto& layers, int count) {
  for (auto layer = layers.rbegin(); layer != layers.rend() && layer - layers.rbegin() < count; ++layer)
    rt::set_trainable(*layer, true);
}

template <class E, class Model>
class RecognizerOf : public Recognizer {
 public:
  explicit RecognizerOf(Model model) : model_(std::move(model)) {}

  rt::TrainEnd train(const Data& data, const std::optional<Data>& validation, const Updates& updates,
                     const rt::TrainOptions& options) override {
    const auto objective = [](const Model& model, const Utterances& batch, rt::Losses<E>& losses) {
      model.add_losses(rt::to<E>(batch.features), batch.words, losses);
    };
    return train_model<E>(model_, objective, data, validation, updates, options);
  }
  void load(const std::string& file) override { rt::load(model_, file); }
  void check_weights(const std::string& file) const override { check_finite(model_, file); }
  Heard listen(const Features& features) const override { return model_.listen(rt::to<E>(features)); }
  std::vector<Steps> align(const Utterances& one) const override {
    return model_.align(rt::to<E>(one.features), one.words);
  }

 private:
  Model model_;
};

template <template <class> class Model, class E>
std::unique_ptr<Recognizer> make_recognizer(const Settings& settings, rt::Seed seed) {
  return std::make_unique<RecognizerOf<E, Model<E>>>(Model<E>::make(settings, seed));
}

/// One that is trained from scratch.
template <class E>
std::unique_ptr<Recognizer> make_recognizer(const Settings& settings, rt::Seed seed) {
  if (settings.model == "blstm") return make_recognizer<Blstm, E>(settings, seed);
  if (settings.model == "conformer") return make_recognizer<Conformer, E>(settings, seed);
  return make_recognizer<Transducer, E>(settings, seed);
}

// Each is defined in a file of its own, so that the commands do not compile the models.
std::unique_ptr<Recognizer> make_own(const Settings&, rt::Seed);
std::unique_ptr<Recognizer> make_pretrained(const Settings&, rt::Seed);
std::unique_ptr<Recognizer> make_whisper(const Settings&);

// These two are only in a build with RAGTAG_DEVICE.
std::unique_ptr<Recognizer> make_on_device(const Settings&, rt::Seed);
/// Throws if there is no such device.
void start_device();

}  // namespace speech
