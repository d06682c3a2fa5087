// Parsing JSON from users' files within limits, and the JSON files of a model's folder. Link the target
// `ragtag::json`: nlohmann JSON. It does not include the tensors.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/data/model_folder.hpp"
#include "ragtag/data/parse_json.hpp"

#include "ragtag/core/restore_macros.hpp"
