// The unigram model (Kudo, 2018): of all ways to cut a word into tokens, the one whose log probabilities have the
// greatest sum, by Viterbi's algorithm.
#pragma once

#include "ragtag/text/tokenizer/token_table.hpp"
#include "ragtag/text/tokenizer/utf8.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

class Unigram {
 public:
  Unigram(const ModelConfig& model, const TokenTable& table)
      : table_(&table), falls_back_(model.get("byte_fallback", false)) {
    if (!model.json()["vocab"].is_array()) model.reject("lacks a usable 'vocab'");
    for (const nlohmann::json& entry : model.json()["vocab"]) scores_.push_back(entry.back().get<double>());
    unknown_score_ = *std::min_element(scores_.begin(), scores_.end()) - 10;  // SentencePiece's penalty
    if (model.has("unk_id")) unknown_ = static_cast<int>(model.count("unk_id", 0, std::ssize(scores_) - 1));
  }

  void operator()(std::string_view word, std::vector<int>& ids) const {
    const std::vector<Path> best = best_paths(word);
    const auto first = static_cast<std::ptrdiff_t>(ids.size());
    for (std::size_t end = word.size(), start = 0; end > 0; end = start) {
      start = best[end].start;
      if (best[end].id) {
        ids.push_back(*best[end].id);
        continue;
      }
      while (start > 0 && !best[start].id) start = best[start].start;  // unknown neighbours count as one
      const std::vector<int> stand_ins = for_unknown(word.substr(start, end - start));
      ids.insert(ids.end(), stand_ins.rbegin(), stand_ins.rend());
    }
    std::reverse(ids.begin() + first, ids.end());
  }

 private:
  /// The best way to some byte of a word, by its last token.
  struct Path {
    double score = -HUGE_VAL;
    std::size_t start = 0;
    std::optional<int> id{};  // none for an unknown character
  };

  std::vector<Path> best_paths(std::string_view word) const {
    std::vector<Path> best(word.size() + 1);
    best[0].score = 0;
    for (std::string_view rest = word; !rest.empty(); take_code_point(rest)) {
      const std::size_t start = word.size() - rest.size();
      std::string_view beyond = rest;
      for (bool is_one_character = true; !beyond.empty(); is_one_character = false) {
        take_code_point(beyond);
        const std::size_t length = rest.size() - beyond.size();
        if (!is_one_character && length > table_->longest()) break;
        const std::optional<int> id = table_->find_piece(rest.substr(0, length));
        if (!id && !is_one_character) continue;
        const double score = best[start].score + (id ? scores_.data()[*id] : unknown_score_);
        if (score > best[start + length].score) best[start + length] = {.score = score, .start = start, .id = id};
      }
    }
    return best;
  }

  std::vector<int> for_unknown(std::string_view characters) const {
    if (auto bytes = falls_back_ ? table_->bytes_of(characters) : std::vector<int>(); !bytes.empty()) return bytes;
    if (!unknown_) fail("encode: the tokenizer has no token for '", characters, "', and no unknown token");
    return {*unknown_};
  }

  const TokenTable* table_;
  bool falls_back_;
  std::vector<double> scores_;
  double unknown_score_ = 0;
  std::optional<int> unknown_;
};

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
