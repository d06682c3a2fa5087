// Reading the options of a net dict's layers: with every option accounted for, and with hints for misspelt names.
#pragma once

#include <charconv>
#include <set>

#include "ragtag/data/parse_json.hpp"
#include "ragtag/losses/edit_distance.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

using Json = nlohmann::json;

inline constexpr Int max_layers = 10'000;
inline constexpr Int max_size = Int{1} << 24;
inline constexpr Int max_parameters = Int{1} << 30;
inline constexpr Int max_formula_bytes = 4096;

/// An error that already names its layer.
struct LayerError : Error {
  using Error::Error;
};

template <class Work>
void naming_errors(const std::string& layer, const Work& work) {
  try {
    work();
  } catch (const LayerError&) {
    throw;
  } catch (const Error& error) {
    fail<LayerError>("layer '", layer, "': ", error.what());
  }
}

inline std::string shown(const Json& value) { return value.dump(-1, ' ', true).substr(0, 80); }

/// "; did you mean 'x'?" with the closest of the names, if at most a third of the letters differ.
template <class Names>
std::string suggestion(std::string_view wrong, const Names& names) {
  const std::string_view typed = wrong.substr(0, 100);
  std::string best;
  Int least = larger(1, (std::ssize(typed) + 1) / 3) + 1;
  for (const std::string_view name : names) {
    const std::string_view meant = name.substr(0, 100);
    const bool has_swapped_letters = typed != meant && std::ranges::is_permutation(typed, meant);
    const Int distance = edit_distance(typed, meant) - (has_swapped_letters ? 1 : 0);
    if (distance >= least) continue;
    best = name;
    least = distance;
  }
  return best.empty() ? "" : text("; did you mean '", best, "'?");
}

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  for (auto entry = map.begin(); entry != map.end(); ++entry) {
    if constexpr (std::is_same_v<Map, Json>) keys.push_back(entry.key());
    else keys.push_back(entry->first);
  }
  return keys;
}

template <class Map>
const auto& look_up(const Map& map, const std::string& name, std::string_view kind) {
  const auto found = map.find(name);
  if (found == map.end()) fail("there is no ", kind, " '", name, "'", suggestion(name, keys_of(map)));
  return found->second;
}

/// The words of a text, between its spaces.
inline std::vector<std::string> words_of(std::string_view all) {
  std::vector<std::string> words;
  while (!all.empty()) {
    const std::size_t end = std::min(all.find(' '), all.size());
    if (end > 0) words.emplace_back(all.substr(0, end));
    all.remove_prefix(std::min(end + 1, all.size()));
  }
  return words;
}

/// A Dim object of RETURNN's, which a dict writes as "(dim:time)", or with a fixed size as "(dim:model=512)".
struct NamedDim {
  std::string name;
  Int size = dynamic;
};

inline std::optional<NamedDim> as_dim(const Json& value) {
  const auto* word = value.get_ptr<const std::string*>();
  if (word == nullptr || !word->starts_with("(dim:") || !word->ends_with(')')) return {};
  const std::string inside = word->substr(5, word->size() - 6);
  const std::size_t sign = inside.rfind('=');
  NamedDim dim{.name = inside.substr(0, sign)};
  if (sign == std::string::npos) return dim;
  const char* const end = inside.data() + inside.size();
  const bool is_number = std::from_chars(inside.data() + sign + 1, end, dim.size).ptr == end;
  if (!is_number || dim.size < 1 || dim.size > max_size) fail(shown(value), " needs a size from 1 to ", max_size);
  return dim;
}

/// A Dim stands for its size.
inline Int as_integer(const Json& value, std::string_view what, Int least = -max_size) {
  if (const auto dim = as_dim(value); dim && dim->size != dynamic) return dim->size;
  const double number = value.is_number() ? value.get<double>() : 0.5;
  if (number != std::floor(number) || number < static_cast<double>(least) || number > max_size)
    fail(what, " must be a whole number from ", least, " to ", max_size, ", but is ", shown(value));
  return static_cast<Int>(number);
}

/// JSON has no infinities, so they are written as strings.
inline bool is_infinity(const Json& value) { return value == "inf" || value == "-inf"; }

inline double as_number(const Json& value, std::string_view what) {
  if (is_infinity(value)) return value == "inf" ? math::infinity : -math::infinity;
  if (!value.is_number() && !value.is_boolean()) fail(what, " must be a number, but is ", shown(value));
  return value.is_boolean() ? (value.get<bool>() ? 1 : 0) : value.get<double>();
}

inline std::string as_word(const Json& value, std::string_view what) {
  if (!value.is_string()) fail(what, " must be a string, but is ", shown(value));
  return value.get<std::string>();
}

inline std::string lower_case(std::string word) {
  for (char& c : word) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return word;
}

/// A list as it is, and any other value as a list of one.
inline Json as_list(const Json& value) { return value.is_array() ? value : Json::array({value}); }

/// The entry of an object, or null.
inline const Json& entry_of(const Json& object, const std::string& key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

/// A JSON object that notes which keys are asked for. Null counts as absent.
class Options {
 public:
  Options(const Json* object, std::string_view what) : object_(object) {
    if (object != nullptr && !object->is_object()) fail(what, " must be an object, but is ", shown(*object));
  }

  const Json* find(const char* key) {
    asked_.insert(key);
    if (object_ == nullptr) return nullptr;
    const Json& value = entry_of(*object_, key);
    return value.is_null() ? nullptr : &value;
  }
  bool was_asked_for(const std::string& key) const { return asked_.contains(key); }
  bool has(const char* key) { return find(key) != nullptr; }
  /// For the few options whose null differs from their default.
  bool is_null(const char* key) { return !has(key) && object_ != nullptr && object_->contains(key); }

  const Json& required(const char* key) {
    if (const Json* value = find(key)) return *value;
    std::vector<std::string> others = object_ != nullptr ? keys_of(*object_) : std::vector<std::string>{};
    std::erase_if(others, [&](const std::string& other) {
      return asked_.contains(other) || suggestion(other, std::array{key}).empty();
    });
    fail("the option '", key, "' is missing", others.empty() ? "" : text("; is '", others[0], "' meant to be it?"));
  }
  Json value(const char* key, const Json& otherwise) { return has(key) ? *find(key) : otherwise; }
  Json list(const char* key) { return as_list(value(key, Json::array())); }

  Int integer(const char* key, Int otherwise, Int least = -max_size) {
    return has(key) ? as_integer(*find(key), key, least) : otherwise;
  }
  std::optional<Int> maybe_integer(const char* key, Int least = -max_size) {
    return has(key) ? std::optional(integer(key, 0, least)) : std::nullopt;
  }
  Int size(const char* key) { return as_integer(required(key), key, 1); }
  double number(const char* key, double otherwise) { return has(key) ? as_number(*find(key), key) : otherwise; }
  double required_number(const char* key) { return as_number(required(key), key); }
  bool flag(const char* key, bool otherwise = false) { return number(key, otherwise ? 1 : 0) != 0; }
  std::string word(const char* key, const std::string& otherwise = "") {
    return has(key) ? as_word(*find(key), key) : otherwise;
  }
  std::string required_word(const char* key) { return as_word(required(key), key); }

  /// In lower case. `choices` are between spaces. Without a default, the option is required.
  std::string one_of(const char* key, std::string_view choices, const char* otherwise = nullptr) {
    if (otherwise != nullptr && !has(key)) return otherwise;
    std::string chosen = lower_case(required_word(key));
    const std::vector<std::string> words = words_of(choices);
    if (std::ranges::count(words, chosen) == 0) fail(key, " cannot be '", chosen, "'", suggestion(chosen, words));
    return chosen;
  }

  /// `count` numbers, or one for all.
  List<Int> integers(const char* key, Int count, const Json& otherwise, Int least) {
    List<Int> numbers;
    for (const Json& each : as_list(value(key, otherwise))) numbers.push_back(as_integer(each, key, least));
    if (numbers.size() != count && (numbers.size() != 1 || value(key, otherwise).is_array()))
      fail(key, " needs ", count, " numbers, but has ", numbers.size());
    return numbers.size() == count ? numbers : List<Int>(count, numbers[0]);
  }

  Options nested(const char* key) { return {find(key), key}; }

  /// Options that change none of RETURNN's results for a sequence alone. docs/netdict-classes.md lists them.
  void without_effect(std::initializer_list<const char*> keys) {
    for (const char* key : keys) find(key);
  }

  /// For an option of which only the default is implemented.
  void check_is(const char* key, const Json& only) {
    if (value(key, only) != only) fail(key, " can only be ", shown(only));
  }

  void check_all_used() const {
    if (object_ == nullptr) return;
    for (const auto& entry : object_->items()) {
      if (asked_.contains(entry.key())) continue;
      if (has_known_keys_) fail("the option '", entry.key(), "' has no use here");
      fail("there is no option '", entry.key(), "'", suggestion(entry.key(), asked_));
    }
  }

  /// Throws unless each key is among the words. One that is null then needs no more asking for.
  void check_known(std::string_view words) {
    if (object_ == nullptr) return;
    const std::vector<std::string> known = words_of(words);
    for (const auto& [key, value] : object_->items()) {
      if (std::ranges::count(known, key) == 0) fail("there is no option '", key, "'", suggestion(key, known));
      if (value.is_null()) asked_.insert(key);
    }
    has_known_keys_ = true;
  }

 private:
  const Json* object_;
  std::set<std::string> asked_;
  bool has_known_keys_ = false;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
