// The device's element type, whose interpreter is compiled in device_interpreter.cpp.
#pragma once

#include <ragtag/device.hpp>
#include <ragtag/netdict.hpp>

#ifndef RAGTAG_DEVICE_ELEMENT
#define RAGTAG_DEVICE_ELEMENT ragtag::Omp
#endif

using DeviceFloat = RAGTAG_DEVICE_ELEMENT<float>;
RAGTAG_NET(extern, DeviceFloat);
