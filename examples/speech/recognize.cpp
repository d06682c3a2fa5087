// speech eval, transcribe and align
#include "corpus.hpp"
#include "decoding.hpp"
#include "recording_names.hpp"

namespace speech {
namespace {

/// Calls `use(index, texts)` for each utterance in turn. Returns how many were skipped.
int recognize(const Trained& trained, const SearchArguments& search, std::span<const rt::Utterance> utterances,
              bool skip_unreadable, const auto& use) {
  const Decoding decoding(trained, search);
  if (!decoding.flags().empty()) std::fprintf(stderr, "searching with%s\n", decoding.flags().c_str());
  std::size_t next = 0;
  return trained.listen(utterances, skip_unreadable, [&](const Heard& heard) {
    for (const std::vector<ScoredText>& texts : decoding.texts(heard)) use(next++, texts);
  });
}

std::string or_stars(const std::string& word, std::size_t width) {
  return word.empty() ? std::string(width, '*') : word;
}

/// Three lines with a column for each pair.
void print_aligned(std::span<const rt::AlignedPair> pairs) {
  std::string said = "  said: ";
  std::string heard = "  heard:";
  std::string marks = "        ";
  for (const auto& [reference, hypothesis] : pairs) {
    const std::size_t width = std::max(rt::split_characters(reference).size(), rt::split_characters(hypothesis).size());
    const auto column = [&](const std::string& word) {
      return " " + word + std::string(width - rt::split_characters(word).size(), ' ');
    };
    said += column(or_stars(reference, width));
    heard += column(or_stars(hypothesis, width));
    marks += column(reference == hypothesis ? "" : reference.empty() ? "I" : hypothesis.empty() ? "D" : "S");
  }
  for (const std::string& line : {said, heard, marks})
    std::puts(line.substr(0, line.find_last_not_of(' ') + 1).c_str());
}

void print_confusions(const rt::ErrorRate& words, std::size_t most) {
  const auto confusions = words.confusions(most);
  if (!confusions.empty()) std::puts("commonest errors:");
  for (const auto& [pair, count] : confusions)
    std::printf("%7s  %s -> %s\n", std::to_string(count).c_str(), or_stars(pair.reference, 3).c_str(),
                or_stars(pair.hypothesis, 3).c_str());
}

void print_counts(const char* units, const rt::ErrorRate& rate) {
  const rt::ErrorCounts& total = rate.total();
  const auto [low, high] = rate.interval();
  const std::string counts = std::to_string(total.hits) + " hits, " + std::to_string(total.substitutions) +
                             " substitutions, " + std::to_string(total.deletions) + " deletions, " +
                             std::to_string(total.insertions) + " insertions";
  std::printf("%s: %s; 95%% interval %.2f%% to %.2f%%\n", units, counts.c_str(), 100 * low, 100 * high);
}

/// A line `recording channel start duration word` for each word.
void print_ctm(const rt::Utterance& utterance, const std::vector<rt::models::TimedWord>& words) {
  const auto rounded = [&](double time) { return std::round(100 * (utterance.part.start + time)) / 100; };
  for (const rt::models::TimedWord& word : words) {
    std::printf("%s %d %.2f %.2f%s\n", utterance.recording.c_str(), utterance.channel.value_or(0) + 1,
                rounded(word.start), rounded(word.end) - rounded(word.start), word.text.c_str());
  }
}

}  // namespace

void eval_command(const RunArguments& a, const Machine& machine) {
  const Trained trained(a.folder, machine);
  const std::string normalize = a.normalize.empty() ? trained.settings().normalize : a.normalize;
  const std::vector<rt::Utterance> utterances = read_held_out(a.corpus, normalize);
  rt::ErrorRate words;
  rt::ErrorRate characters;
  std::int64_t oracle_errors = 0;
  const auto score = [&](std::size_t index, const std::vector<ScoredText>& texts) {
    const auto text_of = [&](const ScoredText& one) {
      return rt::normalize_text(one.text, normalization_named(normalize));
    };
    const std::string& reference = utterances[index].transcript;
    const std::string hypothesis = text_of(texts[0]);
    const std::vector<rt::AlignedPair> pairs = rt::align_units(rt::split_words(reference), rt::split_words(hypothesis));
    words.add(pairs);
    characters.add(rt::align_units(rt::split_characters(reference), rt::split_characters(hypothesis)));
    std::int64_t fewest = std::numeric_limits<std::int64_t>::max();
    for (const ScoredText& one : texts)
      fewest = std::min(fewest, rt::edit_distance(rt::split_words(reference), rt::split_words(text_of(one))));
    oracle_errors += fewest;

    if (!a.show_all && hypothesis == reference) return;
    std::puts(utterances[index].name.c_str());
    if (a.show_aligned) print_aligned(pairs);
    else std::printf("  said:  %s\n  heard: %s\n", reference.c_str(), hypothesis.c_str());
  };
  const int skipped = recognize(trained, a.search, utterances, /*skip_unreadable=*/false, score);
  if (skipped > 0) std::fprintf(stderr, "%d recordings were skipped, and their words count as deletions\n", skipped);

  const rt::ErrorCounts& total = words.total();
  if (total.units() == 0) throw std::runtime_error(a.corpus + " has no words to compare with");
  print_confusions(words, a.confusions);
  print_counts("characters", characters);
  print_counts("words", words);
  if (a.search.n_best > 0)
    std::printf("oracle WER of the %d best %.2f%%\n", a.search.n_best,
                100 * static_cast<double>(oracle_errors) / static_cast<double>(total.units()));
  std::printf("%s errors in %s words\n", std::to_string(total.errors()).c_str(), std::to_string(total.units()).c_str());
  std::printf("CER %.2f%%\nWER %.2f%%\n", 100 * characters.total().rate(), 100 * total.rate());
}

bool transcribe_command(const RunArguments& a, const Machine& machine) {
  std::vector<rt::Utterance> utterances;
  for (const std::string& file : a.files) utterances.push_back({.name = file, .recording = file, .audio = file});
  const auto print = [&](std::size_t index, const std::vector<ScoredText>& texts) {
    for (int rank = 1; const auto& [text, score] : texts) {
      if (a.search.n_best == 0) std::puts(text.c_str());
      else std::printf("%s\t%d\t%.3f\t%s\n", a.files[index].c_str(), rank++, score, text.c_str());
    }
  };
  return recognize(Trained(a.folder, machine), a.search, utterances, /*skip_unreadable=*/true, print) == 0;
}

void align_command(const RunArguments& a, const Machine& machine) {
  const Trained trained(a.folder, machine);
  const Settings& settings = trained.settings();
  if (settings.is_whisper()) throw std::runtime_error("Whisper gives no word times");
  std::vector<rt::Utterance> listed = rt::read_utterances(a.corpus);
  normalize_transcripts(listed, a.normalize.empty() ? settings.normalize : a.normalize);
  name_recordings(listed);
  const double frame_seconds = static_cast<double>(settings.hop()) / settings.sample_rate;
  std::size_t aligned = 0;
  for (const rt::Utterance& utterance : within_vocabulary(listed, settings, /*verbose=*/true)) {
    const std::vector<int> labels = settings.vocabulary.encode(utterance.transcript);
    const auto placed = trained.align(utterance, labels);
    if (!placed) continue;
    const auto& [steps, frames] = *placed;
    print_ctm(utterance, timed_words(settings.vocabulary, labels, steps, settings.stride() * frame_seconds,
                                     static_cast<double>(frames - 1) * frame_seconds));
    ++aligned;
  }
  if (aligned == 0) throw std::runtime_error("no recording of " + a.corpus + " could be aligned");
  if (aligned < listed.size())
    std::fprintf(stderr, "%zu of %zu recordings were skipped\n", listed.size() - aligned, listed.size());
}

}  // namespace speech
