// Turns a net dict into the source of a typed model: the target `ragtag::netdict`.
#pragma once

#include "ragtag/netdict.hpp"

#include "ragtag/netdict/to_cpp/model.hpp"
