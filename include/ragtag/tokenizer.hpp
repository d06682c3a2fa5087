// Tokenizers from tokenizer.json, and chat templates. Link the target `ragtag::tokenizer`: ICU and nlohmann JSON.
// It does not include the tensors.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/text/chat_template.hpp"
#include "ragtag/text/tokenizer/tokenizer.hpp"

#include "ragtag/core/restore_macros.hpp"
