// Byte pair encoding (Sennrich, Haddow and Birch, 2016). A word starts as its characters, and the neighbours whose
// merge was learned first are merged, again and again. A heap of the pairs makes that n log n in the word's length.
#pragma once

#include <queue>

#include "ragtag/text/tokenizer/token_table.hpp"
#include "ragtag/text/tokenizer/utf8.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

class Bpe {
 public:
  Bpe(const ModelConfig& model, const TokenTable& table)
      : table_(&table),
        prefix_(model.get<std::string>("continuing_subword_prefix", "")),
        suffix_(model.get<std::string>("end_of_word_suffix", "")),
        fuses_unknown_(model.get("fuse_unk", false)),
        falls_back_(model.get("byte_fallback", false)),
        takes_whole_words_(model.get("ignore_merges", false)) {
    model.expect("dropout", 0);
    if (model.has("unk_token")) unknown_ = table.named_by(model, "unk_token");
    if (!model.has("merges") || !model.json()["merges"].is_array()) model.reject("lacks a usable 'merges'");
    merges_.reserve(model.json()["merges"].size());
    int rank = 0;
    for (const nlohmann::json& entry : model.json()["merges"]) {
      if (!add_merge(entry, rank++)) model.reject("has the merge " + entry.dump() + ", whose tokens it lacks");
    }
  }

  void operator()(std::string_view word, std::vector<int>& ids) const {
    if (const auto whole = takes_whole_words_ ? table_->find_piece(word) : std::nullopt) return ids.push_back(*whole);
    std::vector<Symbol> symbols = characters_of(word);
    merge_all(symbols);
    for (const Symbol& symbol : symbols) {
      if (symbol.id != gone) ids.push_back(symbol.id);
    }
  }

 private:
  static constexpr int gone = -1;

  struct Merge {
    int rank, id;
  };
  /// A node of a list. Its neighbours' positions may lie outside the word.
  struct Symbol {
    int id, previous, next;
  };

  static std::uint64_t key_of(int left, int right) {
    return static_cast<std::uint64_t>(left) << 32U | static_cast<std::uint32_t>(right);
  }

  /// An entry is a list of two tokens, or in older files one string with a space between them.
  bool add_merge(const nlohmann::json& entry, int rank) {
    std::string_view left;
    std::string_view right;
    if (entry.is_string()) {
      const std::string_view both = entry.get_ref<const std::string&>();
      left = both.substr(0, both.find(' '));
      right = both.substr(std::min(left.size() + 1, both.size()));
    } else if (entry.is_array() && entry.size() == 2 && entry.front().is_string() && entry.back().is_string()) {
      left = entry.front().get_ref<const std::string&>();
      right = entry.back().get_ref<const std::string&>();
    }
    if (right.size() <= prefix_.size()) return false;
    const auto left_id = table_->find(left);
    const auto right_id = table_->find(right);
    const auto merged = table_->find(std::string(left).append(right.substr(prefix_.size())));
    if (!left_id || !right_id || !merged) return false;
    if (!table_->is_special(*merged)) merges_[key_of(*left_id, *right_id)] = {.rank = rank, .id = *merged};
    return true;
  }

  /// A character that has no token, no bytes and no unknown token to stand for it is left out.
  std::vector<Symbol> characters_of(std::string_view word) const {
    std::vector<Symbol> symbols;
    const auto add = [&](int id) {
      const auto position = static_cast<int>(symbols.size());
      symbols.push_back({.id = id, .previous = position - 1, .next = position + 1});
    };
    for (std::string_view rest = word; !rest.empty();) {
      std::string piece = rest.size() < word.size() ? prefix_ : "";
      piece += take_code_point(rest).bytes;
      if (rest.empty()) piece += suffix_;
      if (const auto id = table_->find_piece(piece)) {
        add(*id);
      } else if (const auto bytes = falls_back_ ? table_->bytes_of(piece) : std::vector<int>(); !bytes.empty()) {
        for (const int byte : bytes) add(byte);
      } else if (unknown_ && !(fuses_unknown_ && !symbols.empty() && symbols.back().id == *unknown_)) {
        add(*unknown_);
      }
    }
    return symbols;
  }

  void merge_all(std::vector<Symbol>& word) const {
    Symbol* const symbols = word.data();
    const auto count = static_cast<int>(word.size());
    const auto merge_at = [&](int left) -> const Merge* {
      if (left < 0 || symbols[left].id == gone || symbols[left].next == count) return nullptr;
      const auto found = merges_.find(key_of(symbols[left].id, symbols[symbols[left].next].id));
      return found == merges_.end() ? nullptr : &found->second;
    };
    using Pair = std::pair<int, int>;  // its rank, and the position of its left symbol
    std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
    const auto propose = [&](int left) {
      if (const Merge* merge = merge_at(left)) pairs.emplace(merge->rank, left);
    };
    for (int left = 0; left < count; ++left) propose(left);
    while (!pairs.empty()) {
      const auto [rank, left] = pairs.top();
      pairs.pop();
      const Merge* const merge = merge_at(left);
      if (merge == nullptr || merge->rank != rank) continue;  // one of the two has been merged since
      Symbol& right = symbols[symbols[left].next];
      symbols[left].id = merge->id;
      symbols[left].next = right.next;
      right.id = gone;
      if (right.next < count) symbols[right.next].previous = left;
      propose(symbols[left].previous);
      propose(left);
    }
  }

  const TokenTable* table_;
  std::string prefix_, suffix_;
  bool fuses_unknown_, falls_back_, takes_whole_words_;
  std::optional<int> unknown_;
  std::unordered_map<std::uint64_t, Merge> merges_;
};

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
