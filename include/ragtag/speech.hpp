// Parts of speech recognisers beyond the core's. It needs no other library.
#pragma once

#include "ragtag/ragtag.hpp"

#include "ragtag/layers/attention_decoder.hpp"
#include "ragtag/layers/chunked_conformer.hpp"
#include "ragtag/losses/pruned_transducer.hpp"
