// Loads a model straight into 16, 8 or 4 bits, and saves and maps quantised ones.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/data/small_models.hpp"
#include "ragtag/ragtag.hpp"

#include "ragtag/core/restore_macros.hpp"
