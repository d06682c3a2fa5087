// Subword units. Link the target `ragtag::subwords`: SentencePiece and ICU.
#pragma once

#include "ragtag/text.hpp"

#include "ragtag/text/subword_model.hpp"
