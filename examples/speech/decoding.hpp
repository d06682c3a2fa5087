// From what a model heard to text: the search that the flags ask for, and the weights that `speech tune` chose.
#pragma once

#include <ragtag/ngram.hpp>

#include "trained.hpp"

namespace speech {

struct SearchWeights {
  rt::NgramScorerWeights lm{};
  double decoder = 1;
};

struct ScoredText {
  std::string text;
  double score = 0;
};

class Decoding {
 public:
  /// Reads the files that the arguments name. `trained` must outlive it.
  Decoding(const Trained& trained, const SearchArguments& arguments);

  /// For each recording, different texts with the best first. There is at least one.
  std::vector<std::vector<ScoredText>> texts(const Heard& heard) const;

  const std::optional<rt::NgramScorer>& lm() const { return lm_; }
  const SearchWeights& weights() const { return weights_; }
  void set_weights(const SearchWeights& weights);

  /// The weights that act, as flags with a space before each.
  std::string flags() const;
  /// Keeps the weights in the model's folder, for this model and this language model.
  std::filesystem::path save_weights() const;

 private:
  void read_knowledge(const SearchArguments& arguments);
  /// Those that were saved, or else the defaults.
  SearchWeights saved_weights() const;

  const Trained& trained_;
  Search search_;
  SearchWeights weights_;
  std::optional<rt::NgramScorer> lm_;
  std::string lm_key_ = "none";  // tells language models apart, gzipped or not
  std::optional<rt::LexiconScorer> lexicon_;
  std::optional<rt::HotwordScorer> hotwords_;
};

}  // namespace speech
