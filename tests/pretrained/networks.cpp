// Each architecture against the transformers package: its results on a ragged batch, its gradients, and its refusals.
#include <ragtag/models/bert.hpp>
#include <ragtag/models/llama.hpp>
#include <ragtag/models/wav2vec2.hpp>
#include <ragtag/models/whisper.hpp>

#include "fixtures.hpp"

namespace {

models::Signals two_recordings() {
  const std::vector<float> chirp = wav_fixture("chirp7000.wav");
  return models::Signals{std::span(chirp).first(4000), rt::Lengths<models::Time>{2500, 1500}};
}

/// Each case is a patch for config.json, and a part of the message that refuses it.
void check_refusals(const std::string& fixture, const char* cases, const std::function<void(const fs::path&)>& load) {
  for (const Json& each : Json::parse(cases))
    CHECK_FAILS(rt::FileError, each[1], load(PatchedFolder(fixture, "config.json", each[0]).path()));
}

}  // namespace

TEST_CASE("Llama in shards with scaled rotary positions, and Qwen2 in bfloat16 with a window") {
  for (const char* name : {"llama", "qwen2"}) {
    CAPTURE(name);
    const auto model = models::llama::load(model_fixture(name));
    const models::Text prompts = fixture_prompts(model.vocabulary());
    check_against(expected_of(name), model, [&] { return model(prompts); });

    // In two parts through the cache, the last logits are the same.
    models::llama::Model<>::State state;
    model.step(rt::slice<models::Words>(prompts, {.end = -1}), state);
    check_close(model.step(rt::slice<models::Words>(prompts, {.start = -1}), state),
                values_of(rt::slice<models::Words>(model(prompts), {.start = -1})));
  }
}

TEST_CASE("a Llama's older config.json means the same") {
  Json scaling = json_fixture("models/llama/config.json")["rope_parameters"];
  scaling.erase("rope_theta");
  const PatchedFolder folder("models/llama", "config.json",
                             {{"rope_parameters", nullptr}, {"rope_theta", 30}, {"rope_scaling", scaling}});
  const auto llama = models::llama::load(folder.path());
  check_close(llama(fixture_prompts(llama.vocabulary())), expected_of("llama")["output"].get<Values>(), 2e-5);
  const auto qwen =
      models::llama::load(PatchedFolder("models/qwen2", "config.json", {{"layer_types", nullptr}}).path());
  check_close(qwen(fixture_prompts(qwen.vocabulary())), expected_of("qwen2")["output"].get<Values>(), 2e-5);
}

TEST_CASE("a model's weights take the form that is asked for, and come from the file that is named") {
  const auto exact = models::llama::load(model_fixture("llama"));
  const auto rounded = models::llama::load(model_fixture("llama"), {.weights = rt::Weights::int8});
  CHECK_FALSE(rt::is_quantized(exact.layers[0].mlp.up_proj.base.weight));
  CHECK(rt::is_quantized(rounded.layers[0].mlp.up_proj.base.weight));

  const ScratchFolder folder;
  rt::save(rounded, folder / "rounded");
  const auto again = models::llama::load(model_fixture("llama"), {.file = folder / "rounded"});
  CHECK(values_of(again.lm_head->weight) == values_of(rounded.lm_head->weight));
  CHECK(values_of(again.lm_head->weight) != values_of(exact.lm_head->weight));
}

TEST_CASE("BERT, on single texts and on a pair") {
  const auto model = models::bert::load(model_fixture("bert"));
  check_against(expected_of("bert"), model, [&] { return model(fixture_prompts(model.vocabulary())); });
  const Tensor<rt::Index<models::bert::Segments>, Batch, models::Words> segments{
      {0, 0, 1, 1}, rt::Lengths<models::Words>{4}, rt::Size<models::bert::Segments>{2}};
  check_close(model(models::text_of({{2, 7, 1, 8}}, model.vocabulary()), segments),
              expected_of("bert")["pair"].get<Values>(), 2e-5);
  CHECK_FAILS(rt::ShapeError, "sequence 1 needs 33 positions, but the model has 32",
              model(models::text_of({{1}, std::vector(33, 1)}, model.vocabulary())));
}

TEST_CASE("wav2vec2 with stable layer norm, and HuBERT with and without an output") {
  for (const char* name : {"wav2vec2_large", "hubert_ctc"}) {
    CAPTURE(name);
    const auto model = models::wav2vec2::load(model_fixture(name));
    check_against(expected_of(name), model, [&] { return model(two_recordings()); });
  }
  const auto model = models::wav2vec2::load(model_fixture("hubert"));
  check_against(expected_of("hubert"), model, [&] { return model.features(two_recordings()); });
  CHECK_FAILS(rt::Error, "not trained for CTC", model(two_recordings()));
}

TEST_CASE("Whisper, on texts of unequal length") {
  const auto model = models::whisper::load(fixture_file("tiny_whisper"));
  const models::Text texts = rt::take(fixture_prompts(model.vocabulary()), std::array{0, 2});
  check_against(expected_of("whisper"), model, [&] { return model(two_recordings(), texts); });
  const models::Signals too_long{std::vector<float>(16001), rt::Lengths<models::Time>{16001}};
  CHECK_FAILS(rt::ShapeError, "recording 0 is longer than 16000 samples", model.encode(too_long));
}

TEST_CASE("what a model does not implement is refused by name") {
  check_refusals("models/llama", R"([
    [{"model_type": "gpt2"}, "unsupported architecture, 'gpt2'; these work: llama, qwen2"],
    [{"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"],
    [{"rope_parameters": {"rope_type": "yarn"}}, "unsupported rope_type 'yarn'"],
    [{"rope_parameters": {"partial_rotary_factor": 0.5}}, "'partial_rotary_factor' is 0.5"],
    [{"hidden_act": "gelu"}, "'hidden_act' is \"gelu\""],
    [{"quantization_config": {"quant_method": "gptq"}}, "gptq"],
    [{"num_key_value_heads": 0}, "impossible 'num_key_value_heads'"],
    [{"mlp_bias": false}, "unused: model.layers.0.mlp.down_proj.bias"]])",
                 [](const fs::path& path) { models::llama::load(path); });
  check_refusals("models/bert", R"([
    [{"architectures": ["BertForTokenClassification"]}, "BertForTokenClassification"],
    [{"position_embedding_type": "relative_key"}, "relative_key"],
    [{"is_decoder": true}, "'is_decoder' is true"]])",
                 [](const fs::path& path) { models::bert::load(path); });
  check_refusals("models/hubert", R"([
    [{"conv_pos_batch_norm": true}, "'conv_pos_batch_norm' is true"],
    [{"feat_extract_norm": "batch"}, "unsupported feat_extract_norm 'batch'"]])",
                 [](const fs::path& path) { models::wav2vec2::load(path); });
}
