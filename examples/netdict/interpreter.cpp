// The interpreter is compiled once, here.
#include <ragtag/netdict.hpp>

RAGTAG_NET(, float);
