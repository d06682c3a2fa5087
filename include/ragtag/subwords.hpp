// Subword units. Link the target `ragtag::subwords`: SentencePiece and ICU.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/text.hpp"

#include "ragtag/text/subword_model.hpp"

#include "ragtag/core/restore_macros.hpp"
