// The recognisers that `speech train` trains from scratch. Link the target `ragtag::models`. Each has
//
//   make(design, seed)                      a model with new weights
//   add_losses(features, words, losses)     an objective for `rt::train`
//   listen(features)(search)                the hypotheses for each recording
//   align(features, words)                  the steps of each label of one recording; none if they do not fit
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/models/recognizers/blstm.hpp"
#include "ragtag/models/recognizers/conformer.hpp"
#include "ragtag/models/recognizers/transducer.hpp"

#include "ragtag/core/restore_macros.hpp"
