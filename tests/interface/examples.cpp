// The examples of the docs that show their output. `docs_examples PAGE` runs those of docs/PAGE.md, in their order.
// See CMakeLists.txt.
// clang-format off
#include "tensors.1"
#include "adding.1"
#include "adding.2"

namespace tutorial {
#include "tutorial.1"
#include "tutorial.2"
#include "tutorial.3"
#include "tutorial.4"
#include "tutorial.5"
}
// clang-format on

#include <map>
#include <ragtag/train.hpp>

namespace {

#include "models.1"

void tensors() {
#include "tensors.2"
#include "tensors.3"
#include "tensors.4"
#include "tensors.5"
#include "tensors.6"
}

void arrays() {
#include "arrays.1"
#include "arrays.2"
#include "arrays.3"
}

void models() {
#include "models.2"
#include "models.3"
#include "models.4"
#include "models.5"
#include "models.6"
#include "models.7"
}

void sequences() {
#include "sequences.1"
#include "sequences.2"
#include "sequences.3"
#include "sequences.4"
#include "sequences.5"
}

void training() {
#include "training.1"
#include "training.3"
#include "training.4"
}

void adding() {
#include "adding.3"
}

void files() {
#include "files.1"
#include "files.2"
#include "files.3"
}

void distributed() {
#include "distributed.2"
}

void pretrained() {
#include "pretrained.3"
}

void reference() {
#include "reference.1"
#include "reference.2"
#include "reference.3"
#include "reference.4"
#include "reference.5"
#include "reference.6"
#include "reference.7"
#include "reference.8"
#include "reference.9"
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> pages{
      {"adding", adding},
      {"tensors", tensors},
      {"models", models},
      {"sequences", sequences},
      {"training", training},
      {"files", files},
      {"distributed", distributed},
      {"pretrained", pretrained},
      {"arrays", arrays},
      {"reference", reference},
      {"tutorial", [] { tutorial::main(); }},
  };
  if (argc != 2 || !pages.contains(argv[1])) {
    std::cerr << "Name a page that tests/interface/examples.cpp lists, such as tensors.\n";
    return 2;
  }
  pages.at(argv[1])();
}
