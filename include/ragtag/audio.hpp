// Recordings and transcripts from users' files. Link the target `ragtag::audio`: FFmpeg's libavformat, libavcodec and
// libavutil, libsoxr and ICU.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/ragtag.hpp"
#include "ragtag/text.hpp"

#include "ragtag/data/audio/augmentation.hpp"
#include "ragtag/data/audio/corpus.hpp"

#include "ragtag/core/restore_macros.hpp"
