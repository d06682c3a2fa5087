// RETURNN's HDF5 data files. Link libhdf5: the target `ragtag::hdf5`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/ragtag.hpp"

#include "ragtag/data/hdf5_corpus.hpp"
#include "ragtag/data/hdf5_writer.hpp"

#include "ragtag/core/restore_macros.hpp"
