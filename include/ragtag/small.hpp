// Loads a model straight into 16, 8 or 4 bits, and saves and maps quantised ones.
#pragma once

#include "ragtag/data/small_models.hpp"
#include "ragtag/ragtag.hpp"
