// A program and a library share ragtag's tape and pool, even under hidden visibility.
#pragma once

#include <ragtag/ragtag.hpp>

struct Pair : ragtag::Dim<2> {};

[[gnu::visibility("default")]] ragtag::Tensor<float> sum_of_squares(const ragtag::Tensor<float, Pair>& x);
