// What `speech train`, `speech eval` and `speech transcribe` do.
#pragma once

#include "engine.hpp"

namespace speech {

void train_command(const Engine& engine, const std::filesystem::path& manifest, const std::filesystem::path& folder,
                   Settings settings, const TrainOptions& options);
void eval_command(const Engine& engine, const std::filesystem::path& folder, const std::filesystem::path& manifest,
                  bool show_all);
void transcribe_command(const Engine& engine, const std::filesystem::path& folder,
                        const std::vector<std::string>& files);

}  // namespace speech
