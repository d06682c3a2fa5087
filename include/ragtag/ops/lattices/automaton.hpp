// Weighted automata that say which sequences of classes a sequence of frames may be. Each arc takes one frame.
#pragma once

#include <limits>
#include <vector>

#include "ragtag/core/error.hpp"

namespace RAGTAG_NAMESPACE {

/// A weighted automaton whose paths are the allowed sequences of classes, for `rt::forward_backward` and `rt::viterbi`.
/// Costs are minus log probabilities, as in OpenFst. States are any numbers.
struct Automaton {
  /// A move between two states, which takes one frame and emits a class.
  struct Arc {
    std::int64_t from, to, emission;
    double cost = 0;
  };
  /// A state in which a path may end.
  struct Final {
    std::int64_t state;
    double cost = 0;
  };

  std::int64_t start = 0;       ///< the state in which every path starts
  std::vector<Arc> arcs{};      ///< in any order
  std::vector<Final> finals{};  ///< in any order
};

/// The automaton of all alignments that CTC collapses to `labels`, a container of integers.
template <class Labels>
Automaton ctc_automaton(const Labels& labels, std::int64_t blank) {
  // State 2 i is before label i, with a blank or nothing last; 2 i + 1 is within it.
  Automaton automaton{.start = 0, .arcs = {{.from = 0, .to = 0, .emission = blank}}};
  std::int64_t state = 0;
  std::int64_t previous = blank;
  for (const auto each : labels) {
    const auto label = static_cast<std::int64_t>(each);
    if (label == blank) detail::fail("ctc_automaton: the labels contain the blank, ", blank);
    if (state > 0 && label != previous)
      automaton.arcs.push_back({.from = state - 1, .to = state + 1, .emission = label});
    automaton.arcs.push_back({.from = state, .to = state + 1, .emission = label});
    automaton.arcs.push_back({.from = state + 1, .to = state + 1, .emission = label});
    automaton.arcs.push_back({.from = state + 1, .to = state + 2, .emission = blank});
    automaton.arcs.push_back({.from = state + 2, .to = state + 2, .emission = blank});
    previous = label;
    state += 2;
  }
  automaton.finals.push_back({state});
  if (state > 0) automaton.finals.push_back({state - 1});
  return automaton;
}

/// The transition costs of `rt::hmm_automaton`, as minus log probabilities.
struct HmmOptions {
  double loop = 0;                                        ///< of staying at a label
  double forward = 0;                                     ///< of moving to the next
  double skip = std::numeric_limits<double>::infinity();  ///< of leaving one out between two others
};

/// A left-to-right hidden Markov model: the labels in order, each for one frame or more.
template <class Labels>
Automaton hmm_automaton(const Labels& labels, const HmmOptions& costs = {}) {
  Automaton automaton;
  std::int64_t state = 0;
  for (const auto each : labels) {
    const auto label = static_cast<std::int64_t>(each);
    automaton.arcs.push_back(
        {.from = state, .to = state + 1, .emission = label, .cost = state == 0 ? 0 : costs.forward});
    automaton.arcs.push_back({.from = state + 1, .to = state + 1, .emission = label, .cost = costs.loop});
    if (state > 1 && costs.skip != HmmOptions{}.skip)
      automaton.arcs.push_back({.from = state - 1, .to = state + 1, .emission = label, .cost = costs.skip});
    ++state;
  }
  automaton.finals.push_back({state});
  return automaton;
}

/// The options of `rt::staircase_automaton`.
struct StaircaseOptions {
  std::int64_t max_skip = std::numeric_limits<std::int64_t>::max();  ///< in a row; at either end too
  bool loop = false;                                                 ///< a position may be emitted again
};

/// The positions 0 to `count` - 1 in order, of which some may be skipped.
inline Automaton staircase_automaton(std::int64_t count, const StaircaseOptions& options = {}) {
  check_not_negative("staircase_automaton", "the count", count);
  check_not_negative("staircase_automaton", "max_skip", options.max_skip);
  Automaton automaton;
  for (std::int64_t next = 0; next <= count; ++next) {
    if (options.loop && next > 0) automaton.arcs.push_back({.from = next, .to = next, .emission = next - 1});
    for (std::int64_t position = next; position < count && position - next <= options.max_skip; ++position)
      automaton.arcs.push_back({.from = next, .to = position + 1, .emission = position});
    if (count - next <= options.max_skip) automaton.finals.push_back({next});
  }
  return automaton;
}

}  // namespace RAGTAG_NAMESPACE
