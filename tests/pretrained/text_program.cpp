// The commands `embed` and `generate`.
#include <ragtag/text.hpp>

#include "fixtures.hpp"

namespace {

Outcome text_program(const ScratchFolder& folder, const std::string& arguments) {
  return run_program(folder, TEXT_PROGRAM, arguments);
}

Values numbers_in(const std::string& printed) {
  Values numbers;
  for (const std::string& word : rt::split_words(printed)) numbers.push_back(std::stod(word));
  return numbers;
}

}  // namespace

TEST_CASE("embed prints a vector for each line") {
  const ScratchFolder folder;
  const Json& texts = expected_of("bert")["texts"];
  folder.write("lines", "\n \r\n" + texts[2].get<std::string>());
  const Outcome outcome = text_program(folder, "embed" + quoted(model_fixture("bert")) + " lines");
  Values expected = expected_of("bert")["vectors"];
  expected.resize(expected.size() / texts.size() * 3);
  check_close(numbers_in(outcome.out), expected, tolerance<float>);
  CHECK(std::ranges::count(outcome.out, '\n') == 3);
  check_message(text_program(folder, "embed" + quoted(model_fixture("bert")) + " absent").errors, "absent");
  check_message(text_program(folder, "embed" + quoted(model_fixture("chat")) + " lines").errors,
                "architecture, 'llama'");
}

TEST_CASE("generate is greedy unless it is asked to sample, and gives its speed") {
  const PatchedFolder folder("models/chat", "generation_config.json", {{"do_sample", true}});
  const auto with = [&](const std::string& more) {
    return text_program(folder, "generate . --prompt 'the cat' " + more);
  };
  const std::string greedy = expected_of("chat")["completed"].get<std::string>() + "\n";
  CHECK(with("").out == greedy);
  CHECK(with("--chat").out == expected_of("chat")["answered"].get<std::string>() + "\n");
  CHECK(with("--top-k 1").out == greedy);
  CHECK(with("--sample").out != greedy);
  check_message(with("--max-tokens 5 --int8").errors, "tokens/s, wrote 5 at ");
  check_message(with("--max-tokens 0").errors, "max_tokens must be positive");
  check_message(with("--lora" + quoted(model_fixture("lora"))).errors, "does not fit the model");
  const Outcome elsewhere = with("--device tpu");
  CHECK_FALSE(elsewhere.succeeded);
  check_message(elsewhere.errors, "--device: it must be cpu or cuda");
}
