// Parts of speech recognisers beyond the core's. It needs no other library.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/ragtag.hpp"

#include "ragtag/layers/attention_decoder.hpp"
#include "ragtag/layers/chunked_conformer.hpp"
#include "ragtag/losses/pruned_transducer.hpp"

#include "ragtag/core/restore_macros.hpp"
