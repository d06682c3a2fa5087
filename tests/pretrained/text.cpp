// From text to vectors and from text to text.
#include <ragtag/models/sentence_embedder.hpp>
#include <ragtag/models/text_generator.hpp>

#include "fixtures.hpp"

namespace {

bool is_missing(const std::string& name) {
  if (fs::exists(fs::path(MODELS) / name)) return false;
  MESSAGE(name, " is not installed");
  return true;
}

}  // namespace

TEST_CASE("vectors are those of sentence-transformers, with its prompt, limits and all ways of pooling") {
  models::SentenceEmbedder embedder(model_fixture("bert"));
  for (const int batch_tokens : {1, 30, 1000}) {
    embedder.batch_tokens = batch_tokens;
    check_close(embedder.embed(expected_of("bert")["texts"]), expected_of("bert")["vectors"].get<Values>());
  }
  CHECK(rt::size<Batch>(embedder.embed({})) == 0);
  check_close(embedder(embedder.tokenize(expected_of("bert")["texts"])), expected_of("bert")["vectors"].get<Values>());
}

TEST_CASE("older pooling files mean the same, and modules that are not implemented are refused") {
  const PatchedFolder folder("models/bert");
  folder.write("1_Pooling/config.json", R"({"pooling_mode_mean_tokens": true, "pooling_mode_cls_token": true})");
  CHECK(models::load_pooling(folder.path()).ways == std::vector{models::Pool::first, models::Pool::mean});
  folder.patch("1_Pooling/config.json", {{"include_prompt", false}});
  CHECK_FAILS(rt::FileError, "'include_prompt' is false", models::load_pooling(folder.path()));
  folder.write("modules.json", R"([{"type": "a.Transformer"}, {"type": "a.Pooling"}, {"type": "a.Dense"}])");
  CHECK_FAILS(rt::FileError, "the unsupported module 'a.Dense'", models::load_pooling(folder.path()));
  fs::remove(folder / "modules.json");
  CHECK(models::load_pooling(folder.path()).ways == std::vector{models::Pool::mean});
}

TEST_CASE("a prompt and a conversation get the transformers package's text, piece by piece") {
  models::TextGenerator generator(model_fixture("chat"));
  std::string streamed;
  const models::Completion whole = generator.complete("the cat", [&](std::string_view piece) {
    CHECK(rt::detail::is_utf8(piece));
    streamed += piece;
  });
  CHECK(whole.text == expected_of("chat")["completed"].get<std::string>());
  CHECK(streamed == whole.text);
  CHECK(generator.chat({{"user", "the cat"}}).text == expected_of("chat")["answered"].get<std::string>());
  CHECK(generator.complete_all({{5}, generator.tokenizer.encode("the cat")})[1].tokens == whole.tokens);

  const std::size_t letter = whole.text.find_first_of("abcdefghijklmnopqrstuvwxyz", 3);
  REQUIRE(letter < whole.text.size() - 8);
  generator.stop_strings = {"never written", whole.text.substr(letter - 2, 3)};
  const models::Completion stopped = generator.complete("the cat");
  CHECK_FALSE(stopped.truncated);
  CHECK((whole.text.starts_with(stopped.text) && stopped.text.size() > letter && stopped.text.size() < letter + 8));
}

TEST_CASE("SmolLM2-135M-Instruct" * doctest::skip()) {
  if (is_missing("SmolLM2-135M-Instruct")) return;
  const Json expected = json_fixture("downloaded.json")["SmolLM2-135M-Instruct"];
  models::TextGenerator generator(fs::path(MODELS) / "SmolLM2-135M-Instruct");
  generator.options.max_tokens = 40;
  CHECK(generator.chat({{"user", expected["question"]}}).text == expected["answer"].get<std::string>());
}

TEST_CASE("all-MiniLM-L6-v2" * doctest::skip()) {
  if (is_missing("all-MiniLM-L6-v2")) return;
  const Json expected = json_fixture("downloaded.json")["all-MiniLM-L6-v2"];
  const models::SentenceEmbedder embedder(fs::path(MODELS) / "all-MiniLM-L6-v2");
  const auto vectors = embedder.embed(expected["texts"]);
  check_close(rt::slice<models::Features>(vectors, {.end = 8}), expected["starts"].get<Values>());
}
