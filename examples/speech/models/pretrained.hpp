// A pretrained wav2vec2 as a recogniser. Its files keep Hugging Face's names, so that PyTorch can load the result.
#pragma once

#include <ragtag/models/wav2vec2.hpp>

#include "ctc.hpp"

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
    const auto logits = model(rt::rename<Time, rt::models::Time>(rt::squeeze<Bands>(samples)));
    const rt::Tensor<rt::Index<Tokens>, Classes> wanted{tokens, rt::Size<Vocab>{std::ssize(tokens) - 1},
                                                        rt::Size<Tokens>{rt::size<Tokens>(logits)}};
    return rt::dot<Tokens>(rt::rename<rt::models::Time, Time>(logits), rt::one_hot<E>(wanted));
  }

  void add_losses(const rt::Tensor<E, Batch, Time, Bands>& samples, const Transcripts& words,
                  rt::Losses<E>& losses) const {
    losses.add("loss", rt::ctc_loss((*this)(samples), words), words);
  }

  /// Only the top `settings.layers` layers and the output are trained.
  static Pretrained make(const Settings& settings, rt::Seed) {
    const rt::ModelFolder folder(std::filesystem::path(settings.weights).parent_path());
    const rt::models::ModelOptions options{.weights = rt::models::Weights::plain, .file = settings.weights};
    Pretrained made{{}, rt::models::wav2vec2::load<E>(folder, options), settings.classes};
    rt::set_trainable(made.model.body(), false);
    auto& layers = made.model.body().encoder.layers;
    for (auto layer = layers.rbegin(); layer != layers.rend() && layer - layers.rbegin() < settings.layers; ++layer)
      rt::set_trainable(*layer, true);
    if (made.tokens.empty()) made.tokens = classes_in_first_release(folder, settings.vocabulary);
    return made;
  }
};

}  // namespace speech
