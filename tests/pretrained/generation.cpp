// `rt::generate` under the entries of generation_config.json, against the transformers package.
#include <ragtag/models/text_generator.hpp>

#include "fixtures.hpp"

namespace {

rt::GenerateOptions options_of(const Json& entries) { return models::generate_options({"the file", entries}); }

struct TinyLlama {
  using State = models::llama::Model<>::State;

  models::llama::Model<> model = models::llama::load(model_fixture("llama"));
  std::vector<std::size_t> tokens_read{};  // by each step

  auto generate(const Transcripts& prompts, const rt::GenerateOptions& options) {
    const std::function<Tensor<float, Batch, models::Tokens>(const models::Text&, State&)> step =
        [&](const models::Text& tokens, State& state) {
          tokens_read.push_back(tokens.values().size());
          return model.step(tokens, state);
        };
    return rt::generate(models::text_of(prompts, model.vocabulary()), State{}, step, options);
  }
  auto generate(const rt::GenerateOptions& options) { return generate(expected_of("prompts"), options); }
};

}  // namespace

TEST_CASE("greedy and beam searches on prompts of unequal length give the transformers package's tokens") {
  TinyLlama llama;
  for (const Json& search : expected_of("searches")) {
    CAPTURE(search["config"].dump());
    const auto found = llama.generate(options_of(search["config"]));
    CHECK(lists_of(found.labels) == search["tokens"].get<Transcripts>());
    check_close(found.scores, search["scores"].get<Values>(), 2e-5);
    if (&search != &expected_of("searches")[0]) CHECK(search["tokens"] != expected_of("searches")[0]["tokens"]);
  }
}

TEST_CASE("samples follow the transformers package's distributions") {
  TinyLlama llama;
  for (const Json& draw : expected_of("draws")) {
    CAPTURE(draw["config"].dump());
    rt::GenerateOptions options = options_of(draw["config"]);
    options.results = 20000;
    const auto found = llama.generate({expected_of("prompts")[0]}, options);
    const auto drawn = found.labels.values();
    for (int token = 0; const double probability : draw["probabilities"].get<Values>()) {
      const double share = static_cast<double>(std::count(drawn.begin(), drawn.end(), token++)) / 20000;
      CHECK(std::abs(share - probability) <= 5 * std::sqrt(probability * (1 - probability) / 20000));
    }
  }
}

TEST_CASE("a seed decides the samples, and one that ends does not disturb the others") {
  TinyLlama llama;
  rt::GenerateOptions options{.max_tokens = 8, .results = 2, .sample = true, .seed = rt::Seed{1}};
  const Transcripts all = lists_of(llama.generate(options).labels);
  CHECK(llama.tokens_read == std::vector<std::size_t>{16, 6, 6, 6, 6, 6, 6, 6});  // the prompts take one step
  CHECK(all[0] != all[1]);

  Transcripts reported(6);
  options.on_token = [&](std::int64_t result, int token) {
    reported.data()[result].push_back(token);
    return result != 1 || reported[1].size() < 3;
  };
  const auto found = llama.generate(options);
  Transcripts expected = all;
  expected[1].resize(3);
  CHECK(lists_of(found.labels) == expected);
  CHECK(reported == expected);
  CHECK(found.truncated == std::vector{true, false, true, true, true, true});

  options.on_token = {};
  options.seed = rt::Seed{2};
  CHECK(lists_of(llama.generate(options).labels) != all);
}

TEST_CASE("the context and the time limit a text") {
  TinyLlama llama;
  const auto lengths = [&](const rt::GenerateOptions& options) {
    const auto found = rt::lengths<models::Words>(llama.generate(options).labels);
    return std::vector<std::int64_t>(found.begin(), found.end());
  };
  CHECK(lengths({.max_tokens = 10, .context = 12}) == std::vector<std::int64_t>{1, 10, 8});
  CHECK(lengths({.max_seconds = 1e-9}) == std::vector<std::int64_t>{1, 1, 1});
  CHECK(llama.generate({}, {}).sources.empty());
  CHECK_FAILS(rt::ShapeError, "prompt 0 has 11 tokens, which leaves no room in a context of 11",
              lengths({.context = 11}));
  CHECK_FAILS(rt::ShapeError, "no room in a max_length of 5", lengths({.max_length = 5}));
  CHECK_FAILS(rt::ShapeError, "prompt 1 is empty", llama.generate({{1}, {}}, {}));
}

TEST_CASE("options that cannot be followed are refused by name") {
  TinyLlama llama;
  CHECK_FAILS(rt::ShapeError, "stop has the token 24", llama.generate({.stop = {24}}));
  CHECK_FAILS(rt::Error, "2 results need sampling", llama.generate({.results = 2}));
  CHECK_FAILS(rt::Error, "sampling within a beam", llama.generate({.beam = 2, .sample = true}));
  CHECK_FAILS(rt::Error, "the temperature must be positive", llama.generate({.sample = true, .temperature = 0}));
  for (const std::string key : {"guidance_scale", "num_beam_groups", "penalty_alpha", "of_a_later_release"})
    CHECK_FAILS(rt::FileError, "the file sets '" + key + "', which is not implemented", options_of({{key, 2}}));
  CHECK_FAILS(rt::FileError, "lacks a usable 'top_p'", options_of({{"top_p", "high"}}));
  CHECK(options_of({{"num_beam_groups", 1}, {"use_cache", true}, {"token_healing", false}}).top_k == 50);
}
