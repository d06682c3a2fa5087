// From tokens back to text. Each step takes the tokens as they come, and holds back what a later one may still change,
// so that a text is the same whether it is decoded at once or piece by piece.
#pragma once

#include <charconv>

#include "ragtag/text/tokenizer/pre_tokenizer.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

using Pieces = std::vector<std::string>;

/// Rewrites the next pieces in place, and if they are the last, lets go of all that it holds. A copy has its own state.
using DecodeStep = std::function<void(Pieces&, bool are_last)>;

/// A step that holds nothing back: `rewrite(piece, is_first)`.
inline DecodeStep for_each_piece(const std::function<std::string(const std::string&, bool)>& rewrite) {
  return [rewrite, is_first = true](Pieces& pieces, bool) mutable {
    for (std::string& piece : pieces) piece = rewrite(piece, std::exchange(is_first, false));
  };
}

/// A token may end within a character.
inline DecodeStep from_byte_level() {
  return [held = std::string()](Pieces& pieces, bool are_last) mutable {
    for (const std::string& piece : pieces) held += ByteAlphabet::get().read(piece);
    const std::size_t ready = are_last ? held.size() : complete_length(held);
    pieces = {repaired_utf8(held.substr(0, ready))};
    held.erase(0, ready);
  };
}

/// The byte for which a token such as <0x0A> stands.
inline std::optional<char> byte_of(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return {};
  unsigned char byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return {};
  return static_cast<char>(byte);
}

/// A run of such tokens becomes text if all of it is UTF-8, and else a U+FFFD for each.
inline DecodeStep from_byte_fallback() {
  return [run = std::string()](Pieces& pieces, bool are_last) mutable {
    Pieces decoded;
    const auto end_run = [&] {
      if (valid_length(run) < run.size()) decoded.insert(decoded.end(), run.size(), std::string(replacement_character));
      else if (!run.empty()) decoded.push_back(run);
      run.clear();
    };
    for (const std::string& piece : pieces) {
      if (const std::optional<char> byte = byte_of(piece)) {
        run += *byte;
      } else {
        end_run();
        decoded.push_back(piece);
      }
    }
    if (are_last) end_run();
    pieces = std::move(decoded);
  };
}

/// Takes away the spaces before English punctuation and contractions.
inline std::string cleaned_up(std::string piece) {
  constexpr std::pair<std::string_view, std::string_view> rules[] = {
      {" .", "."},   {" ?", "?"},           {" !", "!"},   {" ,", ","},     {" ' ", "'"},   {" n't", "n't"},
      {" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  for (const auto& [from, to] : rules) piece = replaced(piece, from, to);
  return piece;
}

inline DecodeStep from_word_pieces(const std::string& prefix, bool cleans_up) {
  return for_each_piece([=](const std::string& piece, bool is_first) {
    const std::string joined = is_first ? piece : piece.starts_with(prefix) ? piece.substr(prefix.size()) : " " + piece;
    return cleans_up ? cleaned_up(joined) : joined;
  });
}

inline DecodeStep from_metaspace(const std::string& mark, bool was_prepended) {
  return for_each_piece([=](const std::string& piece, bool is_first) {
    return replaced(piece, mark, is_first && was_prepended ? "" : " ");
  });
}

/// Drops up to so many of a character from the start of each piece, or if they are fused, of the whole text.
inline DecodeStep stripping_start(const std::string& character, std::int64_t count, bool are_fused) {
  return [=, left = count](Pieces& pieces, bool) mutable {
    for (std::string& piece : pieces) {
      if (!are_fused) left = count;
      for (; left > 0 && piece.starts_with(character); --left) piece.erase(0, character.size());
      if (!piece.empty()) left = 0;
    }
  };
}

/// Without a decoder, tokens are joined by spaces.
inline std::vector<DecodeStep> decode_steps(const ModelConfig& config) {
  if (config.json().empty())
    return {for_each_piece([](const std::string& piece, bool is_first) { return is_first ? piece : " " + piece; })};
  std::vector<DecodeStep> steps;
  bool are_fused = false;  // the later steps take all pieces for one
  for (const ModelConfig& step : steps_of(config, "decoders")) {
    const auto type = step.get<std::string>("type");
    if (type == "Strip") {
      step.expect("stop", 0);
      steps.push_back(stripping_start(step.get<std::string>("content"), step.count("start", 0, 1 << 10), are_fused));
    } else if (type == "Fuse") {
      are_fused = true;
    } else if (are_fused) {
      step.reject("has the decoder '" + type + "' after its tokens are joined, which is not implemented");
    } else if (type == "ByteLevel") {
      steps.push_back(from_byte_level());
      are_fused = true;
    } else if (type == "ByteFallback") {
      steps.push_back(from_byte_fallback());
    } else if (type == "WordPiece") {
      steps.push_back(from_word_pieces(step.get<std::string>("prefix"), step.get<bool>("cleanup")));
    } else if (type == "Metaspace") {
      steps.push_back(from_metaspace(step.get<std::string>("replacement"), prepend_scheme_of(step) != "never"));
    } else if (type == "Replace") {
      steps.push_back(for_each_piece([pattern = Pattern::of(step), to = step.get<std::string>("content")](
                                         const std::string& piece, bool) { return pattern.replace(piece, to); }));
    } else {
      refuse_step(step, "decoder");
    }
  }
  return steps;
}

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
