#include <cstdio>

#include "other.hpp"

int main() {
  try {
    ragtag::Tape tape;
    const auto x = tape.watch(ragtag::Tensor<float, Pair>{1, 2});
    std::puts(to_string(tape.gradients(sum_of_squares(x))[x]).c_str());
  } catch (const std::exception& error) {
    std::puts(error.what());
  }
}
