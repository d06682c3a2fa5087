#include "against_returnn.hpp"

TEST_CASE("net dicts give RETURNN's results") { check_all_against_returnn<float>(); }
