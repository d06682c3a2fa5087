// Google Benchmark runs of a layer, a model or any function of tensors. Link `ragtag::benchmark`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/benchmark/calls.hpp"
#include "ragtag/benchmark/comparison.hpp"
#include "ragtag/benchmark/steps.hpp"
#include "ragtag/benchmark/sweep.hpp"
#include "ragtag/ragtag.hpp"

#include "ragtag/core/restore_macros.hpp"
