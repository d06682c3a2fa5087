// Generating text with a language model. It needs only what ragtag.hpp needs.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/ragtag.hpp"
#include "ragtag/search/generation/generate.hpp"

#include "ragtag/core/restore_macros.hpp"
