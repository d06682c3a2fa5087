// What the command lines of `embed` and `generate` ask for.
#pragma once

#include <ragtag/models/loading.hpp>

namespace text {

namespace rt = ragtag;

struct ModelArguments {
  std::string folder;
  std::string device = "cpu";
  rt::models::ModelOptions options;
};

struct EmbedArguments {
  ModelArguments model;
  std::string file;
  std::optional<std::string> prompt;
};

/// What is not given is as the model's folder has it.
struct GenerateArguments {
  ModelArguments model;
  std::string prompt;
  bool chat = false;
  std::optional<std::string> system, lora;
  std::optional<std::int64_t> max_tokens;
  std::vector<std::string> stop;
  std::int64_t beam = 1;
  bool sample = false;
  std::uint64_t seed = 0;
  std::optional<double> temperature, top_p, repetition_penalty;
  std::optional<std::int64_t> top_k;
};

void run_on_cpu(const EmbedArguments& arguments);
void run_on_cpu(const GenerateArguments& arguments);
void run_on_device(const EmbedArguments& arguments);
void run_on_device(const GenerateArguments& arguments);

}  // namespace text
