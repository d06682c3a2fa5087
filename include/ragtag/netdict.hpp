// RETURNN's net dicts, built at run time. It needs nlohmann JSON: the target `ragtag::netdict`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/json.hpp"
#include "ragtag/train.hpp"

#include "ragtag/netdict/net.hpp"

#include "ragtag/core/restore_macros.hpp"
