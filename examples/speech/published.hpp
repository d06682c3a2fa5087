// The settings for a pretrained model, from its folder as Hugging Face publishes it.
#pragma once

#include "settings.hpp"

namespace speech {

bool holds_whisper(const std::string& folder);

/// For running the model that a folder holds, with the weights in `file`.
Settings published_settings(const std::string& folder, const std::string& file);

/// For fine-tuning. The language may be empty if the folder fixes it.
Settings whisper_to_tune(const std::string& folder, const std::string& language);

/// Whether the folder's wav2vec2 can write all these characters, if need be with its letters in the other case.
bool can_spell(const std::string& folder, const rt::Vocabulary& characters);

/// For fine-tuning on transcripts with these characters, which either are the model's or replace them.
Settings wav2vec2_to_tune(const std::string& folder, const rt::Vocabulary& characters, bool has_new_alphabet);

}  // namespace speech
