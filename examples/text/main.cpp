// The command lines of `text embed` and `text generate`.
#include "../transcribe/device_flag.hpp"
#include "arguments.hpp"
#include "weight_flags.hpp"

namespace {

void add_model_options(CLI::App& command, text::ModelArguments& model) {
  command.add_option("MODEL_DIR", model.folder, "A folder as Hugging Face publishes it")->required();
  add_weight_flags(command, model.options.weights);
  add_device_flag(command, model.device);
  command.add_option_function<int>("--threads", ragtag::set_threads, "CPU threads; by default one a core")
      ->check(CLI::Range(1, 1024));
}

CLI::App& add_embed(CLI::App& app, text::EmbedArguments& a) {
  CLI::App& command = *app.add_subcommand("embed", "Print a vector for each line of a file, with a BERT model");
  add_model_options(command, a.model);
  command.add_option("FILE", a.file, "A text on each line; it may be a pipe")->required();
  command.add_option("--prompt", a.prompt, "Text to put before each line, such as 'query: '; by default the folder's");
  return command;
}

void add_generate(CLI::App& app, text::GenerateArguments& a) {
  CLI::App& command = *app.add_subcommand("generate", "Continue a prompt, with a Llama, SmolLM2 or Qwen2 model");
  add_model_options(command, a.model);
  command.add_option("--prompt", a.prompt, "The text to continue, or with --chat to answer")->required();
  command.add_option("--max-tokens", a.max_tokens, "The most to write; by default the folder's limit, or else 256");
  CLI::Option* const chat = command.add_flag("--chat", a.chat, "Take the prompt as a user's message");
  command.add_option("--system", a.system, "A system message to come before it")->needs(chat);
  command.add_option("--stop", a.stop, "End once this text is written; may be repeated")->allow_extra_args(false);
  command.add_option("--lora", a.lora, "A folder of LoRA adapters, as PEFT saves it");
  command.add_option("--beam", a.beam, "Hypotheses to keep; 1, the default, is greedy")->check(CLI::Range(1, 100));
  command.add_flag("--sample", a.sample, "Draw each token, as the folder says; the next three imply this");
  command.add_option("--temperature", a.temperature, "Divide the logits by this");
  command.add_option("--top-k", a.top_k, "Draw from so many of the best tokens; 0 for all");
  command.add_option("--top-p", a.top_p, "Draw from the fewest tokens that reach this probability");
  command.add_option("--seed", a.seed, "Of the draws; by default 0");
  command.add_option("--repetition-penalty", a.repetition_penalty,
                     "Over 1, makes tokens that have occurred less likely");
}

void run_where_wanted(const auto& arguments) {
#ifdef RAGTAG_DEVICE_NAME
  if (arguments.model.device != "cpu") return text::run_on_device(arguments);
#endif
  text::run_on_cpu(arguments);
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Pretrained models for text.", "text");
  text::EmbedArguments embed;
  text::GenerateArguments generate;
  const CLI::App& embed_command = add_embed(app, embed);
  add_generate(app, generate);
  app.require_subcommand(1, 1);
  CLI11_PARSE(app, argc, argv);

  if (embed_command.parsed()) run_where_wanted(embed);
  else run_where_wanted(generate);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw std::runtime_error("cannot write to standard output");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argc > 1 ? argv[1] : "text", error.what());
  return 1;
}
