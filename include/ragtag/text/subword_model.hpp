// Subword units, learnt and applied by SentencePiece (Kudo and Richardson, 2018).
#pragma once

#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <memory>

#include "ragtag/data/transcripts/vocabulary.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::Subwords::train`.
struct SubwordOptions {
  std::int64_t size = 256;                 ///< the most units, with the single characters; a small text may give fewer
  std::int64_t most_transcripts = 20'000;  ///< of more, so many are taken at even steps; all give their characters
};

namespace detail {

class SentenceList : public sentencepiece::SentenceIterator {
 public:
  std::vector<std::string> sentences;

  bool done() const override { return next_ >= sentences.size(); }
  void Next() override { ++next_; }
  const std::string& value() const override { return sentences[next_]; }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::size_t next_ = 0;
};

}  // namespace detail

/// A SentencePiece model. Copies are cheap, and threads may share one.
class Subwords {
 public:
  /// From `bytes()`, or the contents of a `.model` file that `spm_train` wrote. Throws if they are neither.
  explicit Subwords(std::string_view bytes) {
    const auto processor = std::make_shared<sentencepiece::SentencePieceProcessor>();
    if (const auto status = processor->LoadFromSerializedProto(bytes); !status.ok())
      detail::fail("Subwords: this is not a SentencePiece model: ", status.ToString());
    for (int piece = 0; piece < processor->GetPieceSize(); ++piece) {
      if (processor->IsByte(piece)) detail::fail("Subwords: a model with byte_fallback is not supported");
    }
    processor_ = processor;
  }

  /// Learns units by byte-pair encoding (Sennrich and others, 2016), of transcripts with one space between words. Every
  /// character of theirs is a unit too, and nothing is normalised. The same transcripts give the same units.
  static Subwords train(const std::vector<std::string>& transcripts, const SubwordOptions& options = {}) {
    check_positive("Subwords", "most_transcripts", options.most_transcripts);
    const Vocabulary characters = Vocabulary::from_transcripts(Units::characters, transcripts);
    std::string alphabet;
    std::int64_t least = 1;  // the mark of a word's start
    for (const std::string& character : characters.entries()) {
      if (character == "\u2581" || character == "\u2585")
        detail::fail("Subwords: a transcript has '", character, "', which SentencePiece keeps for itself");
      if (character == " ") continue;
      alphabet += character;
      ++least;
    }
    if (alphabet.empty()) detail::fail("Subwords: the transcripts have no words");
    if (options.size < least)
      detail::fail("Subwords: the transcripts' characters need ", least, " units, but the size is ", options.size);

    // SentencePiece ends the program if a required character is in no sentence, or a word has over 65535 characters.
    detail::SentenceList sample;
    sample.sentences = characters.entries();
    const auto step = static_cast<std::size_t>(detail::ceil_div(std::ssize(transcripts), options.most_transcripts));
    for (std::size_t i = 0; i < transcripts.size(); i += step) sample.sentences.push_back(transcripts[i]);
    const std::unordered_map<std::string, std::string> flags{
        {"model_type", "bpe"},
        {"vocab_size", std::to_string(options.size + 1)},  // with <unk>
        {"hard_vocab_limit", "false"},
        {"character_coverage", "1"},
        {"required_chars", alphabet},
        {"normalization_rule_name", "identity"},
        {"max_sentence_length", "65000"},
        {"split_by_unicode_script", "false"},
        {"unk_piece", "<no piece>"},  // a transcript may have "<unk>"
        {"bos_id", "-1"},
        {"eos_id", "-1"},
        {"num_threads", "1"},
        {"minloglevel", "2"}};
    std::string bytes;
    if (const auto status = sentencepiece::SentencePieceTrainer::Train(flags, &sample, &bytes); !status.ok())
      detail::fail("Subwords: cannot learn units: ", status.ToString());
    return Subwords(bytes);
  }

  /// The model as SentencePiece saves it.
  std::string bytes() const { return processor_->serialized_model_proto(); }

  /// A vocabulary that encodes with this model. Its labels are the pieces in their order, without `<unk>` and controls.
  Vocabulary vocabulary() const {
    std::vector<std::string> pieces;
    for (int piece = 0; piece < processor_->GetPieceSize(); ++piece) {
      if (!processor_->IsUnknown(piece) && !processor_->IsControl(piece))
        pieces.push_back(processor_->IdToPiece(piece));
    }
    const auto split = [processor = processor_](std::string_view transcript) {
      std::vector<std::string> found;
      if (const auto status = processor->Encode(transcript, &found); !status.ok())
        detail::fail("Subwords: cannot split a transcript: ", status.ToString());
      return found;
    };
    return {Units::subwords, std::move(pieces), split};
  }

 private:
  std::shared_ptr<const sentencepiece::SentencePieceProcessor> processor_;
};

}  // namespace RAGTAG_NAMESPACE
