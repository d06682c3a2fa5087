// From text to ids, through the stages that tokenizer.json describes:
//
//   added tokens -> normalizer -> added tokens that are normalised -> pre-tokenizer -> model -> post-processor
#pragma once

#include "ragtag/text/tokenizer/added_tokens.hpp"
#include "ragtag/text/tokenizer/bpe.hpp"
#include "ragtag/text/tokenizer/pre_tokenizer.hpp"
#include "ragtag/text/tokenizer/unigram.hpp"
#include "ragtag/text/tokenizer/word_piece.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

/// The special tokens that a post-processor puts round a text, such as BERT's [CLS] and [SEP].
struct Frame {
  std::vector<int> before, after;

  Frame(const ModelConfig& config, const TokenTable& table) {
    for (const ModelConfig& step : steps_of(config, "processors")) {
      const auto type = step.get<std::string>("type");
      if (type == "TemplateProcessing") {
        add_template(step);
      } else if (type == "BertProcessing" || type == "RobertaProcessing") {
        before.insert(before.begin(), step.get<std::pair<std::string, int>>("cls").second);
        after.push_back(step.get<std::pair<std::string, int>>("sep").second);
      } else if (type != "ByteLevel") {  // which changes only offsets
        refuse_step(step, "post-processor");
      }
    }
    const auto is_known = [&](int id) { return table.has(id); };
    if (!std::all_of(before.begin(), before.end(), is_known) || !std::all_of(after.begin(), after.end(), is_known))
      config.reject("puts a token round each text that its vocabulary lacks");
  }

 private:
  void add_template(const ModelConfig& step) {
    std::vector<int> outer;
    int texts = 0;
    for (const ModelConfig& item : step.sections("single")) {
      if (item.has("Sequence")) {
        ++texts;
        continue;
      }
      const auto name = item.section("SpecialToken").get<std::string>("id");
      for (const int id : step.section("special_tokens").section(name).get<std::vector<int>>("ids"))
        (texts == 0 ? outer : after).push_back(id);
    }
    if (texts != 1) step.reject("has a template for a single text that does not hold the text once");
    before.insert(before.begin(), outer.begin(), outer.end());
  }
};

class Encoder {
 public:
  TokenTable table;
  Frame frame;

  explicit Encoder(const ModelConfig& file)
      : table(file),
        frame(file.section("post_processor"), table),
        normalizer_(file.section("normalizer")),
        added_(file, nullptr),
        normalized_added_(file, &normalizer_),
        pre_tokenizer_(file.section("pre_tokenizer")),
        model_(model_of(file.section("model"))) {}

  /// Without the frame. Text becomes a special token only where `allows_special(offset)`.
  std::vector<int> encode(std::string_view text, const std::function<bool(std::size_t)>& allows_special) const {
    std::vector<int> ids;
    for (const Segment& segment : added_.split(text, allows_special)) {
      if (segment.id) {
        ids.push_back(*segment.id);
        continue;
      }
      const auto offset = static_cast<std::size_t>(segment.text.data() - text.data());
      const std::string normal = normalizer_(segment.text);
      for (const Segment& part : normalized_added_.split(normal, [&](std::size_t) { return allows_special(offset); })) {
        if (part.id) ids.push_back(*part.id);
        const bool is_at_start = offset == 0 && part.text.data() == normal.data();
        for (const Word& word : pre_tokenizer_({std::string(part.text), is_at_start})) model_(word.text, ids);
      }
    }
    return ids;
  }

  /// What a decoder starts from.
  const std::string& spelling(int id) const {
    const auto found = normalized_added_.respelled().find(id);
    return found != normalized_added_.respelled().end() ? found->second : table.text(id);
  }

  /// A user's text on its way through a template gets a mark wherever a special token could start in it.
  std::string guarded(std::string_view text) const {
    if (normalized_added_.has_special())
      fail("chat: the tokenizer has special tokens that are 'normalized', which is not implemented");
    std::string marked;
    for (; !text.empty(); text.remove_prefix(1)) {
      if (added_.may_start_special(text)) marked += guard;
      marked += text[0];
    }
    return marked;
  }

  /// Special tokens count wherever there is no such mark.
  std::vector<int> encode_guarded(std::string_view marked) const {
    std::string plain;
    std::vector<std::size_t> offsets;
    for (const char byte : marked) {
      if (byte == guard) offsets.push_back(plain.size());
      else plain += byte;
    }
    check_utf8("chat", plain);
    return encode(plain, [&](std::size_t at) { return !std::binary_search(offsets.begin(), offsets.end(), at); });
  }

 private:
  using Model = std::function<void(std::string_view word, std::vector<int>& ids)>;

  static constexpr char guard = '\xFF';  // no UTF-8 text has this byte

  Model model_of(const ModelConfig& model) const {
    // Older files name no type.
    const char* const implied = model.has("merges") ? "BPE" : model.has("unk_token") ? "WordPiece" : "Unigram";
    const auto type = model.get<std::string>("type", implied);
    if (type == "BPE") return Bpe(model, table);
    if (type == "WordPiece") return WordPiece(model, table);
    if (type == "Unigram") return Unigram(model, table);
    refuse_step(model, "model");
  }

  Normalizer normalizer_;
  AddedTokens added_, normalized_added_;
  PreTokenizer pre_tokenizer_;
  Model model_;
};

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
