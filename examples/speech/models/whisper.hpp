// A pretrained Whisper as a recogniser. Its files keep Hugging Face's names, so that PyTorch can load the result.
#pragma once

#include <ragtag/models/transcriber.hpp>

#include "recognizer.hpp"

namespace speech {

template <class E>
class Whisper : public Recognizer {
 public:
  /// Only the top `settings.layers` layers of the encoder and of the decoder are trained.
  explicit Whisper(const Settings& settings)
      : transcriber_(std::filesystem::path(settings.pretraining.weights).parent_path(),
                     {.language = settings.pretraining.language,
                      .model = {.weights = rt::Weights::plain, .file = settings.pretraining.weights}}) {
    rt::set_trainable(transcriber_.model, false);
    train_top(transcriber_.model.encoder.layers, settings.layers);
    train_top(transcriber_.model.decoder.layers, settings.layers);
  }

  /// The loss is the cross-entropy of a text's tokens and its end, after the prompt.
  rt::TrainEnd train(const Data& data, const std::optional<Data>& validation, const Updates& updates,
                     const rt::TrainOptions& options) override {
    const std::vector<int> prompt = transcriber_.prompt();
    if (prompt.empty())
      throw std::runtime_error("this Whisper knows many languages; name that of the recordings, as in --language de");
    const auto objective = [&](const rt::models::whisper::Model<E>& model, const Utterances& batch,
                               rt::Losses<E>& losses) {
      std::vector<std::vector<int>> seen;
      std::vector<std::vector<int>> wanted;
      for (std::int64_t i = 0; i < rt::size<Batch>(batch.words); ++i) {
        std::vector<int> text(batch.words.values(i).begin(), batch.words.values(i).end());
        seen.push_back(prompt);
        seen.back().insert(seen.back().end(), text.begin(), text.end());
        text.push_back(transcriber_.end_token());
        wanted.push_back(std::move(text));
      }
      const auto logits =
          model(rt::models::signals_of(samples_of(batch.features)), rt::models::text_of(seen, model.vocabulary()));
      const auto after_prompt = rt::slice<Words>(logits, {.start = std::ssize(prompt) - 1});
      losses.add("loss", rt::cross_entropy(after_prompt, rt::models::text_of(wanted, model.vocabulary())));
    };
    return train_model<E>(transcriber_.model, objective, data, validation, updates, options);
  }

  void load(const std::string& file) override { rt::load(transcriber_.model, file); }
  void check_weights(const std::string& file) const override { check_finite(transcriber_.model, file); }

  Heard listen(const Features& features) const override {
    Findings findings;
    for (const rt::models::Transcript& transcript : transcriber_.transcribe_all(samples_of(features))) {
      if (transcript.truncated)
        std::fprintf(stderr, "Whisper reached its limit of tokens in: %s\n", transcript.text.c_str());
      findings.push_back({{.labels = {}, .text = transcript.text}});
    }
    return [findings](const Search&) { return findings; };
  }

  std::vector<Steps> align(const Utterances&) const override {
    throw std::runtime_error("Whisper gives no word times");
  }

 private:
  static std::vector<rt::models::Samples> samples_of(const Features& features) {
    std::vector<rt::models::Samples> recordings;
    for (std::int64_t i = 0; i < rt::size<Batch>(features); ++i) recordings.push_back(features.values(i));
    return recordings;
  }

  rt::models::WhisperTranscriber<E> transcriber_;
};

}  // namespace speech
