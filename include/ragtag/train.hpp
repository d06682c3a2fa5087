// Data sets, the trainer, checkpoints and TensorBoard. It needs nothing more than the core.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/ragtag.hpp"

#include "ragtag/data/corpus.hpp"
#include "ragtag/data/corpus_parts.hpp"
#include "ragtag/train/frame_statistics.hpp"
#include "ragtag/train/summary.hpp"
#include "ragtag/train/trainer.hpp"

#include "ragtag/core/restore_macros.hpp"
