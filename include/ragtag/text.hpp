// Text files, vocabularies, the lists of corpora, and error rates. Link the target `ragtag::text`: ICU.
// It does not include the tensors, so it is quick to compile.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/data/text.hpp"
#include "ragtag/data/transcripts/error_rate.hpp"
#include "ragtag/data/transcripts/normalize.hpp"
#include "ragtag/data/transcripts/read_utterances.hpp"
#include "ragtag/data/transcripts/vocabulary.hpp"

#include "ragtag/core/restore_macros.hpp"
