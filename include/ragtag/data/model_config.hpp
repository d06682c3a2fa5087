// An object in one of a model's JSON files, with reads whose errors name the file and the key.
#pragma once

#include <cmath>
#include <memory>

#include "ragtag/data/parse_json.hpp"

namespace RAGTAG_NAMESPACE {

/// A JSON object that configures a model. An entry that is null counts as absent. What is wrong with it is thrown as a
/// `FileError` that names its source.
class ModelConfig {
 public:
  /// `source` names it in messages.
  ModelConfig(std::string source, nlohmann::json json)
      : ModelConfig(std::move(source), std::make_shared<const nlohmann::json>(std::move(json))) {}

  /// All of it.
  const nlohmann::json& json() const { return *json_; }

  /// Whether it has this entry.
  bool has(const std::string& key) const { return json().contains(key) && !json()[key].is_null(); }

  /// An entry that must be there, and be a `T`.
  template <class T>
  T get(const std::string& key) const {
    try {
      return json().at(key).get<T>();
    } catch (const nlohmann::json::exception&) {
      reject_entry(key);
    }
  }

  /// An entry, or `otherwise` if it is absent.
  template <class T>
  T get(const std::string& key, const T& otherwise) const {
    return has(key) ? get<T>(key) : otherwise;
  }

  /// An entry that is one `T` or a list of them. If it is absent, there are none.
  template <class T>
  std::vector<T> one_or_more(const std::string& key) const {
    if (!has(key)) return {};
    return json()[key].is_array() ? get<std::vector<T>>(key) : std::vector<T>{get<T>(key)};
  }

  /// A whole number from `least` to `most`.
  std::int64_t count(const std::string& key, std::int64_t least, std::int64_t most) const {
    const auto value = get<double>(key);
    if (value < static_cast<double>(least) || value > static_cast<double>(most) || value != std::floor(value))
      reject("has an impossible '" + key + "'");
    return static_cast<std::int64_t>(value);
  }

  /// A whole number from 1 to `most`.
  std::int64_t size(const std::string& key, std::int64_t most = 1 << 20) const { return count(key, 1, most); }

  /// An entry that is an object itself. If it is absent, that is empty.
  ModelConfig section(const std::string& key) const {
    if (has(key) && !json()[key].is_object()) reject_entry(key);
    return has(key) ? part(json()[key]) : ModelConfig(source_, nlohmann::json::object());
  }

  /// An entry that is a list of objects. If it is absent, there are none.
  std::vector<ModelConfig> sections(const std::string& key) const {
    std::vector<ModelConfig> all;
    if (!has(key)) return all;
    if (!json()[key].is_array()) reject_entry(key);
    for (const nlohmann::json& item : json()[key]) {
      if (!item.is_object()) reject_entry(key);
      all.push_back(part(item));
    }
    return all;
  }

  /// Refuses the entry unless it is absent or has this value.
  void expect(const std::string& key, const nlohmann::json& value) const {
    if (has(key) && json()[key] != value)
      reject("describes an unsupported architecture: '" + key + "' is " + json()[key].dump() + ", and only " +
             value.dump() + " works");
  }

  /// An entry that must be one of these words. If it is absent, it is the first.
  std::string choice(const std::string& key, std::initializer_list<std::string_view> words) const {
    auto word = get(key, std::string(*words.begin()));
    if (std::find(words.begin(), words.end(), word) != words.end()) return word;
    std::string listed;
    for (const std::string_view each : words) listed.append(listed.empty() ? "" : ", ").append(each);
    reject("has the unsupported " + key + " '" + word + "'; these work: " + listed);
  }

  /// Refuses any entry but these, unless it asks for nothing: it is false, 0 or empty.
  void refuse_others(const std::vector<std::string_view>& known) const {
    for (auto entry = json().begin(); entry != json().end(); ++entry) {
      const bool is_off = entry->empty() || *entry == false || *entry == 0;
      if (!is_off && std::find(known.begin(), known.end(), entry.key()) == known.end())
        reject("sets '" + entry.key() + "', which is not implemented; remove it");
    }
  }

  /// Throws a `FileError` whose message is the source and then `cause`.
  [[noreturn]] void reject(const std::string& cause) const { detail::fail<FileError>(source_, " ", cause); }

 private:
  ModelConfig(std::string source, std::shared_ptr<const nlohmann::json> json)
      : source_(std::move(source)), json_(std::move(json)) {
    if (!json_->is_object()) reject("is not a JSON object");
  }

  /// It keeps the whole alive, and copies nothing.
  ModelConfig part(const nlohmann::json& inner) const {
    return {source_, std::shared_ptr<const nlohmann::json>(json_, &inner)};
  }

  [[noreturn]] void reject_entry(const std::string& key) const { reject("lacks a usable '" + key + "'"); }

  std::string source_;
  std::shared_ptr<const nlohmann::json> json_;
};

}  // namespace RAGTAG_NAMESPACE
