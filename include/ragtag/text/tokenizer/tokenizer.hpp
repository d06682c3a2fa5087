// `rt::Tokenizer`: text to ids and back, as the tokenizers package does it.
#pragma once

#include <span>

#include "ragtag/data/model_folder.hpp"
#include "ragtag/text/tokenizer/decoder.hpp"
#include "ragtag/text/tokenizer/encoder.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::Tokenizer::encode`.
struct EncodeOptions {
  bool add_special = true;                   ///< puts the model's tokens round the text, such as [CLS] and [SEP]
  bool parse_special = false;                ///< lets text such as "<|im_end|>" become that special token
  std::optional<std::int64_t> max_length{};  ///< drops the text's last tokens, to give no more ids than this in all
  bool lower_case = false;                   ///< lowers the text's case first, whatever the normaliser does
};

/// Options of `rt::Tokenizer::decode` and `stream`.
struct DecodeOptions {
  bool keep_special = false;  ///< writes special tokens too
};

/// Decodes ids as they come. What it gives is always whole UTF-8, and joined, is what `Tokenizer::decode` would give.
class TextStream {
 public:
  /// The text that this id completes, which may be none. An id that the tokenizer lacks has no text, since a model may
  /// have spare classes.
  std::string add(int id) {
    const detail::tokenizer::TokenTable& table = encoder_->table;
    if (!table.has(id) || (table.is_special(id) && !options_.keep_special)) return {};
    return through_steps({encoder_->spelling(id)}, /*are_last=*/false);
  }

  /// The text that was held back. Bytes that are no whole character give U+FFFD. More ids may follow.
  std::string flush() { return through_steps({}, /*are_last=*/true); }

 private:
  friend class Tokenizer;

  TextStream(std::shared_ptr<const detail::tokenizer::Encoder> encoder,
             std::vector<detail::tokenizer::DecodeStep> steps, const DecodeOptions& options)
      : encoder_(std::move(encoder)), steps_(std::move(steps)), options_(options) {}

  std::string through_steps(detail::tokenizer::Pieces pieces, bool are_last) {
    if (!pieces.empty()) bytes_read_ += pieces[0].size();
    for (detail::tokenizer::DecodeStep& step : steps_) {
      step(pieces, are_last);
      for (const std::string& piece : pieces) detail::tokenizer::check_growth(piece.size(), bytes_read_);
    }
    return detail::join(pieces, "");
  }

  std::shared_ptr<const detail::tokenizer::Encoder> encoder_;
  std::vector<detail::tokenizer::DecodeStep> steps_;
  DecodeOptions options_;
  std::size_t bytes_read_ = 0;
};

/// A BPE, WordPiece or Unigram tokenizer from tokenizer.json. Copies share their tables, and threads may share one.
class Tokenizer {
 public:
  /// From a folder's tokenizer.json. A step that is not implemented is refused by name.
  explicit Tokenizer(const ModelFolder& folder) : Tokenizer(folder.config("tokenizer.json")) {}

  /// From the contents of such a file.
  explicit Tokenizer(const ModelConfig& file)
      : encoder_(std::make_shared<const detail::tokenizer::Encoder>(file)),
        decoder_(detail::tokenizer::decode_steps(file.section("decoder"))) {}

  /// The ids of a text, which must be UTF-8.
  std::vector<int> encode(std::string_view text, const EncodeOptions& options = {}) const {
    detail::tokenizer::check_utf8("encode", text);
    const std::string lowered = options.lower_case ? detail::tokenizer::lower_case(text) : "";
    std::vector<int> ids =
        encoder_->encode(options.lower_case ? lowered : text, [&](std::size_t) { return options.parse_special; });
    const auto& [before, after] = encoder_->frame;
    const std::int64_t added = options.add_special ? std::ssize(before) + std::ssize(after) : 0;
    if (options.max_length && *options.max_length < added)
      detail::fail("encode: max_length is ", *options.max_length, ", but the special tokens alone are ", added);
    if (options.max_length && std::ssize(ids) + added > *options.max_length)
      ids.resize(static_cast<std::size_t>(*options.max_length - added));
    if (!options.add_special) return ids;
    ids.insert(ids.begin(), before.begin(), before.end());
    ids.insert(ids.end(), after.begin(), after.end());
    return ids;
  }

  /// The text of some ids.
  std::string decode(std::span<const int> ids, const DecodeOptions& options = {}) const {
    TextStream pieces = stream(options);
    std::string text;
    for (const int id : ids) text += pieces.add(id);
    return text + pieces.flush();
  }

  /// For decoding id by id.
  TextStream stream(const DecodeOptions& options = {}) const { return {encoder_, decoder_, options}; }

  /// One more than the greatest id.
  std::int64_t size() const { return encoder_->table.size(); }

  /// The id of a token as the vocabulary spells it, if there is one.
  std::optional<int> id_of(std::string_view token) const { return encoder_->table.find(token); }

 private:
  friend class ChatTemplate;

  std::shared_ptr<const detail::tokenizer::Encoder> encoder_;
  std::vector<detail::tokenizer::DecodeStep> decoder_;
};

}  // namespace RAGTAG_NAMESPACE
