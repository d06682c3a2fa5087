// The first values of parameters, by TensorFlow's names.
#pragma once

#include "ragtag/module/initializer.hpp"
#include "ragtag/netdict/build/tokens.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// "name(1, key='word')" as an object, with the name under "class" and unnamed arguments under "0", "1", ...
inline Json parse_call(const std::string& call) {
  Tokens tokens(call);
  Json parsed{{"class", tokens.name()}};
  const auto literal = [&]() -> Json {
    const double sign = tokens.accept("-") ? -1 : 1;
    if (const auto number = tokens.number()) return sign * *number;
    if (const auto word = tokens.quoted()) return *word;
    return nullptr;
  };
  for (int position = 0, open = tokens.accept("(") ? 1 : 0; open == 1 && !tokens.accept(")"); ++position) {
    if (position > 0) tokens.expect(",");
    Json value = literal();
    const std::string key = value.is_null() ? tokens.name() : std::to_string(position);
    if (value.is_null()) {
      tokens.expect("=");
      value = literal();
    }
    if (value.is_null()) tokens.reject("a number, or a word in quotes");
    parsed[key] = value;
  }
  tokens.expect_end();
  return parsed;
}

inline Initializer truncated_normal(double mean, double deviation) {
  return [=](std::span<double> values, Fans, Rng& rng) {
    for (double& value : values) {
      do value = rng.normal();
      while (std::abs(value) > 2);
      value = mean + deviation * value;
    }
  };
}

/// TensorFlow's initialisers, for its layout of weights: [kernel..., in, out].
inline Initializer initializer_of(const Json& given, const List<Int>& shape) {
  if (!given.is_string() && !given.is_object()) return init::constant(as_number(given, "an initialiser"));
  const Json spec = given.is_string() ? parse_call(given.get<std::string>()) : given;
  Options o(&spec, "an initialiser");
  std::string kind = lower_case(o.word("class"));
  std::erase(kind, '_');
  if (kind.ends_with("initializer")) kind.resize(kind.size() - 11);
  const auto number = [&](const char* key, const char* position, double otherwise) {
    return o.number(key, o.number(position, otherwise));
  };

  double size = 1;
  for (const Int each : shape) size *= static_cast<double>(each);
  const auto last = [&](Int i) {
    return shape.empty() ? 1.0 : static_cast<double>(shape[larger(shape.size() - i, 0)]);
  };
  const double fan_in = shape.size() < 2 ? size : size / last(1), fan_out = shape.size() < 2 ? size : size / last(2);
  const auto scaled = [&](double scale, const std::string& mode, const std::string& distribution) {
    const double deviation = std::sqrt(scale / (mode == "fan_in"    ? fan_in
                                                : mode == "fan_out" ? fan_out
                                                                    : (fan_in + fan_out) / 2));
    constexpr double kept_by_truncation = 0.87962566103423978;
    if (distribution == "uniform") return init::uniform(-std::sqrt(3) * deviation, std::sqrt(3) * deviation);
    return distribution == "untruncated_normal" ? init::normal(0, deviation)
                                                : truncated_normal(0, deviation / kept_by_truncation);
  };
  const std::map<std::string, std::function<Initializer()>> kinds{
      {"zeros", [] { return init::constant(0); }},
      {"ones", [] { return init::constant(1); }},
      {"constant", [&] { return init::constant(number("value", "0", 0)); }},
      {"glorotuniform", [&] { return scaled(1, "fan_avg", "uniform"); }},
      {"xavier", [&] { return scaled(1, "fan_avg", "uniform"); }},
      {"glorotnormal", [&] { return scaled(1, "fan_avg", "normal"); }},
      {"heuniform", [&] { return scaled(2, "fan_in", "uniform"); }},
      {"henormal", [&] { return scaled(2, "fan_in", "normal"); }},
      {"lecunnormal", [&] { return scaled(1, "fan_in", "normal"); }},
      {"randomuniform", [&] { return init::uniform(number("minval", "0", 0), number("maxval", "1", 1)); }},
      {"randomnormal", [&] { return init::normal(number("mean", "0", 0), number("stddev", "1", 1)); }},
      {"truncatednormal", [&] { return truncated_normal(number("mean", "0", 0), number("stddev", "1", 1)); }},
      {"orthogonal",
       [&]() -> Initializer {
         return [gain = number("gain", "0", 1), rows = static_cast<Int>(size / last(1))](
                    std::span<double> values, Fans, Rng& rng) { init::orthogonal(gain)(values, {1, 1, rows}, rng); };
       }},
      {"variancescaling", [&] {
         return scaled(number("scale", "0", 1), o.one_of("mode", "fan_in fan_out fan_avg", "fan_in"),
                       o.one_of("distribution", "uniform normal truncated_normal untruncated_normal", "normal"));
       }}};
  Initializer chosen = look_up(kinds, kind, "initialiser")();
  o.check_all_used();
  return chosen;
}

}  // namespace RAGTAG_NAMESPACE::detail::net
