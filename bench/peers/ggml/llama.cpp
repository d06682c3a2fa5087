// llama.cpp's side of the workload "language". `worker quantize FROM TO` rounds a model to Q4_0.
#include <llama.h>

#include "../language.hpp"

namespace {

void run(Job job) {
  const auto length = static_cast<int>(job.number("length"));
  llama_model* const model =
      llama_model_load_from_file(job.settings.at("converted").c_str(), llama_model_default_params());
  if (model == nullptr) throw std::runtime_error("llama.cpp cannot load the model");
  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = settings.n_batch = settings.n_ubatch = length;
  settings.n_threads = settings.n_threads_batch = job.threads;
  settings.flash_attn_type =
      job.contestant.ends_with("flash") ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  llama_context* const context = llama_init_from_model(model, settings);
  job.set_threads = [context](int count) { llama_set_n_threads(context, count, count); };

  const std::size_t classes = llama_vocab_n_tokens(llama_model_get_vocab(model));
  const auto reset = [&] { llama_memory_clear(llama_get_memory(context), /*data=*/false); };
  const auto read = [&](std::span<const int> tokens, bool all) {
    llama_batch batch = llama_batch_get_one(const_cast<int*>(tokens.data()), static_cast<int>(tokens.size()));
    std::vector<std::int8_t> wanted(tokens.size(), all ? 1 : 0);
    wanted.back() = 1;
    batch.logits = wanted.data();
    if (llama_decode(context, batch) != 0) throw std::runtime_error("llama_decode failed");
    return std::span<const float>(llama_get_logits(context), (all ? tokens.size() : 1) * classes);
  };
  const std::vector<float> numbers = job.read("tokens");
  compete_in_language(job, std::vector<int>(numbers.begin(), numbers.end()), reset, read);
}

}  // namespace

int main(int argc, char** argv) {
  llama_backend_init();
  if (argc != 4) return serve(argc, argv, run);
  llama_model_quantize_params settings = llama_model_quantize_default_params();
  settings.ftype = LLAMA_FTYPE_MOSTLY_Q4_0;
  return static_cast<int>(llama_model_quantize(argv[2], argv[3], &settings));
}
