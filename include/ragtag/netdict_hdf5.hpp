// Net dicts with RETURNN's HDF5 models and data files: the targets `ragtag::netdict` and `ragtag::hdf5`.
#pragma once

#include "ragtag/hdf5.hpp"
#include "ragtag/netdict.hpp"

#include "ragtag/netdict/hdf5_model.hpp"
