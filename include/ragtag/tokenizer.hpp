// Tokenizers from tokenizer.json, and chat templates. Link the target `ragtag::tokenizer`: ICU and nlohmann JSON.
// It does not include the tensors.
#pragma once

#include "ragtag/text/chat_template.hpp"
#include "ragtag/text/tokenizer/tokenizer.hpp"
