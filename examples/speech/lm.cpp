// speech lm
#include <ragtag/ngram.hpp>

#include "commands.hpp"
#include "corpus.hpp"

namespace speech {
namespace {

/// All its lines name recordings, but for a header.
bool looks_like_manifest(const std::vector<std::string>& lines) {
  const auto naming = std::ranges::count_if(lines, [](const std::string& line) {
    return std::ranges::any_of(std::array{".wav", ".flac", ".mp3", ".ogg"},
                               [&](const char* ending) { return line.find(ending) != std::string::npos; });
  });
  return naming > 0 && naming + std::ranges::count(lines, "") + 1 >= std::ssize(lines);
}

}  // namespace

void lm_command(const LmArguments& a) {
  if (std::error_code ignored; std::filesystem::equivalent(a.text, a.out, ignored))
    throw std::runtime_error("--out must be another file than the text");
  const rt::TextNormalization normalization = normalization_named(a.normalize);
  std::vector<std::string> sentences =
      a.is_corpus ? transcripts_of(rt::read_utterances(a.text)) : rt::read_lines(a.text);
  if (!a.is_corpus && looks_like_manifest(sentences))
    throw std::runtime_error(a.text + " lists recordings; to take only its transcripts, add --corpus");
  for (std::string& sentence : sentences) sentence = rt::normalize_text(sentence, normalization);

  const rt::NgramOptions options{.order = a.order.value_or(a.characters ? 6 : 3), .characters = a.characters};
  for (int order = 1; const auto& [count, discounts, is_fallback] : rt::estimate_ngrams(sentences, a.out, options)) {
    std::printf("%s %d-grams, discounts %.3f %.3f %.3f%s\n", std::to_string(count).c_str(), order++, discounts[0],
                discounts[1], discounts[2], is_fallback ? " (fixed, since too few are rare to estimate them)" : "");
  }
  std::fprintf(stderr, "saved %s\n", a.out.c_str());
}

}  // namespace speech
