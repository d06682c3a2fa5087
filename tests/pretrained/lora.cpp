// LoRA against PEFT.
#include <ragtag/models/llama.hpp>
#include <set>

#include "fixtures.hpp"

namespace {

Values logits_of(const models::llama::Model<>& model) { return values_of(model(fixture_prompts(model.vocabulary()))); }

std::set<std::string> tensor_names(const fs::path& adapters) {
  const rt::detail::MappedFile mapped(adapters / "adapter_model.safetensors");
  const rt::detail::Safetensors file(mapped.bytes(), "");
  std::set<std::string> names;
  for (const auto& tensor : file.tensors) names.insert(tensor.name + rt::detail::json_list(tensor.shape));
  return names;
}

}  // namespace

TEST_CASE("PEFT's adapters give its results and gradients, apart or merged") {
  auto model = models::llama::load(model_fixture("llama"));
  const std::int64_t parameters = rt::parameter_count(model);
  rt::load_lora(model, model_fixture("lora"));
  Json expected = expected_of("lora");
  expected["gradient_norms"] = Json::object();
  for (const auto& entry : expected_of("lora")["gradient_norms"].items()) {
    std::string name = entry.key().substr(std::strlen("base_model.model."));
    expected["gradient_norms"][name.erase(name.find(".default"), std::strlen(".default"))] = entry.value();
  }
  check_against(expected, model, [&] { return model(fixture_prompts(model.vocabulary())); });

  rt::merge_lora(model);
  CHECK(rt::parameter_count(model) == parameters);
  check_close(logits_of(model), expected["output"].get<Values>(), 2e-5);
}

TEST_CASE("new adapters change nothing, learn over quantised weights, and are saved as PEFT saves them") {
  const models::ModelOptions quantized{.weights = rt::Weights::int8};
  auto model = models::llama::load(model_fixture("llama"), quantized);
  const Values before = logits_of(model);
  rt::add_lora(model, {.rank = 2, .alpha = 3, .dropout = 0.1, .targets = {"q_proj", "self_attn.v_proj", "down_proj"}},
               seed);
  CHECK(logits_of(model) == before);

  const models::Text prompts = fixture_prompts(model.vocabulary());
  const auto loss = [&] { return rt::mean(rt::sin(model(prompts))); };
  const float first_loss = rt::item(loss());
  rt::Adam optimizer{{.learning_rate = 0.02}};
  rt::Rng rng{seed};
  for (int i = 0; i < 30; ++i) {
    rt::TrainStep step{rng};
    optimizer.update(model, step.gradients(loss()));
  }
  CHECK(rt::item(loss()) < first_loss - 0.1);
  CHECK(rt::is_quantized(model.layers[0].self_attn.q_proj.base.weight));

  const ScratchFolder folder;
  rt::save_lora(model, folder / "adapters");
  CHECK(tensor_names(folder / "adapters") == tensor_names(model_fixture("lora")));
  auto other = models::llama::load(model_fixture("llama"), quantized);
  rt::load_lora(other, folder / "adapters");
  CHECK(logits_of(other) == logits_of(model));  // so the base did not change
}

TEST_CASE("adapters that do not fit are refused, and the model stays as it was") {
  auto model = models::llama::load(model_fixture("llama"));
  const std::int64_t parameters = rt::parameter_count(model);
  const auto load_with = [&](const Json& changes) {
    rt::load_lora(model, PatchedFolder("models/lora", "adapter_config.json", changes).path());
  };
  CHECK_FAILS(rt::FileError, "sets 'use_dora'", load_with({{"use_dora", true}}));
  CHECK_FAILS(rt::FileError, "sets 'alpha_pattern'", load_with({{"alpha_pattern", {{"q_proj", 1}}}}));
  CHECK_FAILS(rt::FileError, "unsupported init_lora_weights 'pissa'", load_with({{"init_lora_weights", "pissa"}}));
  CHECK_FAILS(rt::FileError, "misshapen: base_model.model.model.layers.0", load_with({{"r", 3}}));
  CHECK_FAILS(rt::Error, "no rt::LoraLinear is called 'proj'",
              rt::add_lora(model, {.targets = {"q_proj", "proj"}}, seed));
  CHECK_FAILS(rt::Error, "has no adapters", rt::save_lora(model, "unwritten"));
  CHECK(rt::parameter_count(model) == parameters);
  CHECK(model.norm.weight.trainable());

  rt::add_lora(model, {.targets = {"k_proj"}}, seed);
  CHECK_FAILS(rt::Error, "has an adapter already", rt::add_lora(model, {}, seed));
  rt::add_lora(model, {.rank = 1, .targets = {"o_proj"}}, seed);
  CHECK_FAILS(rt::Error, "have different options", rt::save_lora(model, "unwritten"));
}

TEST_CASE("adapters that 0.2 saved give PEFT's results") {
  auto model = models::llama::load(model_fixture("llama"));
  rt::load_lora(model, fixture_file("release_0_2/lora"));
  check_close(logits_of(model), expected_of("lora")["output"].get<Values>(), 2e-5);
}
