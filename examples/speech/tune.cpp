// speech tune: the search's weights that make the fewest errors on a validation set.
#include "corpus.hpp"
#include "decoding.hpp"

namespace speech {
namespace {

/// Word errors decide, and character errors break ties.
struct Errors {
  double words = 0;
  double characters = 0;

  auto operator<=>(const Errors&) const = default;
};

/// One of the weights, which is tried at whole numbers of steps from where it starts.
struct Knob {
  double* value;
  double step;
  double lowest;
};

class Tuner {
 public:
  /// The model runs once, and its output for the whole set stays in memory.
  Tuner(const Trained& trained, Decoding& decoding, const std::string& corpus, const std::string& normalize)
      : decoding_(decoding),
        utterances_(read_held_out(corpus, normalize)),
        normalization_(normalization_named(normalize)) {
    if (std::ranges::all_of(utterances_, &std::string::empty, &rt::Utterance::transcript))
      throw std::runtime_error(corpus + " has no words to compare with");
    trained.listen(utterances_, /*skip_unreadable=*/false, [&](Heard heard) { batches_.push_back(std::move(heard)); });
  }

  /// Prints each setting the first time that it is tried.
  Errors errors_with(const SearchWeights& weights) {
    decoding_.set_weights(weights);
    const auto [entry, is_new] = tried_.try_emplace(decoding_.flags());
    if (!is_new) return entry->second;
    rt::ErrorRate words;
    rt::ErrorRate characters;
    for (auto utterance = utterances_.begin(); const Heard& heard : batches_) {
      for (const std::vector<ScoredText>& texts : decoding_.texts(heard)) {
        const std::string hypothesis = rt::normalize_text(texts[0].text, normalization_);
        words.add(rt::align_units(rt::split_words(utterance->transcript), rt::split_words(hypothesis)));
        characters.add(rt::align_units(rt::split_characters(utterance->transcript), rt::split_characters(hypothesis)));
        ++utterance;
      }
    }
    entry->second = {.words = 100 * words.total().rate(), .characters = 100 * characters.total().rate()};
    std::fprintf(stderr, "WER %.2f%% CER %.2f%% with%s\n", entry->second.words, entry->second.characters,
                 entry->first.c_str());
    return entry->second;
  }

  /// Coordinate descent, on `weights`, to which the knobs point. Each knob is tried up to four steps either way, since
  /// counts of errors have many small dips. When none gains, the steps are halved, twice.
  Errors descend(SearchWeights& weights, const std::vector<Knob>& knobs) {
    Errors best = errors_with(weights);
    for (double scale = 1; scale >= 0.25;) {
      const Errors before = best;
      for (const Knob& knob : knobs) {
        const double start = *knob.value;
        double chosen = start;
        for (const int steps : {-1, 1, -2, 2, -4, 4}) {
          *knob.value = std::max(knob.lowest, std::round(1000 * (start + steps * scale * knob.step)) / 1000);
          if (const Errors errors = errors_with(weights); errors < best)
            std::tie(best, chosen) = std::tuple(errors, *knob.value);
        }
        *knob.value = chosen;
      }
      if (best == before) scale /= 2;
    }
    decoding_.set_weights(weights);
    return best;
  }

 private:
  Decoding& decoding_;
  std::vector<rt::Utterance> utterances_;
  rt::TextNormalization normalization_;
  std::vector<Heard> batches_;
  std::map<std::string, Errors> tried_;  // by their flags
};

}  // namespace

void tune_command(const RunArguments& a, const Machine& machine) {
  const Trained trained(a.folder, machine);
  Decoding decoding(trained, a.search);

  // A weight that is given stays. The others start from their defaults, so that an earlier tuning plays no part.
  SearchWeights weights;
  std::vector<Knob> knobs;
  const auto offer = [&](const std::optional<double>& given, const Knob& knob) {
    if (given) *knob.value = *given;
    else knobs.push_back(knob);
  };
  constexpr double any = -std::numeric_limits<double>::infinity();
  if (decoding.lm()) {
    offer(a.search.lm_weight, {.value = &weights.lm.weight, .step = 0.2, .lowest = 0});
    offer(a.search.word_bonus, {.value = &weights.lm.word_bonus, .step = 1, .lowest = any});
    if (!decoding.lm()->reads_characters())
      offer(a.search.unknown_penalty, {.value = &weights.lm.unknown_penalty, .step = 0.4, .lowest = 0});
  }
  if (trained.settings().decoder_layers > 0)
    offer(a.search.decoder_weight, {.value = &weights.decoder, .step = 0.4, .lowest = 0});
  if (knobs.empty())
    throw std::runtime_error("there is no weight to tune; give --lm, and leave out the weights that are to be found");

  Tuner tuner(trained, decoding, a.corpus, a.normalize.empty() ? trained.settings().normalize : a.normalize);
  const Errors best = tuner.descend(weights, knobs);
  std::printf("best:%s\nCER %.2f%%\nWER %.2f%%\n", decoding.flags().c_str(), best.characters, best.words);
  std::fprintf(stderr, "saved %s\n", decoding.save_weights().c_str());
}

}  // namespace speech
