// A tokenizer's first stage: rewrites text into the form that its vocabulary was learned on.
//
// The tokenizers package knows older releases of Unicode than ICU does, and takes later characters for unassigned.
// Models were trained that way, so the classes here name the same releases.
#pragma once

#include <unicode/uniset.h>

#include <functional>

#include "ragtag/text/tokenizer/character_map.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

using Rewrite = std::function<std::string(std::string_view)>;

/// `rules` is "nfc" or "nfkc".
inline Rewrite normal_form(const char* rules, UNormalization2Mode mode) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* const form = icu::Normalizer2::getInstance(nullptr, rules, mode, status);
  const auto known = std::make_shared<icu::UnicodeSet>(icu::UnicodeString(u"[:age=9.0:]"), status);
  if (U_FAILURE(status)) fail("cannot normalise text: ", u_errorName(status));
  known->freeze();
  return [form, known](std::string_view text) {
    UErrorCode own_status = U_ZERO_ERROR;
    std::string result;
    icu::StringByteSink<std::string> sink(&result);
    const icu::StringPiece source(text.data(), static_cast<int>(text.size()));
    icu::FilteredNormalizer2(*form, *known).normalizeUTF8(/*options=*/0, source, sink, /*edits=*/nullptr, own_status);
    if (U_FAILURE(own_status)) fail("cannot normalise text: ", u_errorName(own_status));
    return result;
  };
}

inline Rewrite replacing(const Pattern& pattern, const std::string& replacement) {
  return [pattern, replacement](std::string_view text) { return pattern.replace(text, replacement); };
}

inline Rewrite removing(const std::string& expression) { return replacing(Pattern(expression), ""); }

inline Rewrite stripping(bool left, bool right) {
  return [left, right](std::string_view text) {
    if (left) text = without_leading(text, is_white_space);
    return std::string(right ? without_trailing(text, is_white_space) : text);
  };
}

inline Rewrite prepending(const std::string& prefix) {
  return [prefix](std::string_view text) { return text.empty() ? "" : prefix + std::string(text); };
}

/// Chinese is written without spaces, so BERT makes each of its characters a word.
inline Rewrite spacing_chinese() {
  const Pattern chinese(R"([\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F})"
                        R"(\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])");
  return [chinese](std::string_view text) {
    std::string spaced;
    for (const Stretch& stretch : chinese.stretches(text)) {
      const char* const space = stretch.is_match ? " " : "";
      spaced.append(space).append(stretch.text).append(space);
    }
    return spaced;
  };
}

class Normalizer {
 public:
  explicit Normalizer(const ModelConfig& config) {
    for (const ModelConfig& step : steps_of(config, "normalizers")) {
      const auto type = step.get<std::string>("type");
      if (type == "BertNormalizer") add_berts_steps(step);
      else steps_.push_back(rewrite_of(type, step));
    }
  }

  std::string operator()(std::string_view text) const {
    std::string result(text);
    for (const Rewrite& step : steps_) {
      result = step(result);
      check_growth(result.size(), text.size());
    }
    return result;
  }

 private:
  static Rewrite rewrite_of(const std::string& type, const ModelConfig& step) {
    if (type == "NFC") return normal_form("nfc", UNORM2_COMPOSE);
    if (type == "NFD") return normal_form("nfc", UNORM2_DECOMPOSE);
    if (type == "NFKC") return normal_form("nfkc", UNORM2_COMPOSE);
    if (type == "NFKD") return normal_form("nfkc", UNORM2_DECOMPOSE);
    if (type == "Lowercase") return lower_case;
    if (type == "StripAccents") return removing(R"([\p{M}&&\p{age=9.0}])");
    if (type == "Strip") return stripping(step.get<bool>("strip_left"), step.get<bool>("strip_right"));
    if (type == "Prepend") return prepending(step.get<std::string>("prepend"));
    if (type == "Replace") return replacing(Pattern::of(step), step.get<std::string>("content"));
    if (type == "Precompiled") return CharacterMap(step);
    refuse_step(step, "normalizer");
  }

  void add_berts_steps(const ModelConfig& step) {
    if (step.get("clean_text", true)) {
      steps_.push_back(removing(R"([[[\p{Cc}\p{Cf}\p{Co}\uFFFD]&&\p{age=8.0}]--[\t\n\r]])"));
      steps_.push_back(replacing(Pattern(R"(\s)"), " "));
    }
    if (step.get("handle_chinese_chars", true)) steps_.push_back(spacing_chinese());
    const bool lowers = step.get("lowercase", true);
    if (step.get("strip_accents", lowers)) {
      steps_.push_back(normal_form("nfc", UNORM2_DECOMPOSE));
      // Those that are listed have changed their category since.
      steps_.push_back(removing(R"([[[\p{Mn}\u1734]&&\p{age=8.0}]--[\u1885\u1886\uA9BD\x{111C9}]])"));
    }
    if (lowers) steps_.emplace_back(lower_case);
  }

  std::vector<Rewrite> steps_;
};

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
