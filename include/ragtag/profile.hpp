// Where a model's time and memory go: a profile by member, its trace, and `measure_memory`. It needs no other library.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/ragtag.hpp"
#include "ragtag/testing/memory_use.hpp"
#include "ragtag/testing/model_profile.hpp"

#include "ragtag/core/restore_macros.hpp"
