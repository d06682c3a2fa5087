// The words of a formula or of an initialiser, in Python's syntax.
#pragma once

#include "ragtag/core/parse_number.hpp"
#include "ragtag/netdict/json.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

class Tokens {
 public:
  explicit Tokens(std::string_view formula) : formula_(formula) {
    if (std::ssize(formula) > max_formula_bytes) fail("a formula may have ", max_formula_bytes, " bytes");
  }

  bool accept(std::string_view symbol) {
    if (!rest().starts_with(symbol)) return false;
    position_ += symbol.size();
    return true;
  }
  void expect(std::string_view symbol) {
    if (!accept(symbol)) reject(text("'", symbol, "'"));
  }
  void expect_end() {
    if (!rest().empty()) reject("the end");
  }

  std::optional<double> number() {
    const std::string_view digits = rest();
    double value = 0;
    if (digits.find_first_of("0123456789.") != 0) return {};
    const auto [end, error] = parse_number(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{}) reject("a number");
    position_ += static_cast<std::size_t>(end - digits.data());
    return value;
  }

  /// Without a module in front: "tf.nn.relu" is "relu".
  std::string name() {
    std::string_view word =
        rest().substr(0, rest().find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."));
    if (word.empty()) reject("a number or a name");
    position_ += word.size();
    for (const std::string_view prefix : {"tf.", "nn.", "math.", "numpy.", "np."})
      word.remove_prefix(word.starts_with(prefix) ? prefix.size() : 0);
    return std::string(word);
  }

  std::optional<std::string> quoted() {
    const std::string_view all = rest();
    if (all.find_first_of("'\"") != 0) return {};
    const std::size_t end = all.find(all[0], 1);
    if (end == std::string_view::npos) reject("a closing quote");
    position_ += end + 1;
    return std::string(all.substr(1, end - 1));
  }

  [[noreturn]] void reject(std::string_view expected) const {
    fail("expected ", expected, " at character ", position_ + 1, " of '", formula_.substr(0, 200), "'");
  }

 private:
  std::string_view rest() {
    position_ = std::min(formula_.find_first_not_of(" \t\r\n", position_), formula_.size());
    return formula_.substr(position_);
  }

  std::string_view formula_;
  std::size_t position_ = 0;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
