// The hash table of an n-gram model. As in KenLM's probing model (Heafield, 2011), an entry holds only a 64-bit hash of
// its words, so that a look-up reads one place in memory and an n-gram takes 23 bytes whatever its order. A look-up
// mistakes another n-gram for its own with a chance of the table's size over 2^64.
#pragma once

#include <vector>

#include "ragtag/core/random.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Open addressing with linear probing, for a number of entries that is known beforehand and below 2^31.
template <class Value>
class ProbingTable {
 public:
  /// At this load, a look-up that misses reads six entries on average, which is two cache lines.
  static constexpr double load = 0.7;

  explicit ProbingTable(Int entries = 0) : slots_(static_cast<std::size_t>(static_cast<double>(entries) / load) + 2) {}

  /// Returns false if the key is there already.
  bool insert(std::uint64_t key, const Value& value) {
    Slot& slot = slots_[place_of(key)];
    if (slot.key != unused) return false;
    slot = {.key = stored(key), .value = value};
    return true;
  }

  const Value* find(std::uint64_t key) const {
    const Slot& slot = slots_[place_of(key)];
    return slot.key != unused ? &slot.value : nullptr;
  }

  void prefetch(std::uint64_t key) const { RAGTAG_PREFETCH(&slots_[home_of(key)]); }

 private:
  static constexpr std::uint64_t unused = 0;

  struct Slot {
    std::uint64_t key = unused;
    Value value{};
  };

  static std::uint64_t stored(std::uint64_t key) { return key == unused ? 1 : key; }
  std::size_t home_of(std::uint64_t key) const { return (key >> 32U) * slots_.size() >> 32U; }

  /// Where the key is, or else would go.
  std::size_t place_of(std::uint64_t key) const {
    std::size_t place = home_of(key);
    while (slots_[place].key != unused && slots_[place].key != stored(key))
      place = place + 1 < slots_.size() ? place + 1 : 0;
    return place;
  }

  std::vector<Slot> slots_;
};

/// An n-gram's key grows from its last word back, which is the way that a look-up goes. It starts at 0.
constexpr std::uint64_t key_with_earlier(std::uint64_t key, int word) {
  return subkey(key, static_cast<std::uint64_t>(word));
}

static_assert(sizeof(std::size_t) == 8, "an n-gram model needs the 64-bit hashes of a 64-bit platform");
inline std::uint64_t key_of_word(std::string_view word) { return scramble(std::hash<std::string_view>{}(word)); }

/// Logarithms to the base 10.
struct NgramWeights {
  float probability = 0;
  float backoff = 0;
};

inline constexpr int max_ngram_order = 10;

/// All that an ARPA file holds. Words are numbered in the file's order.
struct NgramTables {
  std::vector<std::int64_t> counts;
  std::vector<std::string> words;
  ProbingTable<int> word_numbers;
  std::vector<NgramWeights> unigrams;
  std::vector<ProbingTable<NgramWeights>> longer;  // from the bigrams on
};

}  // namespace RAGTAG_NAMESPACE::detail
