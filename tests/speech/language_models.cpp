#include <ragtag/ngram.hpp>
#include <ragtag/subwords.hpp>
#include <random>
#include <sstream>

#include "support.hpp"

namespace {

const std::string tiny_arpa =
    "\\data\\\nngram 1=5\nngram 2=1\nngram "
    "3=1\n\n\\1-grams:\n-99\t<s>\t-0.5\n-1\t</s>\n-0.25\ta\t-0.125\n-2\tb\n-3\t<unk>\n\n"
    "\\2-grams:\n-0.75\t<s> a\t-0.0625\n\n\\3-grams:\n-0.5\t<s> a b\n\n\\end\\\n";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t i = 0; (i = text.find(from, i)) != std::string::npos; i += to.size())
    text.replace(i, from.size(), to);
  return text;
}

/// The probability and the back-off weight of each n-gram in a file.
std::map<std::string, Values> entries_of(const std::filesystem::path& path) {
  std::map<std::string, Values> entries;
  for (const std::string& line : rt::read_lines(path)) {
    std::istringstream fields(line);
    std::string probability, words, backoff = "0";
    if (std::getline(fields, probability, '\t') && std::getline(fields, words, '\t')) {
      fields >> backoff;
      entries[words] = {words == "<s>" ? 0 : std::stod(probability), std::stod(backoff)};
    }
  }
  return entries;
}

double total_of(const rt::Scorer& scorer, const std::vector<int>& labels) {
  const auto session = scorer.open();
  double sum = 0;
  rt::Scorer::State state = 0;
  for (const int label : labels) {
    CHECK(session->score(state, label) <= session->bound(state));
    sum += session->score(state, label);
    state = session->advance(state, label);
  }
  return sum + session->finish(state);
}

/// Witten and Bell's trigram of the characters in some words, by counting. It gives a word's surprisal over that of a
/// mean character.
double spelling_cost(const std::vector<std::string>& words, const std::string& word) {
  using Characters = std::vector<std::string>;
  const auto for_each_step = [](const std::string& text, const auto& visit) {
    const Characters all = rt::split_characters("__" + text + "_");
    for (std::size_t i = 2; i < all.size(); ++i) visit(Characters{"", all[i - 1], all[i - 2] + all[i - 1]}, all[i]);
  };
  std::map<std::string, std::map<std::string, double>> counts;
  for (const std::string& known : words) {
    for_each_step(known, [&](const Characters& histories, const std::string& next) {
      for (const std::string& history : histories) ++counts[history][next];
    });
  }
  double characters = 0;
  const auto surprisal = [&](const std::string& text) {
    double sum = 0;
    for_each_step(text, [&](const Characters& histories, const std::string& next) {
      double chance = 1.0 / static_cast<double>(counts[""].size() + 1);
      for (const std::string& history : histories) {
        if (!counts.contains(history)) continue;
        const auto& after = counts[history];
        const auto kinds = static_cast<double>(after.size());
        double total = kinds;
        for (const auto& [character, count] : after) total += count;
        chance = ((after.contains(next) ? after.at(next) : 0) + kinds * chance) / total;
      }
      sum -= std::log(chance);
      ++characters;
    });
    return sum;
  };
  double of_words = 0;
  for (const std::string& known : words) of_words += surprisal(known);
  const double mean = of_words / characters;
  return surprisal(word) / mean;
}

}  // namespace

TEST_CASE("an ARPA model gives KenLM's scores") {
  const rt::NgramModel whole(fixture_file("text/lmplz.arpa")), pruned(fixture_file("text/pruned.arpa"));
  for (const std::string& line : rt::read_lines(fixture_file("text/kenlm.tsv"))) {
    const std::vector<std::string> fields = rt::split_words(line);
    const std::string sentence = line.substr(line.rfind('\t'));
    check_close({whole.score(sentence), pruned.score(sentence)}, {std::stod(fields[0]), std::stod(fields[1])},
                tolerance<float>);
  }
}

TEST_CASE("Kneser-Ney estimation gives lmplz's model") {
  const ScratchFolder folder;
  const std::vector<std::string> sentences = rt::read_lines(fixture_file("text/sentences.txt"));
  CHECK_FALSE(rt::estimate_ngrams(sentences, folder / "ours.arpa").back().is_fallback);
  const auto ours = entries_of(folder / "ours.arpa"), theirs = entries_of(fixture_file("text/lmplz.arpa"));
  REQUIRE(ours.size() == theirs.size());
  for (const auto& [words, weights] : theirs) check_close(ours.at(words), weights, tolerance<float>);

  rt::estimate_ngrams(sentences, folder / "ours.arpa.gz");
  const std::string packed = folder.read("ours.arpa.gz");
  CHECK(packed.starts_with("\x1f\x8b"));
  CHECK(rt::NgramModel(folder / "ours.arpa.gz").score(sentences[0]) ==
        rt::NgramModel(folder / "ours.arpa").score(sentences[0]));
  CHECK_FAILS(rt::FileError, "cut.gz: unexpected end of file",
              rt::NgramModel(folder.write("cut.gz", packed.substr(0, packed.size() - 3))));
  CHECK_FAILS(rt::Error, "the text has no words", rt::estimate_ngrams({" "}, folder / "ours.arpa.gz"));
  CHECK_FAILS(rt::Error, "take <s> out", rt::estimate_ngrams({"<s> a"}, folder / "ours.arpa.gz"));
  CHECK((folder.read("ours.arpa.gz") == packed));
}

TEST_CASE("a model of any order from a tiny text is a distribution in every context") {
  const ScratchFolder folder;
  for (const int order : {1, 2, 5, 10}) {
    CHECK(rt::estimate_ngrams({"a b", "", "a b", "b"}, folder / "lm", {.order = order}).front().is_fallback);
    const rt::NgramModel model(folder / "lm");
    rt::NgramModel::Context context = model.start();
    for (const char* next : {"a", "b", "c", "a"}) {
      double sum = 0;
      for (const std::string& word : model.words()) {
        rt::NgramModel::Context copy = context;
        sum += std::pow(10, model.advance(copy, model.number_of(word)));
      }
      check_close({sum}, {1}, tolerance<float>);
      model.advance(context, model.number_of(next));
    }
  }
}

TEST_CASE("an ARPA file reads the same however it was saved, and a broken one is refused with its line") {
  const ScratchFolder folder;
  const auto model_of = [&](const std::string& text) { return rt::NgramModel(folder.write("lm", text)); };
  for (const std::string& text :
       {tiny_arpa, "\xef\xbb\xbf" + replaced(tiny_arpa, "\n", "\r\n"), replaced(tiny_arpa, "\n", "\r"),
        "A title\n" + replaced(tiny_arpa, "\t", "  "), replaced(tiny_arpa, "=", "=   "),
        replaced(tiny_arpa, "\\end\\\n", "\\end\\"), replaced(tiny_arpa, "<unk>", "<UNK>")}) {
    CHECK(model_of(text).score("a b") == -0.75 - 0.5 - 1);  // the 3-gram counts, though "a b" is not there
    CHECK(model_of(text).score("a z") == -0.75 - 0.0625 - 0.125 - 3 - 1);
  }
  const auto refused = [&](const std::string& from, const std::string& to, const std::string& cause) {
    CHECK_FAILS(rt::FileError, cause, model_of(replaced(tiny_arpa, from, to)));
  };
  refused("\\data\\", "data", "is not an ARPA file");
  refused("\\data\\", "mmap lm http", "KenLM's binary format");
  refused("\\end\\", "", "is cut short");
  refused("2=1", "2=2", "lm:16: there are fewer 2-grams");
  refused("2=1", "2=2000000000", "lm:3: a file of ");
  refused("1=5", "1=4", "lm:11: expected \\2-grams:");
  refused("-2\tb", "2\tb", "lm:10: the log probability must be at most 0");
  refused("-2\tb", "-2,5\tb", "lm:10: expected a log probability");
  refused("-2\tb", "-2\ta", "lm:10: 'a' is there twice");
  refused("<s> a b", "<s> a c", "lm:17: 'c' is not among the 1-grams");
  refused("</s>", "c", "has no 1-gram </s>");
  CHECK_FAILS(rt::FileError, "No such file", rt::NgramModel(folder / "absent"));
}

TEST_CASE("an n-gram scorer gives a text the same score in characters, subwords and words") {
  const std::vector<std::string> sentences = rt::read_lines(fixture_file("text/sentences.txt"));
  const rt::NgramModel model(fixture_file("text/lmplz.arpa"));
  const std::string text = sentences[0] + " bbbbbb " + sentences[1];
  const auto words = static_cast<double>(rt::split_words(text).size());
  const rt::NgramScorerWeights weights{.weight = 0.7, .word_bonus = 1.5, .unknown_penalty = 0.25};
  const double known = 0.7 * std::log(10) * model.score(text) + 1.5 * words;
  std::vector<std::string> own_words = model.words();
  std::erase_if(own_words, [](const std::string& word) { return word.starts_with('<'); });
  const double penalty = 0.25 * spelling_cost(own_words, "bbbbbb");
  const auto characters = rt::Vocabulary::from_transcripts(rt::Units::characters, sentences);
  for (const rt::Vocabulary& units : {characters, rt::Subwords::train(sentences, {.size = 20}).vocabulary(),
                                      rt::Vocabulary::from_transcripts(rt::Units::words, {text})}) {
    check_close({total_of(rt::NgramScorer(model, units, weights), units.encode(text))}, {known - penalty},
                tolerance<float>);
    check_close({total_of(rt::NgramScorer(model, units, weights, {"bbbbbb"}), units.encode(text))}, {known},
                tolerance<float>);
  }
  const rt::Spellings capitals(std::vector<std::string>{"  ", "A", "B", "C", "\u00c9"});
  std::vector<int> padded = characters.encode(text);
  padded.insert(padded.begin(), 0);
  padded.push_back(0);
  check_close({total_of(rt::NgramScorer(model, capitals, weights), padded)}, {known - penalty}, tolerance<float>);
  CHECK_FAILS(rt::Error, "cannot spell any word", rt::NgramScorer(model, std::vector<std::string>{"z"}));

  const ScratchFolder folder;
  rt::estimate_ngrams(sentences, folder / "lm", {.order = 4, .characters = true});
  const rt::NgramModel spelling(folder / "lm");
  const std::string tokens = replaced(rt::detail::join(rt::split_characters(text), "\t"), " ", "<space>");
  check_close({total_of(rt::NgramScorer(spelling, capitals, weights), padded)},
              {0.7 * std::log(10) * spelling.score(tokens) + 1.5 * words}, tolerance<float>);
}

TEST_CASE("no label scores above an n-gram scorer's bound") {
  const rt::NgramModel model(fixture_file("text/lmplz.arpa"));
  std::vector<std::string> labels{"", " ", "a", "b", "c", "z", "ab", " a", " ba"};
  std::mt19937 random(1);
  for (const char* another : {"  c", "a ", "b a c"}) {
    labels.emplace_back(another);
    for (const double bonus : {-3.0, 0.0, 8.0}) {
      const rt::NgramScorer scorer(model, labels, {.word_bonus = bonus});
      const auto session = scorer.open();
      rt::Scorer::State state = 0;
      double excess = -1;
      for (int step = 0; step < 500; ++step) {
        for (int label = 0; label < std::ssize(labels); ++label)
          excess = std::max(excess, session->score(state, label) - session->bound(state));
        state = session->advance(state, static_cast<int>(random() % labels.size()));
      }
      CHECK(excess <= 0);
    }
  }
}

TEST_CASE("a lexicon allows just its words, and hotwords count each time that they occur") {
  const rt::Vocabulary units(rt::Units::characters, {" ", "a", "b"});
  const rt::LexiconScorer lexicon({"AB", "abb", "b", "z"}, units);
  const std::vector<std::string> phrases{"ab", "a a", "a a b", "b", "ababab"};
  const rt::HotwordScorer hotwords(phrases, units, 2.5);
  CHECK(lexicon.unspellable() == std::vector<std::string>{"z"});
  for (const std::vector<int>& labels : all_sequences(3, 7)) {
    const std::string text = " " + units.decode(labels) + " ";
    const auto is_listed = [](const std::string& word) { return word == "ab" || word == "abb" || word == "b"; };
    CHECK(total_of(lexicon, labels) == (std::ranges::all_of(rt::split_words(text), is_listed) ? 0 : -inf));
    double fifths = 0;
    for (const std::string& phrase : phrases) {
      const auto letters = static_cast<double>(std::ssize(phrase) - std::ranges::count(phrase, ' '));
      for (std::size_t i = 0; i < text.size(); ++i)
        fifths += text.substr(i).starts_with(" " + phrase + " ") ? std::min(letters, 5.0) : 0;
    }
    check_close({total_of(hotwords, labels)}, {2.5 * fifths / 5}, tolerance<double>);
  }
  CHECK(hotwords.open()->score(0, 1) == doctest::Approx(2.5 / 7));  // a seventh of "ababab "
  CHECK_FAILS(rt::Error, "'a b' is more than one word", rt::LexiconScorer({"a b"}, units));
}

TEST_CASE("a hotword of few labels gets less weight, however many characters those have") {
  const std::vector<std::string> words{" seven", " nine"};
  CHECK(total_of(rt::HotwordScorer({"seven"}, words), {0}) == doctest::Approx(2));
  CHECK(total_of(rt::HotwordScorer({"nine nine"}, words), {1, 1}) == doctest::Approx(4));
  const std::vector<std::string> pieces{" love", " lo", "velace", "l", "a", "c", "e"};
  CHECK(total_of(rt::HotwordScorer({"lovelace"}, pieces), {0, 3, 4, 5, 6}) == doctest::Approx(4));
}

TEST_CASE("subwords merge the commonest pairs, spell every transcript, and survive as bytes") {
  const std::vector<std::string> transcripts{"low low low lower", "", "\u65e5 <unk> \ufb01"};
  const rt::Subwords subwords = rt::Subwords::train(transcripts, {.size = 16, .most_transcripts = 1});
  const rt::Vocabulary units = rt::Subwords(subwords.bytes()).vocabulary();
  CHECK(units.size() == 16);
  REQUIRE(units.encode("low").size() == 1);
  CHECK(units.spelling(units.encode("low")[0]) == " low");
  for (const std::string& transcript : transcripts) CHECK(units.decode(units.encode(transcript)) == transcript);
  CHECK(units.unknown_in("lowz") == "z");
  CHECK((rt::Subwords::train(transcripts, {.size = 16, .most_transcripts = 1}).bytes() == subwords.bytes()));
  CHECK(rt::Subwords::train({"ab", std::string(70'000, 'a')}, {.size = 500}).vocabulary().size() < 10);
  CHECK_FAILS(rt::Error, "need 13 units, but the size is 5", rt::Subwords::train(transcripts, {.size = 5}));
  CHECK_FAILS(rt::Error, "not a SentencePiece model", rt::Subwords("text"));
}
