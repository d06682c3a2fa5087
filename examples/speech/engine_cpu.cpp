#include "engine_impl.hpp"

speech::Engine speech::cpu_engine() { return {train<float>, recognize<float>}; }
