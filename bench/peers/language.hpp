// The workload "language", for any contestant: a model reads the first `length` of a text's tokens, `chunk` at a time.
#pragma once

#include <cmath>

#include "worker.hpp"

/// `reset()` forgets all tokens. `read(tokens, all)` gives the logits after each of the next ones, or only the last.
/// The contestant's perplexity is that of `scored` tokens, in texts of `length`.
void compete_in_language(const Job& job, std::span<const int> tokens, const auto& reset, const auto& read) {
  const auto length = static_cast<std::size_t>(job.number("length"));
  const auto chunk = static_cast<std::size_t>(job.number("chunk"));
  const auto scored = static_cast<std::size_t>(job.number("scored"));
  if (tokens.size() <= scored) throw std::runtime_error("the text is too short");
  double surprise = 0;
  for (std::size_t first = 0; first < scored; first += chunk) {
    if (first % length == 0) reset();
    const std::span<const float> logits = read(tokens.subspan(first, chunk), true);
    const std::size_t classes = logits.size() / chunk;
    for (std::size_t i = 0; i < chunk; ++i) {
      const std::span<const float> row = logits.subspan(i * classes, classes);
      double total = 0;
      for (const double logit : row) total += std::exp(logit);
      surprise += std::log(total) - row.data()[tokens[first + i + 1]];
    }
  }
  std::ofstream(job.folder / (job.contestant + ".perplexity")) << std::exp(surprise / static_cast<double>(scored));
  take_turns(job, [&] {
    reset();
    for (std::size_t first = 0; first < length; first += chunk) read(tokens.subspan(first, chunk), false);
  });
}
