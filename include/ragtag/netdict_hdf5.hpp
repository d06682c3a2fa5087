// Net dicts with RETURNN's HDF5 models and data files: the targets `ragtag::netdict` and `ragtag::hdf5`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/hdf5.hpp"
#include "ragtag/netdict.hpp"

#include "ragtag/netdict/hdf5_model.hpp"

#include "ragtag/core/restore_macros.hpp"
