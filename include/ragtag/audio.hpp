// Recordings and transcripts from users' files. Link libsndfile, libsoxr and utf8proc: the target `ragtag::audio`.
#pragma once

#include "ragtag/ragtag.hpp"

#include "ragtag/data/audio_corpus.hpp"
#include "ragtag/data/kaldi.hpp"
