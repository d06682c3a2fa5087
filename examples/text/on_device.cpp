#include <ragtag/device.hpp>

#include "embed.hpp"
#include "generate.hpp"

#ifndef RAGTAG_DEVICE_ELEMENT
#define RAGTAG_DEVICE_ELEMENT ragtag::Omp
#endif

void text::run_on_device(const EmbedArguments& arguments) { run<RAGTAG_DEVICE_ELEMENT<float>>(arguments); }
void text::run_on_device(const GenerateArguments& arguments) { run<RAGTAG_DEVICE_ELEMENT<float>>(arguments); }
