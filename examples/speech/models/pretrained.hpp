// A pretrained wav2vec2 as a recogniser. Its files keep Hugging Face's names, so that PyTorch can load the result.
#pragma once

#include <ragtag/models/wav2vec2.hpp>

#include "recognizer.hpp"

namespace speech {

/// Its models were fine-tuned without regard to the tokenizer's configuration.
inline std::vector<int> classes_in_first_release(const rt::ModelFolder& folder, const rt::Vocabulary& labels) {
  const rt::ModelConfig vocabulary = folder.config("vocab.json");
  std::vector<int> classes;
  for (const std::string& entry : labels.entries()) {
    const std::string other_case(1, static_cast<char>(entry[0] ^ ('a' ^ 'A')));
    classes.push_back(vocabulary.get<int>(entry == " " ? "|" : vocabulary.has(entry) ? entry : other_case));
  }
  classes.push_back(folder.config("config.json").get("pad_token_id", 0));
  return classes;
}

template <class E>
struct Pretrained : WithCtc<Pretrained<E>> {
  using Tokens = rt::models::Tokens;

  rt::models::wav2vec2::Model<E> model;
  std::vector<int> tokens;  // the model's for each of our labels, and then for the blank
  RAGTAG_MODULE_AS("", model, tokens);

  rt::Tensor<E, Batch, Time, Classes> operator()(const rt::Tensor<E, Batch, Time, Bands>& samples) const {
    const auto logits = model(rt::squeeze<Bands>(samples));
    const rt::Tensor<rt::Index<Tokens>, Classes> wanted{tokens, rt::Size<Vocab>{std::ssize(tokens) - 1},
                                                        rt::Size<Tokens>{rt::size<Tokens>(logits)}};
    return rt::dot<Tokens>(logits, rt::one_hot<E>(wanted));
  }

  void add_losses(const rt::Tensor<E, Batch, Time, Bands>& samples, const Transcripts& words,
                  rt::Losses<E>& losses) const {
    losses.add("loss", rt::ctc_loss((*this)(samples), words), words);
  }

  /// Only the top `settings.layers` layers and the output are trained.
  static Pretrained make(const Settings& settings, rt::Seed seed) {
    const Pretraining& source = settings.pretraining;
    const rt::ModelFolder folder(std::filesystem::path(source.weights).parent_path());
    const rt::models::ModelOptions options{.weights = rt::Weights::plain, .file = source.weights};
    Pretrained made{{}, rt::models::wav2vec2::load<E>(folder, options), settings.classes};
    if (!source.former_classes.empty()) made.replace_output(source.former_classes, folder.config("config.json"), seed);
    rt::set_trainable(made.model.body(), false);
    train_top(made.model.body().encoder.layers, settings.layers);
    if (made.tokens.empty()) made.tokens = classes_in_first_release(folder, settings.vocabulary);
    return made;
  }

 private:
  /// A class that the old output layer has too keeps its weights.
  void replace_output(const std::vector<int>& former_classes, const rt::ModelConfig& config, rt::Seed seed) {
    using rt::models::Width;
    const rt::Size<Width> width{config.size("hidden_size")};
    auto fresh = rt::make(rt::Linear<Width, Tokens, E>{}, seed, width, rt::Size<Tokens>{std::ssize(former_classes)});
    const auto keep_rows = [&](auto& to, const auto& from, std::int64_t length) {
      auto values = rt::to<float>(to);
      const auto former = rt::to<float>(from);
      for (auto row = values.edit().begin(); const int number : former_classes) {
        if (number >= 0) std::copy_n(former.values().begin() + number * length, length, row);
        row += length;
      }
      to = rt::to<E>(values);
    };
    if (model.lm_head) {
      keep_rows(fresh.weight, model.lm_head->weight, width.value);
      keep_rows(*fresh.bias, *model.lm_head->bias, 1);
    }
    model.lm_head = std::move(fresh);

    // The files of a model without an output layer have no name for its body, which those for CTC need.
    auto body = model.named_body.extract(model.named_body.begin());
    body.key() = config.get<std::string>("model_type");
    model.named_body.insert(std::move(body));
  }
};

}  // namespace speech
