// A tokenizer's tokens by their ids, and back.
#pragma once

#include <optional>
#include <unordered_map>

#include "ragtag/data/model_config.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

/// The texts of tokens by their ids, from an object that gives each text's id or a list that has them in order, and
/// from a list of added tokens. An id that neither names has none.
inline std::vector<std::optional<std::string>> token_texts(const ModelConfig& file, const nlohmann::json& vocabulary,
                                                           const std::vector<ModelConfig>& added = {}) {
  constexpr std::int64_t most = 1 << 22;
  if (!vocabulary.is_structured() || vocabulary.empty()) file.reject("holds no tokens");
  std::vector<std::optional<std::string>> texts;
  const auto set = [&](std::size_t id, const std::string& token) {
    if (token.size() > 4096) file.reject("has a token of more than 4096 bytes");
    texts.resize(std::max(texts.size(), id + 1));
    texts[id] = token;
  };
  for (auto entry = vocabulary.begin(); entry != vocabulary.end(); ++entry) {
    if (vocabulary.is_object()) {
      if (!entry->is_number_unsigned() || *entry > most) file.reject("gives no number for '" + entry.key() + "'");
      set(entry->get<std::size_t>(), entry.key());
    } else {
      if (!entry->is_array() || entry->size() != 2 || !entry->front().is_string() || !entry->back().is_number())
        file.reject("has the entry " + entry->dump() + " in its vocabulary, which is no token with a score");
      set(texts.size(), entry->front().get<std::string>());
    }
  }
  for (const ModelConfig& token : added)
    set(static_cast<std::size_t>(token.count("id", 0, most)), token.get<std::string>("content"));
  return texts;
}

/// Those of a whole tokenizer.json.
inline std::vector<std::optional<std::string>> token_texts(const ModelConfig& file) {
  const ModelConfig model = file.section("model");
  if (!model.has("vocab")) file.reject("lacks a usable 'vocab'");
  return token_texts(file, model.json()["vocab"], file.sections("added_tokens"));
}

class TokenTable {
 public:
  explicit TokenTable(const ModelConfig& file) : texts_(token_texts(file)), is_special_(texts_.size()) {
    for (const ModelConfig& token : file.sections("added_tokens"))
      is_special_[token.get<std::size_t>("id")] = token.get("special", false);
    const ModelConfig model = file.section("model");
    const nlohmann::json& vocabulary = model.json()["vocab"];
    ids_.reserve(texts_.size());
    for (std::size_t id = 0; id < texts_.size(); ++id) {
      if (!texts_[id]) continue;
      ids_[*texts_[id]] = static_cast<int>(id);
      longest_ = std::max(longest_, texts_[id]->size());
      const bool is_learned = vocabulary.is_array() ? id < vocabulary.size() : vocabulary.contains(*texts_[id]);
      is_piece_.resize(id + 1);
      is_piece_[id] = is_learned && !is_special_[id];
    }
    for (std::size_t byte = 0; byte < byte_ids_.size(); ++byte) {
      constexpr std::string_view digits = "0123456789ABCDEF";
      byte_ids_[byte] = find(std::string("<0x") + digits[byte / 16] + digits[byte % 16] + ">");
    }
  }
  TokenTable(const TokenTable&) = delete;  // the map refers to the texts
  TokenTable& operator=(const TokenTable&) = delete;

  std::int64_t size() const { return std::ssize(texts_); }
  std::size_t longest() const { return longest_; }
  bool has(int id) const { return id >= 0 && id < size() && texts_.data()[id]; }
  const std::string& text(int id) const { return *texts_.data()[id]; }
  bool is_special(int id) const { return is_special_[static_cast<std::size_t>(id)]; }

  std::optional<int> find(std::string_view token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  /// As `find`, among the tokens that words are made of. Special ones never are, even if the vocabulary lists them.
  std::optional<int> find_piece(std::string_view token) const {
    const std::optional<int> id = find(token);
    return id && is_piece_[static_cast<std::size_t>(*id)] ? id : std::nullopt;
  }

  /// The one that an entry of the file names.
  int named_by(const ModelConfig& config, const std::string& key) const {
    const auto token = config.get<std::string>(key);
    if (!find(token)) config.reject("has the " + key + " '" + token + "', which its vocabulary lacks");
    return *find(token);
  }

  /// Byte fallback: a token such as <0x0A> for each byte. Nothing, unless there is one for all.
  std::vector<int> bytes_of(std::string_view unknown) const {
    std::vector<int> ids;
    for (const char byte : unknown) {
      const std::optional<int> id = byte_ids_[static_cast<unsigned char>(byte)];
      if (!id) return {};
      ids.push_back(*id);
    }
    return ids;
  }

 private:
  std::vector<std::optional<std::string>> texts_;
  std::vector<bool> is_special_, is_piece_;
  std::unordered_map<std::string_view, int> ids_;
  std::array<std::optional<int>, 256> byte_ids_;
  std::size_t longest_ = 0;
};

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
