// `generate`: prints a model's text as it comes, and then its speed.
#pragma once

#include <chrono>
#include <ragtag/models/text_generator.hpp>

#include "arguments.hpp"

namespace text {

inline void apply_arguments(const GenerateArguments& arguments, rt::GenerateOptions& options) {
  if (arguments.max_tokens) options.max_tokens = arguments.max_tokens;
  options.results = 1;
  options.beam = arguments.beam;
  options.sample = arguments.sample || arguments.temperature || arguments.top_k || arguments.top_p;
  options.seed = rt::Seed{arguments.seed};
  options.temperature = arguments.temperature.value_or(options.temperature);
  options.top_k = arguments.top_k.value_or(options.top_k);
  options.top_p = arguments.top_p.value_or(options.top_p);
  options.repetition_penalty = arguments.repetition_penalty.value_or(options.repetition_penalty);
}

/// The first token comes from reading the prompt, and each later one from a step.
class Stopwatch {
 public:
  void count_token() {
    last_ = seconds();
    if (tokens_++ == 0) first_ = last_;
  }

  /// A beam gives its tokens only at the end, so there the two parts cannot be told apart.
  void report(std::size_t prompt_tokens, bool has_beam) const {
    if (has_beam || tokens_ < 2) {
      std::fprintf(stderr, "read %zu tokens and wrote %d in %.3f s\n", prompt_tokens, tokens_, seconds());
      return;
    }
    std::fprintf(stderr, "read %zu tokens at %.1f tokens/s, wrote %d at %.1f tokens/s\n", prompt_tokens,
                 static_cast<double>(prompt_tokens) / first_, tokens_, (tokens_ - 1) / (last_ - first_));
  }

 private:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double first_ = 0;
  double last_ = 0;
  int tokens_ = 0;
};

template <class E>
void run(const GenerateArguments& arguments) {
  rt::models::TextGenerator<E> generator(arguments.model.folder, arguments.model.options);
  if (arguments.lora) rt::load_lora(generator.model, *arguments.lora);
  apply_arguments(arguments, generator.options);
  generator.stop_strings.insert(generator.stop_strings.end(), arguments.stop.begin(), arguments.stop.end());
  std::vector<rt::ChatMessage> messages{{"user", arguments.prompt}};
  if (arguments.system) messages.insert(messages.begin(), {"system", *arguments.system});

  Stopwatch stopwatch;
  generator.options.on_token = [&](std::int64_t, int) {
    stopwatch.count_token();
    return std::ferror(stdout) == 0;
  };
  const auto print = [](std::string_view piece) {
    std::fwrite(piece.data(), 1, piece.size(), stdout);
    std::fflush(stdout);
  };
  const auto written = arguments.chat ? generator.chat(messages, print) : generator.complete(arguments.prompt, print);
  print("\n");
  stopwatch.report(written.prompt_tokens, arguments.beam > 1);
}

}  // namespace text
