#include <ragtag/device.hpp>

#include "../netdict/against_returnn.hpp"

#ifdef INTERPRETER_IS_LINKED
RAGTAG_NET(extern, RAGTAG_DEVICE_ELEMENT<float>);
#endif

TEST_CASE("net dicts give RETURNN's results on the device") {
  check_all_against_returnn<RAGTAG_DEVICE_ELEMENT<float>>();
}
