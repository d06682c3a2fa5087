// N-gram language models, lexicons and hotwords, for the searches. Link the target `ragtag::ngram`: zlib and ICU.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/ragtag.hpp"
#include "ragtag/text.hpp"

#include "ragtag/search/scorer_sum.hpp"
#include "ragtag/text/ngram_estimate.hpp"
#include "ragtag/text/ngram_scorer.hpp"
#include "ragtag/text/ngram_word_lists.hpp"

#include "ragtag/core/restore_macros.hpp"
