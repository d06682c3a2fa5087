#include "decoding.hpp"

#include <zlib.h>

#include <ragtag/json.hpp>
#include <sstream>

namespace speech {
namespace {

/// The lines that are not blank or comments.
std::vector<std::string> listed_in(const std::string& path) {
  std::vector<std::string> entries;
  for (const std::string& line : rt::read_lines(path)) {
    std::string entry = rt::normalize_text(line);
    if (!entry.empty() && !entry.starts_with('#') && !entry.starts_with(";;;")) entries.push_back(std::move(entry));
  }
  if (entries.empty()) throw std::runtime_error(path + " lists no words");
  return entries;
}

void warn_of_unspellable(const std::vector<std::string>& entries, const std::string& path) {
  if (entries.empty()) return;
  const std::string others = entries.size() > 1 ? " and " + std::to_string(entries.size() - 1) + " more" : "";
  std::fprintf(stderr, "%s: the model lacks the characters to write '%s'%s\n", path.c_str(), entries[0].c_str(),
               others.c_str());
}

std::filesystem::path tuning_beside(const std::filesystem::path& model) { return model.parent_path() / "tuning.json"; }

std::string checksum_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  uLong sum = 0;
  for (std::vector<char> block(1 << 20); file.read(block.data(), std::ssize(block)).gcount() > 0;)
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(block.data()), static_cast<std::size_t>(file.gcount()));
  return std::to_string(sum);
}

/// An object with the weights for each language model. It is empty if they were chosen for another model.
nlohmann::json tuned_searches(const std::filesystem::path& model) {
  const std::filesystem::path path = tuning_beside(model);
  if (!std::filesystem::exists(path)) return nlohmann::json::object();
  std::string text;
  for (const std::string& line : rt::read_lines(path)) text += line + "\n";
  const nlohmann::json tuning = rt::parse_json(text, path.string());
  return tuning.at("model_crc32") == checksum_of(model) ? tuning.at("searches") : nlohmann::json::object();
}

}  // namespace

Decoding::Decoding(const Trained& trained, const SearchArguments& arguments) : trained_(trained) {
  const bool has_decoder = trained.settings().decoder_layers > 0;
  if (arguments.decoder_weight && !has_decoder)
    throw std::runtime_error("--decoder-weight needs a model that was trained with --decoder-layers");
  const bool is_plain = arguments.beam.value_or(1) == 1 && arguments.n_best == 0 &&
                        (arguments.lm + arguments.lexicon + arguments.hotwords).empty();
  if (trained.settings().is_whisper() && !is_plain)
    throw std::runtime_error(
        "Whisper searches as its generation_config.json says, and takes no --beam, --n-best, --lm, --lexicon or "
        "--hotwords here");
  read_knowledge(arguments);
  if (arguments.unknown_penalty && lm_->reads_characters())
    throw std::runtime_error("--unknown-penalty is only for a language model of words");

  const bool has_knowledge = lm_ || lexicon_ || hotwords_;
  const int usual_beam = has_knowledge ? (trained.settings().model == "transducer" ? 8 : 64) : has_decoder ? 10 : 1;
  search_.beam = arguments.beam.value_or(std::max(usual_beam, 2 * arguments.n_best));
  search_.n_best = arguments.n_best;
  if (search_.n_best > search_.beam) throw std::runtime_error("--n-best cannot be more than --beam");

  // A lexicon may forbid all labels that are likely, and a hotword may outweigh the usual margins.
  const double boost = hotwords_ ? arguments.hotword_weight : 0;
  if (has_knowledge && !lexicon_) search_.label_margin = 10 + boost;
  if (has_knowledge) search_.beam_margin = 30 + boost;

  const SearchWeights saved = lm_ || has_decoder ? saved_weights() : SearchWeights{};
  set_weights({.lm = {.weight = arguments.lm_weight.value_or(saved.lm.weight),
                      .word_bonus = arguments.word_bonus.value_or(saved.lm.word_bonus),
                      .unknown_penalty = arguments.unknown_penalty.value_or(saved.lm.unknown_penalty)},
               .decoder = arguments.decoder_weight.value_or(saved.decoder)});
}

void Decoding::read_knowledge(const SearchArguments& arguments) {
  const Settings& settings = trained_.settings();
  const rt::Spellings spellings(settings.vocabulary);
  const rt::TextNormalization normalization = normalization_named(settings.normalize);
  std::vector<std::string> known;  // to the user, if not to the language model
  const auto add_known = [&](const std::string& text) {
    for (std::string& word : rt::split_words(rt::normalize_text(text, normalization))) known.push_back(std::move(word));
  };
  if (!arguments.hotwords.empty()) {
    std::vector<std::string> phrases = listed_in(arguments.hotwords);
    for (std::string& phrase : phrases) {
      phrase = rt::normalize_text(phrase, normalization);
      add_known(phrase);
    }
    hotwords_.emplace(phrases, spellings, arguments.hotword_weight);
    warn_of_unspellable(hotwords_->unspellable(), arguments.hotwords);
  }
  if (!arguments.lexicon.empty()) {
    for (const std::string& line : listed_in(arguments.lexicon)) add_known(line.substr(0, line.find(' ')));
    lexicon_.emplace(known, spellings);
    warn_of_unspellable(lexicon_->unspellable(), arguments.lexicon);
  }
  if (arguments.lm.empty()) return;
  const rt::NgramModel model(arguments.lm);
  lm_.emplace(model, spellings, rt::NgramScorerWeights{}, known);
  lm_key_ = "n-grams";
  for (const std::int64_t count : model.counts()) lm_key_ += " " + std::to_string(count);
  if (lm_->spellable_share() < 0.9) {
    std::fprintf(stderr,
                 "%s: the model has the characters for only %.0f%% of these words; was the text normalised alike?\n",
                 arguments.lm.c_str(), 100 * lm_->spellable_share());
  }
}

std::vector<std::vector<ScoredText>> Decoding::texts(const Heard& heard) const {
  std::vector<const rt::Scorer*> parts;
  if (lexicon_) parts.push_back(&*lexicon_);
  if (lm_) parts.push_back(&*lm_);
  if (hotwords_) parts.push_back(&*hotwords_);
  const rt::ScorerSum knowledge(parts);
  Search search = search_;
  if (!parts.empty()) search.scorer = &knowledge;

  // Labels that differ only in their spaces, or in how they cut a word, are one text.
  std::vector<std::vector<ScoredText>> found;
  for (const std::vector<Hypothesis>& hypotheses : heard(search)) {
    std::vector<ScoredText>& own = found.emplace_back();
    for (auto next = hypotheses.begin(); next != hypotheses.end() && std::ssize(own) < std::max(search.n_best, 1);
         ++next) {
      const std::string text = next->text.value_or(trained_.settings().vocabulary.decode(next->labels));
      if (std::ranges::count(own, text, &ScoredText::text) == 0) own.push_back({.text = text, .score = next->score});
    }
  }
  return found;
}

void Decoding::set_weights(const SearchWeights& weights) {
  weights_ = weights;
  if (lm_) lm_->set_weights(weights.lm);
  search_.decoder_weight = weights.decoder;
}

std::string Decoding::flags() const {
  std::ostringstream text;
  if (lm_) text << " --lm-weight " << weights_.lm.weight << " --word-bonus " << weights_.lm.word_bonus;
  if (lm_ && !lm_->reads_characters()) text << " --unknown-penalty " << weights_.lm.unknown_penalty;
  if (trained_.settings().decoder_layers > 0) text << " --decoder-weight " << weights_.decoder;
  return text.str();
}

SearchWeights Decoding::saved_weights() const try {
  const nlohmann::json searches = tuned_searches(trained_.file());
  if (!searches.contains(lm_key_)) return {};
  const auto number = [&](const char* key) { return searches.at(lm_key_).at(key).get<double>(); };
  return {.lm = {.weight = number("lm_weight"),
                 .word_bonus = number("word_bonus"),
                 .unknown_penalty = number("unknown_penalty")},
          .decoder = number("decoder_weight")};
} catch (const nlohmann::json::exception& error) {
  throw std::runtime_error(tuning_beside(trained_.file()).string() +
                           " is not as `speech tune` wrote it, so delete it: " + error.what());
}

std::filesystem::path Decoding::save_weights() const {
  nlohmann::json searches = tuned_searches(trained_.file());
  searches[lm_key_] = {{"lm_weight", weights_.lm.weight},
                       {"word_bonus", weights_.lm.word_bonus},
                       {"unknown_penalty", weights_.lm.unknown_penalty},
                       {"decoder_weight", weights_.decoder}};
  const std::filesystem::path path = tuning_beside(trained_.file());
  const std::string temporary = path.string() + ".new";
  std::ofstream file(temporary);
  file << nlohmann::json{{"model_crc32", checksum_of(trained_.file())}, {"searches", searches}}.dump(2) << '\n';
  file.close();
  if (!file) throw std::runtime_error("cannot write " + temporary);
  std::filesystem::rename(temporary, path);
  return path;
}

}  // namespace speech
