// The distribution from which a token is drawn: the model's, at a temperature, and cut down to its likely tokens.
#pragma once

#include <span>

#include "ragtag/search/generation/options.hpp"
#include "ragtag/search/hypotheses.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Each cut works on what the one before it left, normalised again, and leaves at least one token.
class TokenDistribution {
 public:
  struct Choice {
    Label token;
    double probability;
  };

  /// It is empty if all tokens are impossible.
  List<Choice> choices;

  TokenDistribution(std::span<const float> scores, const GenerateOptions& options) {
    const Int classes = std::ssize(scores);
    const List<Label> best = best_classes("generate", scores.data(), classes, larger(options.top_k, 1));
    if (best.empty()) return;
    const double top = scores.data()[best[0]];
    const float lowest = options.top_k > 0 ? scores.data()[best.back()] : -HUGE_VALF;
    for (Label token = 0; token < classes; ++token) {
      const float score = scores.data()[token];
      if (score >= lowest) choices.push_back({token, std::exp((score - top) / options.temperature)});
    }
    keep_from(std::numeric_limits<double>::min());
    if (options.top_p < 1) keep_mass(options.top_p, [](double probability) { return -probability; });
    if (options.min_p > 0) keep_from(options.min_p * greatest());
    if (options.typical_p < 1) {
      const double typical = entropy();
      keep_mass(options.typical_p,
                [typical](double probability) { return std::abs(-std::log(probability) - typical); });
    }
    if (options.epsilon_cutoff > 0) keep_from(options.epsilon_cutoff);
    if (const double eta = options.eta_cutoff; eta > 0) keep_from(std::min(eta, std::sqrt(eta) * std::exp(-entropy())));
  }

  Label draw(Rng& rng) const {
    double left = rng.uniform();
    for (const Choice& choice : choices) {
      left -= choice.probability;
      if (left < 0) return choice.token;
    }
    return choices.back().token;
  }

 private:
  double greatest() const {
    double most = 0;
    for (const Choice& choice : choices) most = std::max(most, choice.probability);
    return most;
  }

  double entropy() const {
    double sum = 0;
    for (const Choice& choice : choices) sum -= choice.probability * std::log(choice.probability);
    return sum;
  }

  void normalize() {
    double total = 0;
    for (const Choice& choice : choices) total += choice.probability;
    for (Choice& choice : choices) choice.probability /= total;
  }

  void keep_from(double least) {
    least = std::min(least, greatest());
    const auto is_below = [&](const Choice& choice) { return choice.probability < least; };
    choices.erase(std::remove_if(choices.begin(), choices.end(), is_below), choices.end());
    normalize();
  }

  /// Keeps the fewest that reach the mass, in the order of `rank(probability)`.
  void keep_mass(double mass, const std::function<double(double)>& rank) {
    sort_stably(choices.data(), choices.size(),
                [&](const Choice& a, const Choice& b) { return rank(a.probability) < rank(b.probability); });
    Int count = 1;
    for (double reached = choices[0].probability; count < choices.size() && reached < mass; ++count)
      reached += choices[count].probability;
    choices.erase(choices.begin() + count, choices.end());
    normalize();
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
