// The C++ side of check_dlpack.py: one tensor, which Python fills and reads through DLPack.
#include <ragtag/dlpack.hpp>

namespace rt = ragtag;

namespace {

struct Time : rt::Ragged {};
struct Feature : rt::Dim<2> {};

using Frames = rt::Tensor<float, rt::Batch, Time, Feature>;

Frames held;
std::string message;

template <class Managed>
const char* hold(Managed* managed) {
  try {
    held = rt::from_dlpack<float, rt::Batch, Time, Feature>(managed, rt::Lengths<Time>{2, 1});
    message = rt::to_string(held);
  } catch (const rt::Error& error) {
    message = error.what();
  }
  return message.c_str();
}

}  // namespace

extern "C" {

const void* held_address() { return held.values().data(); }
float held_first_value() { return held.values()[0]; }
void hold_nothing() { held = {}; }
void hold_own_values() { held = Frames{{1, 2, 3, 4, 5, 6}, rt::Lengths<Time>{2, 1}}; }

// Each `hold` of a capsule returns the tensor's printout, or the error.
const char* hold_dltensor(DLManagedTensor* managed) { return hold(managed); }
DLManagedTensor* move_dltensor() { return rt::to_dlpack(std::exchange(held, {})); }
DLManagedTensor* copy_dltensor() { return rt::to_dlpack(held); }

#ifdef DLPACK_MAJOR_VERSION
const char* hold_dltensor_versioned(DLManagedTensorVersioned* managed) { return hold(managed); }
DLManagedTensorVersioned* move_dltensor_versioned() { return rt::to_dlpack_versioned(std::exchange(held, {})); }
DLManagedTensorVersioned* copy_dltensor_versioned() { return rt::to_dlpack_versioned(held); }
DLManagedTensorVersioned* view_dltensor_versioned() { return rt::as_dlpack(held); }
#endif
}
