// The hypotheses of a loop, as RETURNN's search keeps them. One that has ended keeps its place in the beam for as long
// as its score is among the best, but it is no row of the loop any more. A loop that does not search has one hypothesis
// for each sequence.
//
// With length normalisation, an ended hypothesis's score is multiplied by ((t + 1) / t)^e in step t. That compares it
// with the open ones as if all were divided by their lengths to the power of e.
#pragma once

#include "ragtag/netdict/graph/ops.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

struct Hypothesis {
  Int source = 0;
  double score = 0;
  bool is_gold = true;  // it has followed the target so far
  // Once it has ended:
  Int steps = 0;
  Int last_row = 0;
  bool has_end = false;  // its last step is the one that ended it
};

class LoopBeam {
 public:
  /// For each row after a choice, the row that it comes from and its label.
  struct Choices {
    List<Int> parents;
    List<Int> labels;
  };

  explicit LoopBeam(Int sources) : ended_(sources), divisors_(sources, 1) {
    for (Int source = 0; source < sources; ++source) open_.push_back({.source = source});
  }

  /// `scores` are each row's log probabilities. `gold` is empty, or has each row's target.
  template <class T>
  Choices choose(const op::Choose& how, const T* scores, Int classes, const List<Int>& gold, Int step) {
    Choices choices;
    List<Hypothesis> next;
    for (Int first = 0, last = 0; first < open_.size(); first = last) {
      const Int source = open_[first].source;
      while (last < open_.size() && open_[last].source == source) ++last;
      const Int share = how.keeps_beams ? larger(how.beam / (last - first + ended_[source].size()), 1) : how.beam;
      List<Candidate> candidates = ended_candidates(source, step, how.length_exponent);
      for (Int row = first; row < last; ++row) {
        for (const Label label :
             best_classes("choice", scores + row * classes, classes, share + (gold.empty() ? 0 : 1)))
          candidates.push_back({open_[row].score + scores[row * classes + label], row, label});
      }
      std::optional<Candidate> forced;
      if (!gold.empty()) forced = gold_candidate(source, last - 1, scores, classes, gold, candidates);
      if (candidates.empty() && !forced) candidates.push_back({-math::infinity, first, 0});
      prune(candidates, forced, how);
      keep(source, candidates, forced.has_value(), choices, next);
    }
    open_ = std::move(next);
    return choices;
  }

  /// Ends the rows that are not in `staying`, after so many steps.
  void end_others(const List<Int>& staying, const List<bool>& has_end, Int steps) {
    List<Hypothesis> next;
    for (Int row = 0; row < open_.size(); ++row) {
      Hypothesis own = open_[row];
      own.steps = steps;
      own.last_row = row;
      own.has_end = has_end[row];
      if (next.size() < staying.size() && staying[next.size()] == row) next.push_back(own);
      else ended_[own.source].push_back(own);
    }
    open_ = std::move(next);
  }

  /// Source after source, the best first. The gold one of a search that cheats comes last.
  List<Hypothesis> results() const {
    List<Hypothesis> all;
    for (List<Hypothesis> own : ended_) {
      const auto rank = [&](const Hypothesis& each) { return std::pair(cheats_ && each.is_gold, -each.score); };
      sort_stably(own.data(), own.size(), [&](const Hypothesis& a, const Hypothesis& b) { return rank(a) < rank(b); });
      for (Hypothesis& each : own) each.score /= divisors_[each.source];
      all.append(own.begin(), own.end());
    }
    return all;
  }

 private:
  /// With a label of -1, `row` counts its source's ended hypotheses.
  struct Candidate {
    double score;
    Int row;
    Int label;
  };

  List<Candidate> ended_candidates(Int source, Int step, double exponent) {
    const double divisor = std::pow(static_cast<double>(step + 1), exponent);
    List<Candidate> candidates;
    for (Hypothesis& own : ended_[source]) {
      own.score *= divisor / std::pow(static_cast<double>(step), exponent);
      candidates.push_back({own.score, candidates.size(), -1});
    }
    if (exponent != 0) divisors_[source] = divisor;
    return candidates;
  }

  /// The gold hypothesis is its source's last row, unless it has ended.
  template <class T>
  Candidate gold_candidate(Int source, Int row, const T* scores, Int classes, const List<Int>& gold,
                           const List<Candidate>& all) {
    cheats_ = true;
    const auto* const ended = std::ranges::find_if(ended_[source], &Hypothesis::is_gold);
    if (ended != ended_[source].end() && !open_[row].is_gold) return all[ended - ended_[source].begin()];
    const Int label = std::clamp(gold[row], Int{0}, classes - 1);
    return {open_[row].score + scores[row * classes + label], row, label};
  }

  static void prune(List<Candidate>& candidates, const std::optional<Candidate>& forced, const op::Choose& how) {
    if (forced && how.excludes_gold)
      candidates.erase_if(
          [&](const Candidate& each) { return each.row == forced->row && each.label == forced->label; });
    sort_stably(candidates.data(), candidates.size(),
                [](const Candidate& a, const Candidate& b) { return a.score > b.score; });
    const Int room = how.beam - (forced ? 1 : 0);
    if (candidates.size() > room) candidates.erase(candidates.begin() + room, candidates.end());
    if (forced) candidates.push_back(*forced);
  }

  void keep(Int source, const List<Candidate>& kept, bool ends_with_gold, Choices& choices, List<Hypothesis>& next) {
    List<Hypothesis> still_ended;
    for (const Candidate& each : kept) {
      Hypothesis own = each.label < 0 ? ended_[source][each.row] : Hypothesis{.source = source, .score = each.score};
      own.is_gold = ends_with_gold && &each == &kept.back();
      (each.label < 0 ? still_ended : next).push_back(own);
      if (each.label < 0) continue;
      choices.parents.push_back(each.row);
      choices.labels.push_back(each.label);
    }
    ended_[source] = std::move(still_ended);
  }

  List<Hypothesis> open_;  // the loop's rows
  List<List<Hypothesis>> ended_;
  List<double> divisors_;
  bool cheats_ = false;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
