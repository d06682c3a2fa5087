// speech check: what a corpus holds, and all that is wrong with it.
#include <numeric>
#include <ragtag/audio.hpp>

#include "commands.hpp"
#include "corpus.hpp"

namespace speech {
namespace {

constexpr int measuring_rate = 16000;

/// Of the entries that can be read.
class CorpusSummary {
 public:
  void add(const rt::Utterance& utterance, const rt::AudioInfo& audio) {
    seconds_.push_back(static_cast<double>(audio.samples) / measuring_rate);
    ++rates_[audio.own_rate];
    for (const std::string& word : rt::split_words(utterance.transcript)) ++words_[word];
    if (utterance.transcript.empty()) ++without_words_;
  }

  void print() {
    if (seconds_.empty()) return;
    std::ranges::sort(seconds_);
    const double total = std::accumulate(seconds_.begin(), seconds_.end(), 0.0);
    std::printf("recordings: %zu, of which %zu have no words\n", seconds_.size(), without_words_);
    std::printf("hours:      %.2f (%.1f minutes)\n", total / 3600, total / 60);
    std::printf("lengths:    %.2f s to %.2f s, median %.2f s\n", seconds_.front(), seconds_.back(),
                seconds_[seconds_.size() / 2]);
    std::string rates;
    for (const auto& [rate, count] : rates_)
      rates += (rates.empty() ? "" : ", ") + std::to_string(rate) + " Hz (" + std::to_string(count) + ")";
    std::printf("rates:      %s\n", rates.c_str());
    print_text();
  }

 private:
  void print_text() const {
    constexpr std::size_t rare = 10;
    std::size_t words = 0;
    std::map<std::string, std::size_t> characters;
    for (const auto& [word, count] : words_) {
      words += count;
      for (const std::string& character : rt::split_characters(word)) characters[character] += count;
    }
    std::string alphabet;
    std::string rarest;
    for (const auto& [character, count] : characters) {
      alphabet += " " + character;
      if (count < rare) rarest += " " + character + " (" + std::to_string(count) + ")";
    }
    std::printf("words:      %zu, of which %zu differ\n", words, words_.size());
    std::printf("alphabet:   %zu characters:%s\n", characters.size(), alphabet.c_str());
    if (!rarest.empty()) std::printf("rare:      %s\n", rarest.c_str());
  }

  std::vector<double> seconds_;
  std::map<int, std::size_t> rates_;
  std::map<std::string, std::size_t> words_;
  std::size_t without_words_ = 0;
};

/// What makes a readable entry look wrong, or an empty string. People say 10 to 20 characters in a second.
std::string doubt_about(const rt::Utterance& utterance, const rt::AudioInfo& audio) {
  const double seconds = static_cast<double>(audio.samples) / measuring_rate;
  const auto characters = static_cast<double>(rt::split_characters(utterance.transcript).size());
  if (characters > 0 && audio.peak == 0) return "is silent, but has words";
  if (characters > 25 * seconds)
    return "has over 25 characters a second, so it may be cut, or have another's transcript";
  if (seconds > 60)
    return "lasts " + std::to_string(std::lround(seconds)) + " s; models learn best from segments under 30 s";
  return {};
}

}  // namespace

bool check_command(const std::string& corpus) {
  std::size_t broken = 0;
  std::size_t doubtful = 0;
  const auto report_broken = [&](const char* message) {
    std::printf("broken:     %s\n", message);
    ++broken;
  };
  const rt::CorpusLayout layout = rt::corpus_layout(corpus);
  std::printf("layout:     %s, from %s\n", layout.name.c_str(), layout.listing.c_str());
  const std::vector<rt::Utterance> utterances =
      rt::read_utterances(corpus, [&](const rt::FileError& error) { report_broken(error.what()); });
  const std::vector<rt::AudioInfo> audio = rt::measure_audio(utterances, measuring_rate);

  CorpusSummary summary;
  std::set<std::tuple<std::string, double, double, std::optional<int>>> seen;
  for (std::size_t i = 0; i < utterances.size(); ++i) {
    const rt::Utterance& utterance = utterances[i];
    if (!audio[i].problem.empty()) {
      report_broken(audio[i].problem.c_str());
      continue;
    }
    summary.add(utterance, audio[i]);
    const bool is_new =
        seen.emplace(utterance.audio.lexically_normal(), utterance.part.start, utterance.part.end, utterance.channel)
            .second;
    const std::string doubt = is_new ? doubt_about(utterance, audio[i]) : "is listed before";
    if (doubt.empty()) continue;
    std::printf("doubtful:   %s%s %s\n", utterance.origin.c_str(), utterance.name.c_str(), doubt.c_str());
    ++doubtful;
  }
  summary.print();
  if (const std::string hint = normalization_hint(utterances); !hint.empty())
    std::printf("note:       %s\n", hint.c_str());
  std::printf("%zu broken, %zu doubtful\n", broken, doubtful);
  return broken == 0;
}

}  // namespace speech
