#include "other.hpp"

ragtag::Tensor<float> sum_of_squares(const ragtag::Tensor<float, Pair>& x) { return ragtag::sum(x * x); }
