#include "device_net.hpp"

RAGTAG_NET(, DeviceFloat);
