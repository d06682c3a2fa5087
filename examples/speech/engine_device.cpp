#include <ragtag/device.hpp>

#include "engine_impl.hpp"

#ifndef RAGTAG_DEVICE_ELEMENT
#define RAGTAG_DEVICE_ELEMENT ragtag::Omp
#endif

speech::Engine speech::device_engine() {
  using E = RAGTAG_DEVICE_ELEMENT<float>;
  rt::synchronize<E>();  // without a GPU this throws, before any audio is read
  return engine_on<E>();
}
