// Generating text with a language model. It needs only what ragtag.hpp needs.
#pragma once

#include "ragtag/ragtag.hpp"
#include "ragtag/search/generation/generate.hpp"
