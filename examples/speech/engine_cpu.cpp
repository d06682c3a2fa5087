#include "engine_impl.hpp"

speech::Engine speech::cpu_engine() { return engine_on<float>(); }
