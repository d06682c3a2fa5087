// A language model reading, writing and being fine-tuned, and sentences being embedded.
#include <ragtag/models/llama.hpp>
#include <ragtag/models/sentence_embedder.hpp>

#include "../language.hpp"
#include "weights.hpp"

namespace {

namespace models = rt::models;

/// The peers get the same.
std::vector<int> shared_tokens(const Job& job) {
  std::string text;
  for (const std::string& line : rt::read_lines(job.settings.at("text"))) text += line + " ";
  std::vector<int> tokens = rt::Tokenizer(job.settings.at("model")).encode(text);
  job.write("tokens", {std::vector<float>(tokens.begin(), tokens.end())});
  return tokens;
}

}  // namespace

void ours::language(const Job& job) {
  const std::vector<int> tokens = shared_tokens(job);
  const auto model = models::llama::load(job.settings.at("model"), {.weights = weights_of(job)});
  models::llama::Model<>::State state;
  rt::Tensor<float, Batch, models::Words, models::Tokens> logits;
  const auto read = [&](std::span<const int> next, bool all) {
    const auto x = model.features(models::text_of({{next.begin(), next.end()}}, model.vocabulary()), &state);
    logits = model.logits(all ? x : rt::slice<models::Words>(x, {.start = -1}));
    return std::span<const float>(logits.values());
  };
  compete_in_language(job, tokens, [&] { state.clear(); }, read);
}

void ours::lora(const Job& job) {
  const std::vector<int> tokens = shared_tokens(job);
  auto model = models::llama::load(job.settings.at("model"), {.weights = weights_of(job)});
  rt::add_lora(model, {.rank = job.number("rank"), .targets = {"q_proj", "v_proj"}}, rt::Seed{1});
  std::vector<std::vector<int>> texts;
  const std::int64_t length = job.number("length") + 1;
  for (std::int64_t i = 0; i < job.number("texts"); ++i)
    texts.emplace_back(tokens.begin() + i * length, tokens.begin() + (i + 1) * length);
  const models::Text batch = models::text_of(texts, model.vocabulary());

  rt::AdamW optimizer{{.learning_rate = std::stod(job.settings.at("rate"))}};
  rt::Rng rng{rt::Seed{1}};
  const auto work = [&] {
    rt::TrainStep step{rng};
    const auto loss = rt::mean(rt::cross_entropy(model(rt::slice<models::Words>(batch, {.end = -1})),
                                                 rt::slice<models::Words>(batch, {.start = 1})));
    optimizer.update(model, step.gradients(loss));
    return rt::item(loss);
  };
  job.write_output(std::array{work()});
  take_turns(job, work);
}

void ours::embed(const Job& job) {
  const std::vector<std::string> sentences = rt::read_lines(job.settings.at("text"));
  const models::SentenceEmbedder embedder(job.settings.at("model"), {.weights = weights_of(job)});
  job.write_output(embedder.embed(sentences).values());
  take_turns(job, [&] { embedder.embed(sentences); });
}
