// Tokenizers, chat templates and ARPA files: each is read, and then used.
#include <ragtag/ngram.hpp>
#include <ragtag/tokenizer.hpp>

#include "fuzz.hpp"

namespace {

void tokenizer(std::string_view input) {
  written("tokenizer.json", input);
  const rt::Tokenizer tokens(rt::ModelFolder("."));
  tokens.decode(tokens.encode("The caf\u00e9's  2 cats\n<s>\u8a9e", {.parse_special = true}), {.keep_special = true});
}

void chat(std::string_view input) {
  written("chat_template.jinja", input);
  rt::ChatTemplate(rt::ModelFolder(".")).render({{"system", " Be brief. "}, {"user", "caf\u00e9"}, {"assistant", ""}});
}

void arpa(std::string_view input) {
  const rt::NgramScorer scorer(rt::NgramModel(written("lm.arpa", input)), std::vector<std::string>{"a", "b", "c", " "});
  rt::ctc_beam_search<Words>(rt::zeros<float, Batch, Time, rt::WithBlank<B>>(rt::Lengths<Time>{6}),
                             {.scorer = &scorer});
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz({{"tokenizer", tokenizer}, {"chat", chat}, {"arpa", arpa}}, data, size);
}
