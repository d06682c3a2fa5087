// Two translation units share the library's inline functions, its tape and its pool.
#pragma once

#include <ragtag/ragtag.hpp>

struct Pair : ragtag::Dim<2> {};

ragtag::Tensor<float> sum_of_squares(const ragtag::Tensor<float, Pair>& x);
