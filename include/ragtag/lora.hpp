// Low-rank adapters, and their files as PEFT reads and writes them. Link the target `ragtag::json`: nlohmann JSON.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/layers/lora.hpp"
#include "ragtag/ragtag.hpp"
#include "ragtag/train/lora_files.hpp"

#include "ragtag/core/restore_macros.hpp"
