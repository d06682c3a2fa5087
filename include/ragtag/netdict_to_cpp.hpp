// Turns a net dict into the source of a typed model: the target `ragtag::netdict`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/netdict.hpp"

#include "ragtag/netdict/to_cpp/model.hpp"

#include "ragtag/core/restore_macros.hpp"
