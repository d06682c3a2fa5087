// A regular expression of ICU's, on UTF-8 text.
#pragma once

#include <unicode/regex.h>

#include "ragtag/data/model_config.hpp"
#include "ragtag/text/tokenizer/utf8.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

/// A stretch of a text, which a pattern matches or which lies between two matches.
struct Stretch {
  std::string_view text;
  bool is_match;
};

/// Copies share the compiled form, and threads may share one.
class Pattern {
 public:
  /// The flags give `^`, `$` and `.` the meaning that they have in Oniguruma, for which tokenizers' files are written.
  explicit Pattern(const std::string& expression, std::uint32_t flags = UREGEX_MULTILINE | UREGEX_UNIX_LINES) {
    if (expression.size() > 16384) fail("a regular expression may have 16384 bytes");
    UErrorCode status = U_ZERO_ERROR;
    compiled_.reset(icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(expression), flags, status));
    if (U_FAILURE(status)) fail("cannot compile the regular expression ", expression, ": ", u_errorName(status));
  }

  static Pattern literal(const std::string& text) { return Pattern(text, UREGEX_LITERAL); }

  /// That of a step in tokenizer.json.
  static Pattern of(const ModelConfig& step) {
    const ModelConfig pattern = step.section("pattern");
    const bool is_literal = pattern.has("String");
    const auto expression = pattern.get<std::string>(is_literal ? "String" : "Regex");
    try {
      return is_literal ? literal(expression) : Pattern(expression);
    } catch (const Error& error) {
      step.reject(text("has a bad pattern: ", error.what()));
    }
  }

  /// All of the text, in order.
  std::vector<Stretch> stretches(std::string_view whole) const {
    std::vector<Stretch> found;
    if (whole.empty()) return found;
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUTextPointer input(utext_openUTF8(nullptr, whole.data(), static_cast<Int>(whole.size()), &status));
    const std::unique_ptr<icu::RegexMatcher> matcher(compiled_->matcher(status));
    std::size_t done = 0;
    if (U_SUCCESS(status)) {
      matcher->setStackLimit(0, status);  // a long run of spaces needs more than the default
      // In units of 10,000 steps. A published pattern takes a few steps for each byte.
      matcher->setTimeLimit(static_cast<int>(smaller(100 + std::ssize(whole) / 10, INT32_MAX)), status);
      matcher->reset(input.getAlias());
    }
    while (U_SUCCESS(status) && matcher->find(status) != 0) {
      const auto start = static_cast<std::size_t>(matcher->start64(status));
      const auto end = static_cast<std::size_t>(matcher->end64(status));
      if (start > done) found.push_back({whole.substr(done, start - done), false});
      found.push_back({whole.substr(start, end - start), true});
      done = end;
    }
    if (status == U_REGEX_TIME_OUT) fail("the tokenizer has a regular expression that backtracks too much");
    if (U_FAILURE(status)) fail("cannot match a regular expression: ", u_errorName(status));
    if (done < whole.size()) found.push_back({whole.substr(done), false});
    return found;
  }

  std::string replace(std::string_view whole, std::string_view replacement) const {
    std::string result;
    for (const Stretch& stretch : stretches(whole)) {
      result += stretch.is_match ? replacement : stretch.text;
      check_growth(result.size(), whole.size());
    }
    return result;
  }

 private:
  std::shared_ptr<const icu::RegexPattern> compiled_;
};

/// A part of tokenizer.json is one step, or a "Sequence" of them under `key`, or absent.
inline std::vector<ModelConfig> steps_of(const ModelConfig& part, const std::string& key) {
  if (part.json().empty()) return {};
  if (part.get<std::string>("type") != "Sequence") return {part};
  std::vector<ModelConfig> steps;
  for (const ModelConfig& inner : part.sections(key)) {
    for (ModelConfig& step : steps_of(inner, key)) steps.push_back(std::move(step));
    if (steps.size() > 64) part.reject("has more than 64 " + key);
  }
  return steps;
}

[[noreturn]] inline void refuse_step(const ModelConfig& step, const char* kind) {
  step.reject(text("has the ", kind, " '", step.get<std::string>("type"), "', which is not implemented"));
}

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
